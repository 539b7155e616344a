// The resolve hook for ES modules. Before Node.js 22.15 it runs in a thread of its own.
'use strict';
const { toPath } = require('./paths.cjs');
const { loaded } = require('./sources.cjs');

const isVitestWorker = process.env.PROOFPLANE_JS_ROLE === 'vitest-worker';
const VITEST = /\/node_modules\/(vitest|vite-node)\//;

function withReporter(url) {
  const [runner, reporter] = [url, `${__dirname}/vitest.cjs`].map((text) => JSON.stringify(text));
  const source = `export * from ${runner};
    import { startTests as start } from ${runner};
    import { createRequire } from 'node:module';
    export const startTests = createRequire(${reporter})(${reporter}).reporting(start);`;
  return `data:text/javascript,${encodeURIComponent(source)}`;
}

function resolved(specifier, { parentURL = '' }, result) {
  const fromVitest = VITEST.test(parentURL);
  // vitest imports by path on behalf of a test.
  loaded(toPath(result.url), () => (fromVitest && /^(file:|\/)/.test(specifier) ? undefined : parentURL));
  const intercept = isVitestWorker && fromVitest && specifier === '@vitest/runner';
  return intercept ? { url: withReporter(result.url), format: 'module', shortCircuit: true } : result;
}

exports.resolve = async (specifier, context, next) => resolved(specifier, context, await next(specifier, context));
exports.resolveSync = (specifier, context, next) => resolved(specifier, context, next(specifier, context));
