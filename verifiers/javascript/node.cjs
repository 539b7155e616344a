// node --test, from inside a test file's process. Its reporters get events too late, and cannot leave a test out.
'use strict';
const { createHook } = require('async_hooks');
const { resolve } = require('path');
const { announceRun } = require('./events.cjs');
const { realPath } = require('./paths.cjs');
const { FileReport, isSelected, selected } = require('./report.cjs');

const isSuite = (test) => test.reportedType === 'suite';
const isGroup = (test) => !test.parent || isSuite(test);
const lineage = (test) => (test.parent ? [...lineage(test.parent), test] : []);
const testsUnder = (group) => group.subtests.flatMap((test) => (isSuite(test) ? testsUnder(test) : [test]));
const thrown = (error) => (error?.code === 'ERR_TEST_FAILURE' && 'cause' in error ? error.cause : error);

function ended(report, test) {
  const { error } = test;
  const kind = error?.failureType;
  if (test.skipped || test.filtered) report.end(test, 'skipped');
  else if (test.isTodo || test.expectFailure) report.end(test, 'xfailed');
  else if (kind === 'hookFailed') report.end(test, 'error', thrown(error));
  // Each subtest is a case of its own, and answers for its own failure.
  else if (kind === 'subtestsFailed' || (test.passed && !error)) report.end(test, 'passed');
  else if (kind !== 'cancelledByParent') report.end(test, 'failed', thrown(error));
  else if (!isGroup(test.parent)) report.end(test, 'error', error);
}

function groupEnded(report, group) {
  const kind = group.error?.failureType;
  if (kind === 'hookFailed') report.hookFailed(testsUnder(group), thrown(group.error));
  else if (kind === 'testCodeFailure') report.uncollectable(thrown(group.error));
  else if (kind === 'testTimeoutFailure') for (const test of testsUnder(group)) report.end(test, 'failed', group.error);
}

function instrument(prototype, report, onStart) {
  const { createSubtest, run, postRun } = prototype;
  prototype.createSubtest = function (...args) {
    const test = createSubtest.apply(this, args);
    if (isSuite(test)) return test;
    const titles = lineage(test).map(({ name }) => name);
    const parent = lineage(this).findLast((above) => !isSuite(above));
    if (!report.declare(test, titles, report.position(new Error().stack), parent)) {
      Object.assign(test, { fn() {}, skipped: true });
    }
    return test;
  };
  prototype.run = function (...args) {
    onStart();
    report.start(this);
    return run.apply(this, args);
  };
  prototype.postRun = function (...args) {
    // Before the original, which starts the next test.
    (isGroup(this) ? groupEnded : ended)(report, this);
    return postRun.apply(this, args);
  };
}

function attach() {
  const path = realPath(process.argv[1]);
  if (!isSelected(path)) process.exit(0);
  const report = new FileReport(path);
  if (process.execArgv.includes('--test-update-snapshots')) {
    report.uncollectable(new Error('--test-update-snapshots would make every snapshot pass: take it out'));
    process.exit(1);
  }
  Error.stackTraceLimit = 100;
  let started = false;
  // node:test does not export its Test class, but each test is an async resource.
  const hook = createHook({
    init(_id, type, _trigger, resource) {
      if (type !== 'Test') return;
      hook.disable();
      instrument(Object.getPrototypeOf(resource), report, () => (started = true));
    },
  }).enable();
  process.on('uncaughtExceptionMonitor', (error) => started || report.uncollectable(error));
  process.on('exit', () => report.close());
}

// For the main process. From Node.js 21 on, arguments are globs, and [id].test.js would match nothing.
function steer() {
  announceRun();
  if (parseInt(process.versions.node, 10) < 21) return;
  const literal = (word) => (selected?.includes(resolve(word)) ? word.replace(/[[*?(]/g, '[$&]') : word);
  process.argv.splice(1, Infinity, ...process.argv.slice(1).map(literal));
}

module.exports = { attach, steer };
