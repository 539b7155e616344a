// jest, through two of its modules as they load. The project keeps its own environment, reporters and set-up files.
'use strict';
const { statSync } = require('fs');
const { announceRun } = require('./events.cjs');
const { FileReport, selected, seed } = require('./report.cjs');

const reported = new Set();
const titles = (node) => (node.parent ? [...titles(node.parent), node.name] : []);
const testsUnder = (block) => block.children.flatMap((child) => (child.children ? testsUnder(child) : [child]));

function listener(report) {
  const failures = new Map();
  const fail = (test, outcome, error) => failures.has(test) || failures.set(test, [outcome, error]);
  return ({ name, test, describeBlock, error }, state) => {
    switch (name) {
      case 'run_start':
        for (const each of testsUnder(state.rootDescribeBlock)) {
          if (!report.declare(each, titles(each), report.position(each.asyncError.stack))) each.mode = 'skip';
        }
        return;
      case 'test_start':
        return report.start(test);
      case 'test_skip':
      case 'test_todo':
        return report.end(test, 'skipped');
      case 'hook_failure':
        return test ? fail(test, 'error', error) : report.hookFailed(testsUnder(describeBlock), error);
      case 'test_fn_failure':
        return fail(test, test.failing ? 'error' : 'failed', error);
      case 'test_done':
        // Snapshots, assertion counts and uncaught errors fail a test with no event of their own.
        if (test.errors.length) fail(test, 'failed', [test.errors[0]].flat()[0]);
        return report.end(test, ...(failures.get(test) ?? [test.failing ? 'xfailed' : 'passed']));
    }
  };
}

const reporting = (runFile) => async (globalConfig, config, environment, runtime, path, ...rest) => {
  reported.add(path);
  const report = new FileReport(path);
  const listen = listener(report);
  const own = environment.handleTestEvent?.bind(environment);
  environment.handleTestEvent = (event, state) => {
    listen(event, state);
    return own?.(event, state);
  };
  try {
    return await runFile(globalConfig, config, environment, runtime, path, ...rest);
  } catch (error) {
    report.uncollectable(error);
    throw error;
  } finally {
    report.close();
  }
};

const SETTINGS = {
  runInBand: true,
  workerIdleMemoryLimit: undefined,
  maxWorkers: undefined,
  bail: 0,
  ci: true,
  updateSnapshot: false,
  coverage: false,
  collectCoverage: false,
  onlyChanged: false,
  onlyFailures: false,
  watch: false,
  watchAll: false,
  watchman: false,
  forceExit: true,
  cacheDirectory: `${process.env.TMPDIR}/jest`,
  seed,
};

const steering = (runCLI) => async (argv, projects) => {
  announceRun();
  // As patterns, names such as [id].test.js would match nothing.
  const areFiles = selected?.every((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
  const files = areFiles ? { _: selected, runTestsByPath: true } : {};
  const outcome = await runCLI({ ...argv, ...SETTINGS, ...files }, projects);
  for (const { testFilePath, testExecError } of outcome.results.testResults) {
    if (testExecError && !reported.has(testFilePath)) new FileReport(testFilePath).uncollectable(testExecError);
  }
  return outcome;
};

exports.patchCore = (core) => Object.create(core, { runCLI: { value: steering(core.runCLI) } });
exports.patchCircus = (runner) => reporting(runner.default ?? runner);
