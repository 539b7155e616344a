// vitest, from inside its workers: hooks.cjs sends each call of startTests through here.
'use strict';
const { resolve } = require('path');
const { announceRun } = require('./events.cjs');
const { tree } = require('./project.json');
const { FileReport, isSelected, selected, seed } = require('./report.cjs');

const titles = (task) => [...(task.suite && task.suite !== task.file ? titles(task.suite) : []), task.name];
const testsUnder = (suite) => suite.tasks.flatMap((task) => (task.tasks ? testsUnder(task) : [task]));
const reports = new Map();
const reportOf = (task) => reports.get(task.file.filepath);
const bodyPassed = new WeakSet();
const instrumented = new WeakSet();

function collected(file) {
  const report = reportOf(file);
  if (file.result?.state === 'fail') return report.uncollectable(file.result.errors?.[0]);
  for (const test of testsUnder(file)) {
    test.retry = 0;
    if (!report.declare(test, titles(test), test.location)) test.mode = 'skip';
    else if (test.mode === 'skip' || test.mode === 'todo') report.end(test, 'skipped');
  }
}

function ended(test) {
  const { state, errors, hooks = {} } = test.result;
  // A hook that threw is left in the state "run".
  const outsideBody = bodyPassed.has(test) || Object.values(hooks).includes('run') || test.fails;
  if (state === 'fail') reportOf(test).end(test, outsideBody ? 'error' : 'failed', errors?.[0]);
  else reportOf(test).end(test, state !== 'pass' ? 'skipped' : test.fails ? 'xfailed' : 'passed');
}

const LISTENERS = {
  onCollectStart: (file) => reports.set(file.filepath, new FileReport(file.filepath)),
  onCollected: (files) => files.forEach(collected),
  onBeforeRunTask: (test) => test.mode === 'skip' || reportOf(test).start(test),
  onBeforeTryTask: (test) => bodyPassed.delete(test),
  onAfterTryTask: (test) => test.result.state === 'fail' || bodyPassed.add(test),
  // A test that skips itself never reaches onAfterRunTask.
  onTaskFinished: (test) => test.result.pending && reportOf(test).end(test, 'skipped'),
  onAfterRunTask: ended,
  onAfterRunSuite: (suite) =>
    suite.result.errors && reportOf(suite).hookFailed(testsUnder(suite), suite.result.errors[0]),
  onAfterRunFiles: (files) => files.forEach((file) => reportOf(file).close()),
};

function instrument(runner) {
  instrumented.add(runner);
  for (const [name, listen] of Object.entries(LISTENERS)) {
    const own = runner[name]?.bind(runner);
    runner[name] = (...args) => {
      const result = own?.(...args);
      listen(...args);
      return result;
    };
  }
}

exports.reporting = (startTests) => (files, runner) => {
  delete process.env.PROOFPLANE_JS_ROLE;
  Object.assign(runner.config, { bail: 0, includeTaskLocation: true, allowOnly: true });
  runner.config.sequence.seed = seed;
  runner.config.snapshotOptions.updateSnapshot = 'none';
  if (!instrumented.has(runner)) instrument(runner);
  return startTests(files.filter((file) => isSelected(file.filepath ?? file)), runner);
};

// For the main process. Absolute names select the same files from any working directory.
exports.steer = () => {
  announceRun();
  const words = process.argv.slice(2).filter((word) => !/^(-u|--update(=.*)?|-w|--watch)$/.test(word));
  const absolute = (word) => (selected?.includes(resolve(tree, word)) ? resolve(tree, word) : word);
  process.argv.splice(2, Infinity, ...words.map(absolute));
};
