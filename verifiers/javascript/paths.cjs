'use strict';
// Bound now, because tests replace these with fakes.
const { readFileSync, realpathSync } = require('fs');
const { join } = require('path');
const { fileURLToPath } = require('url');

exports.within = (folder, file) => Boolean(folder) && `${file}/`.startsWith(`${folder}/`);

exports.isDependency = (file) => /(^|\/)node_modules(\/|$)/.test(file);

exports.toPath = (location) => (location.startsWith('file://') ? fileURLToPath(location) : location);

exports.realPath = (file) => {
  try {
    return realpathSync.native(file);
  } catch {
    return file;
  }
};

exports.packageName = (folder) => {
  try {
    return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')).name;
  } catch {
    return undefined;
  }
};
