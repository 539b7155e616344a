// Runs before the test command: borrows the checkout's dependencies, and records what preload.cjs needs to know.
'use strict';
const fs = require('fs');
const path = require('path');
const { within, isDependency, packageName, realPath } = require('./paths.cjs');

const { PROOFPLANE_TREE: tree, PROOFPLANE_EVENTS: events, PROOFPLANE_CHECKOUT } = process.env;
const checkout = PROOFPLANE_CHECKOUT ? realPath(PROOFPLANE_CHECKOUT) : '';
// Packages in these folders are often named after real dependencies.
const SAMPLES = /(^|\/)(__)?(tests?|fixtures?|mocks?|examples?|templates?|vendor)(__)?(\/|$)/;

function* packageFolders(folder) {
  const entries = fs.readdirSync(path.join(tree, folder), { withFileTypes: true });
  if (!folder || entries.some((entry) => entry.name === 'package.json')) yield folder;
  for (const entry of entries) {
    if (entry.isDirectory() && entry.name !== 'node_modules') yield* packageFolders(path.join(folder, entry.name));
  }
}

// One link a package, so that the caches which runners put in node_modules land in the tree.
function borrow(from, to) {
  fs.mkdirSync(to);
  for (const name of fs.readdirSync(from)) {
    if (name === '.bin' || name.startsWith('@')) {
      borrow(path.join(from, name), path.join(to, name));
    } else if (!name.startsWith('.')) {
      const target = realPath(path.join(from, name));
      const isSource = within(checkout, target) && !isDependency(path.relative(checkout, target));
      fs.symlinkSync(isSource ? path.join(tree, path.relative(checkout, target)) : target, path.join(to, name));
    }
  }
}

// Scripts often assign NODE_OPTIONS, which would drop the reporter. The `node` on PATH puts it back.
function wrapNode(folder) {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const option = quote(`--require "${path.join(__dirname, 'preload.cjs')}"`);
  const script = `#!/bin/sh
case $NODE_OPTIONS in *${option}*) ;; *) export NODE_OPTIONS=${option}" $NODE_OPTIONS" ;; esac
exec ${quote(process.execPath)} "$@"
`;
  fs.mkdirSync(folder);
  fs.writeFileSync(path.join(folder, 'node'), script, { mode: 0o755 });
}

const folders = [...packageFolders('')];
const names = folders.filter((folder) => !SAMPLES.test(folder)).map((folder) => packageName(path.join(tree, folder)));
const project = { tree, checkout, events, scratch: process.env.TMPDIR, names: names.filter(Boolean) };
fs.writeFileSync(path.join(__dirname, 'project.json'), JSON.stringify(project));
wrapNode(path.join(path.dirname(events), 'node-bin'));
for (const folder of checkout ? folders : []) {
  const [from, to] = [checkout, tree].map((top) => path.join(top, folder, 'node_modules'));
  if (fs.existsSync(from) && !fs.lstatSync(to, { throwIfNoEntry: false })) borrow(from, to);
}
