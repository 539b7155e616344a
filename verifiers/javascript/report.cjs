// One test file's report, the same under every runner. A `test` is whatever object the runner has for it.
'use strict';
const { readFileSync } = require('fs');
const { resolve } = require('path');
const { describe, parseStack } = require('./errors.cjs');
const { emit, portable } = require('./events.cjs');
const { Source } = require('./locate.cjs');
const { within } = require('./paths.cjs');
const { tree } = require('./project.json');

const request = JSON.parse(readFileSync(process.env.PROOFPLANE_REQUEST, 'utf8'));
const only = request.only && new Set(request.only);
const skip = new Set(request.skip);
const seed = Number(process.env.PROOFPLANE_SEED);
// Null where the command has no {tests}. A package script may ignore its arguments, so the reporters select too.
const selected = process.env.PROOFPLANE_JS_SELECTED ? request.files.map((file) => resolve(tree, file)) : null;
const isSelected = (path) => !selected || selected.some((chosen) => within(chosen, path));

class FileReport {
  #ids = new Set();
  #cases = new Map();
  #outcomes = new Map();
  #running = new Set();

  constructor(path) {
    this.path = path;
    this.file = portable(path);
    this.source = new Source(path);
    this.#betweenTests();
  }

  // Where in this file the stack's innermost call is.
  position(stack) {
    return parseStack(stack).find((frame) => frame.file === this.path);
  }

  // Returns whether the test is to run. A subtest runs whenever its parent does.
  declare(test, titles, position, parent) {
    const name = `${this.file}::${portable(titles.join(' '))}`;
    let id = name;
    for (let count = 2; this.#ids.has(id); count++) id = `${name} #${count}`;
    this.#ids.add(id);
    const { key, first, last } = (position && this.source.callAt(position)) ?? {};
    const group = this.#cases.get(parent)?.function ?? (key ? `${this.file}::${key}` : id);
    if (only && !only.has(group)) return false;
    const found = { id, file: this.file, function: group, first, last };
    emit('cases', { cases: [found] });
    if (!this.#running.size) this.#betweenTests();
    if (skip.has(id)) return false;
    this.#cases.set(test, found);
    return true;
  }

  start(test) {
    if (!this.#isOpen(test)) return;
    this.#running.add(test);
    this.close();
    emit('start', { id: this.#cases.get(test).id });
  }

  // The first result stands, so a retry changes nothing.
  end(test, outcome, error) {
    if (!this.#isOpen(test)) return;
    this.#running.delete(test);
    this.#record(test, outcome, error);
    if (!this.#running.size) this.#betweenTests();
  }

  // A hook that these tests share has failed, before or after them.
  hookFailed(tests, error) {
    for (const test of tests) {
      if (this.#outcomes.get(test) === 'passed') this.#record(test, 'error', error);
      else this.end(test, 'error', error);
    }
  }

  uncollectable(error) {
    emit('uncollectable', { file: this.file, error: describe(error) });
  }

  close() {
    emit('cases', { cases: [] });
  }

  #isOpen(test) {
    return this.#cases.has(test) && !this.#outcomes.has(test);
  }

  #record(test, outcome, error) {
    this.#outcomes.set(test, outcome);
    const failed = outcome === 'failed' || outcome === 'error';
    emit('end', { id: this.#cases.get(test).id, outcome, error: failed ? this.#describe(error) : undefined });
  }

  // A name that a module does not export is simply undefined: only the failing line can show that it was imported.
  #describe(error) {
    const facts = describe(error);
    const notOk = error?.operator === '==' && error.actual === undefined;
    if (!notOk && !/\bundefined\b/.test(facts.message)) return facts;
    const own = parseStack(error?.stack).filter((frame) => frame.file === this.path);
    if (own.some((frame) => this.source.importedArgumentAt(frame))) facts.types.push('UndefinedImport');
    return facts;
  }

  // A hang outside any test, as in a hook, is the file's: the next step goes on without that file.
  #betweenTests() {
    emit('collect', { file: this.file });
  }
}

module.exports = { FileReport, isSelected, selected, seed };
