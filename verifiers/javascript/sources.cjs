// Reports where the project's code was loaded from. A copy from elsewhere makes both sides run the same code.
'use strict';
const { dirname, relative } = require('path');
const { emit } = require('./events.cjs');
const { within, isDependency, packageName, realPath } = require('./paths.cjs');
const { tree, checkout, scratch, names } = require('./project.json');

const owners = new Map();
const reported = new Set();

function owner(folder) {
  if (!owners.has(folder)) owners.set(folder, packageName(folder) ?? (folder === '/' ? '' : owner(dirname(folder))));
  return owners.get(folder);
}

function report(name, path) {
  const key = `${path.startsWith('/')} ${name}`;
  if (!reported.has(key)) emit('import', { package: name, path });
  reported.add(key);
}

const isSourceOf = (top, path) => within(top, path) && !isDependency(relative(top, path));
const isTestOrSetting = (path) => /[.](test|spec|config)[.]|(^|\/)(tests?|__tests__)\//.test(path);

// `importer` gives the file that asked for this one, if it is known.
exports.loaded = (file, importer) => {
  if (!file?.startsWith('/') || within(__dirname, file) || within(scratch, file)) return;
  const path = realPath(file);
  const name = owner(dirname(path));
  if (isSourceOf(tree, path)) {
    if (names.includes(name) && !isTestOrSetting(relative(tree, path))) report(name, relative(tree, path));
  } else if (!within(tree, path) && isSourceOf(checkout, path)) {
    report(name || 'the project', path);
  } else if (names.includes(name) && !isDependency(importer() ?? '')) {
    // Tools may depend on a release of this very project, as jest does on chalk: that is not the code under test.
    report(name, path);
  }
};
