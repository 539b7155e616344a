// The event stream. It holds facts: what they mean for a verdict is decided outside the sandbox.
'use strict';
// Bound now, because tests replace these with fakes while results are still being written.
const { openSync, writeSync, closeSync } = require('fs');
const { stringify } = JSON;
const { within, isDependency } = require('./paths.cjs');
const { tree, events } = require('./project.json');

const LONE_SURROGATE = /\p{Surrogate}/gu;
const wellFormed = (_, value) => (typeof value === 'string' ? value.replace(LONE_SURROGATE, '\ufffd') : value);

// Synchronous, so that a test which never yields has its start on record.
function emit(event, facts) {
  const descriptor = openSync(events, 'a');
  writeSync(descriptor, `${stringify({ event, ...facts }, wellFormed)}\n`);
  closeSync(descriptor);
}

// The text without this sandbox's own path, so that both sides spell it alike.
const portable = (text) => text.replaceAll(`${tree}/`, '').replaceAll(tree, '.').replace(LONE_SURROGATE, '\ufffd');

// Relative for the tree's own files, absolute for all others.
const treePath = (file) => (within(tree, file) && !isDependency(portable(file)) ? portable(file) : file);

// For the runner's main process.
function announceRun() {
  emit('collect', { file: '' });
  process.on('exit', () => emit('finish'));
}

module.exports = { emit, portable, treePath, announceRun };
