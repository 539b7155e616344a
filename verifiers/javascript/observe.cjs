// Shows sources.cjs every file that this process loads, and keeps its children under the same watch.
'use strict';
const childProcess = require('child_process');
const Module = require('module');
const { pathToFileURL } = require('url');
const vm = require('vm');
const { within, toPath } = require('./paths.cjs');
const { loaded } = require('./sources.cjs');

const PRELOAD = `--require "${__dirname}/preload.cjs"`;
const LOADERS = /\/node_modules\/(jest-runtime|vitest|vite|vite-node)\//;

// A proxy keeps what else the function has, such as its promisified form.
function intercept(object, name, adjust) {
  if (!object[name]) return;
  object[name] = new Proxy(object[name], {
    apply: (target, self, args) => Reflect.apply(target, self, adjust(args)),
    construct: (target, args, subclass) => Reflect.construct(target, adjust(args), subclass),
  });
}

function requiringFile() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 50;
  const { stack } = new Error();
  Error.stackTraceLimit = limit;
  const files = require('./errors.cjs').parseStack(stack).map(({ file }) => file);
  return files.find((file) => file.startsWith('/') && !within(__dirname, file) && !LOADERS.test(file));
}

function observeModules(afterLoad) {
  const { load } = Module.prototype;
  Module.prototype.load = function (file) {
    loaded(file, () => this.parent?.filename);
    load.call(this, file);
    afterLoad(this, file);
  };
  if (Module.registerHooks) Module.registerHooks({ resolve: require('./hooks.cjs').resolveSync });
  else if (require('worker_threads').isMainThread || process.env.PROOFPLANE_JS_ROLE === 'vitest-worker') {
    Module.register?.(pathToFileURL(`${__dirname}/hooks.cjs`));
  }
  // jest and vitest evaluate modules themselves.
  for (const name of ['Script', 'compileFunction', 'runInThisContext', 'SourceTextModule']) {
    intercept(vm, name, (args) => {
      const file = args.at(-1)?.filename ?? args.at(-1)?.identifier;
      if (typeof file === 'string') loaded(toPath(file), requiringFile);
      return args;
    });
  }
}

function observeChildren() {
  const watched = (options = '') => (String(options).includes(PRELOAD) ? options : `${PRELOAD} ${options}`);
  const adjust = (given) =>
    given?.env ? { ...given, env: { ...given.env, NODE_OPTIONS: watched(given.env.NODE_OPTIONS) } } : given;
  for (const name of ['spawnSync', 'execSync', 'execFileSync']) {
    intercept(childProcess, name, (args) => args.map(adjust));
  }
  intercept(childProcess.ChildProcess.prototype, 'spawn', ([options]) => {
    const prefix = 'NODE_OPTIONS=';
    const pairs = options.envPairs ?? [];
    const given = pairs.find((pair) => pair.startsWith(prefix));
    const others = pairs.filter((pair) => pair !== given);
    return [{ ...options, envPairs: [...others, prefix + watched(given?.slice(prefix.length))] }];
  });
}

module.exports = { observeModules, observeChildren };
