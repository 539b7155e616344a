// Loads into every Node.js process of a test run, and attaches the reporter of whichever runner it turns out to be.
//
// PROOFPLANE_JS_ROLE is taken away before tests run: the results of a runner that a test starts are not the change's.
'use strict';
const { isMainThread } = require('worker_threads');
const { observeModules, observeChildren } = require('./observe.cjs');
const { realPath } = require('./paths.cjs');

const { env } = process;
const mayReport = env.PROOFPLANE_JS_ROLE === 'runner' && isMainThread;

function patchJest(module, file) {
  if (!mayReport) return;
  if (file.endsWith('/@jest/core/build/index.js') || file.endsWith('/@jest/core/build/jest.js')) {
    delete env.PROOFPLANE_JS_ROLE;
    module.exports = require('./jest.cjs').patchCore(module.exports);
  } else if (/\/jest-circus\/(build\/)?runner\.js$/.test(file)) {
    module.exports = require('./jest.cjs').patchCircus(module.exports);
  }
}

observeModules(patchJest);
observeChildren();
if (isMainThread && realPath(process.argv[1] ?? '').endsWith('/vitest/vitest.mjs')) {
  env.PROOFPLANE_JS_ROLE = mayReport ? 'vitest-worker' : '';
  if (mayReport) require('./vitest.cjs').steer();
} else if (mayReport && env.NODE_TEST_CONTEXT) {
  delete env.PROOFPLANE_JS_ROLE;
  require('./node.cjs').attach();
} else if (mayReport && process.execArgv.includes('--test')) {
  require('./node.cjs').steer();
}
