// The facts of a failure. Errors come from other realms, or serialised, so nothing here uses instanceof.
'use strict';
const { inspect, stripVTControlCharacters } = require('util');
const { portable, treePath } = require('./events.cjs');
const { toPath } = require('./paths.cjs');

const FRAME = /^\s*at (?:async )?(?:(.*?) \()?((?:file:\/\/)?\/.*?|[^\s()]+?):(\d+):(\d+)\)?(?: \{)?$/gm;

// Innermost first.
function parseStack(text) {
  return [...String(text).matchAll(FRAME)].map(([, name = '', file, line, column]) => ({
    file: toPath(file),
    name,
    line: Number(line),
    column: Number(column),
  }));
}

function frames(text) {
  const all = parseStack(text).reverse().map(({ file, name }) => ({
    file: file.startsWith('/') ? treePath(file) : `<${file}>`,
    function: name,
  }));
  const kept = all.filter(({ file }, index) => !/^[/<]/.test(file) || index === all.length - 1);
  return kept.length <= 24 ? kept : [...kept.slice(0, 8), ...kept.slice(-16)];
}

const show = (value) => stripVTControlCharacters(typeof value === 'string' ? value : inspect(value));

function facts(error) {
  if (typeof error?.message !== 'string') return { language: 'javascript', message: portable(show(error)) };
  const message = show(error.message);
  const types = [error.name, error.constructor?.name, error.code].filter((type) => typeof type === 'string');
  return {
    language: 'javascript',
    types: [...new Set(types)].filter((type) => type !== 'Object'),
    message: portable(message),
    // A message can quote another error's stack.
    frames: frames(show(error.stack ?? '').replace(message, '')),
  };
}

// What an assertion looked at: an error that it caught, or text that may quote one.
function subject(error, message) {
  const caught = [error?.actual, error?.cause].find((value) => typeof value?.message === 'string');
  if (caught) return facts(caught);
  const text = typeof error?.actual === 'string' ? show(error.actual) : message;
  return { language: 'javascript', message: portable(text), frames: frames(text) };
}

function describe(error) {
  const clip = (found) => ({ ...found, message: found.message.slice(0, 4000) });
  return { ...clip(facts(error)), cause: clip(subject(error, show(error?.message ?? ''))) };
}

module.exports = { describe, parseStack };
