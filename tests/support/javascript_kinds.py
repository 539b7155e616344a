"""A JavaScript change with a test of each kind, in the dialect of each runner, and what each must be judged."""

import json

LIBRARY = """
exports.add = (a, b) => a - b;
exports.size = (list) => list.length;
exports.find = () => null;
exports.name = () => {};
exports.wait = () => new Promise((resolve) => setTimeout(resolve, 400));
exports.stop = () => process.exit(0);
"""
FIXED = """
exports.add = (a, b) => a + b;
exports.size = (list) => list?.length ?? 0;
exports.find = () => ({ name: 'x' });
exports.wait = async () => {};
exports.stop = () => {};
exports.fresh = () => 1;
exports.LIMIT = 3;
exports.name = () => 'x';
exports.Fresh = class {};
"""
_EXPECT = "const same = (a, b) => expect(a).toBe(b); const calm = (f) => expect(f).not.toThrow();"
HEADERS = {
    "node": "const { test, describe, before: beforeAll, after: afterAll, beforeEach, mock } = require('node:test');"
    " const { strictEqual: same, doesNotThrow: calm } = require('assert'); const calc = require('../calc.js');"
    " const spy = (o, name) => mock.method(o, name); const brief = (name, f) => test(name, { timeout: 50 }, f);\n",
    "jest": f"const calc = require('../calc.js'); {_EXPECT} jest.retryTimes(2);"
    " const spy = (o, name) => jest.spyOn(o, name); const brief = (name, f) => test(name, f, 50);\n",
    "vitest": "import { test, describe, beforeAll, afterAll, beforeEach, expect, vi } from 'vitest';"
    f" import calc from '../calc.js'; {_EXPECT}"
    " const spy = (o, name) => vi.spyOn(o, name); const brief = (name, f) => test(name, f, 50);\n",
}
_OLD = """
test('untouched', () => { same(`)${"'"}`.replace(/[)']/g, ''), ''); });
test('extended', () => {
  same(calc.add(0, 0), 0);
  // more
});
test('rewritten', () => { same(calc.add(3, 1), 2); });
"""
_NEW = r"""
describe('a "b"', () => { test('c\\d é', () => { same(calc.add(2, 2), 4); }); });
test('exception', () => { calc.size(); });
test('caught exception', () => { same(calc.add(0, 0), 0); calm(() => calc.add(1, 1) || calc.size(null)); });
test('null result', () => { same(calc.find().name, 'x'); });
test('both', () => { same(calc.add(0, 0), 0); });
test('twin', () => { same(calc.add(1, 1), 2); });
test('twin', () => {});
test('new function', () => { calc.fresh(); });
test('new class', () => { new calc.Fresh(); });
test('new module', async () => { require('../fresh.js'); });
test('new constant', () => { same(calc.LIMIT, 3); });
test('no result', () => { same(calc.name(calc), 'x'); });
test('swallowed', () => { calm(() => calc.fresh()); });
test('typeof', () => { same(typeof calc.fresh, 'function'); });
test('spied', () => { spy(calc, 'fresh'); });
test.skip('skipped', () => {});
brief('slow', () => calc.wait());
describe('each', () => { beforeEach(() => { calc.size(); }); test('hook', () => {}); });
describe('all', () => { beforeAll(() => { calc.size(); }); test('hook', () => {}); });
describe('after', () => { afterAll(() => { calc.size(); }); test('hook', () => {}); });
test('exits', () => { calc.stop(); });
test('last', () => { same(calc.add(2, 2), 4); });
"""
_JEST_LIKE = """
test.each([
  [0, 0],
  [1, 2],
])('doubles %i', (n, twice) => { same(calc.add(n, n), twice); });
test('snapshot', () => { expect(calc.add(2, 2)).toMatchInlineSnapshot(`4`); });
test('wrong error', () => { expect(() => { calc.fresh(); throw new Error('mine'); }).toThrow('mine'); });
test('rejects', async () => { await expect((async () => calc.fresh())()).resolves.toBe(1); });
test('wrong class', () => { try { calc.fresh(); } catch (e) { expect(e).toBeInstanceOf(RangeError); } });
test('defined', () => { expect(calc.fresh).toBeDefined(); });
test.todo('todo');
"""
_OWN = {
    "node": """
test('parent', async (t) => { await t.test('child', () => { same(calc.add(2, 2), 4); }); });
test('truthy', () => { require('assert').ok(calc.fresh); });
test('failing', { todo: true }, () => { same(1, 2); });
test('skips itself', (t) => { t.skip(); });
""",
    "jest": _JEST_LIKE + "test.failing('failing', () => { same(1, 2); });\n",
    "vitest": _JEST_LIKE
    + "test.fails('failing', () => { same(1, 2); });\ntest('skips itself', (t) => { t.skip(); });\n",
}

ASSERTION, EXCEPTION = ("Witnessed", "Assertion"), ("Witnessed", "Exception")
BOTH, MISSING = ("NotWitnessed", "PassesOnBoth"), ("Inconclusive", "MissingApi")
SKIPPED = ("Inconclusive", "Skipped")
_EXPECTED = {
    **dict.fromkeys(["extended", "rewritten", 'a "b" c\\d é', "twin", "last", "caught exception"], ASSERTION),
    **dict.fromkeys(["exception", "null result"], EXCEPTION),
    **dict.fromkeys(["both", "twin #2"], BOTH),
    **dict.fromkeys(["new function", "new class", "new module", "swallowed", "typeof", "spied"], MISSING),
    **dict.fromkeys(["each hook", "all hook", "after hook"], ("Inconclusive", "SetupError")),
    "no result": ASSERTION,
    "new constant": MISSING,
    "skipped": SKIPPED,
    "slow": ("Inconclusive", "TimedOut"),
    "exits": ("Inconclusive", "Crashed"),
    "failing": ("Inconclusive", "ExpectedFailure"),
    "uncollectable": ("Inconclusive", "CollectionError"),
}
_JEST_LIKE_EXPECTED = {
    **dict.fromkeys(["doubles 1", "snapshot"], ASSERTION),
    **dict.fromkeys(["wrong error", "wrong class", "rejects", "defined"], MISSING),
    "doubles 0": BOTH,
    "todo": SKIPPED,
}
EXPECTED = {
    "node": _EXPECTED | {"truthy": MISSING, "parent": BOTH, "parent child": ASSERTION, "skips itself": SKIPPED},
    "jest": _EXPECTED | _JEST_LIKE_EXPECTED,
    "vitest": _EXPECTED | _JEST_LIKE_EXPECTED | {"skips itself": SKIPPED},
}
_SETTINGS = {
    "node": {},
    "jest": {"jest.config.js": "module.exports = { bail: 1, cacheDirectory: 'node_modules/.cache', transform: {} };"},
    "vitest": {"vitest.config.mjs": "export default { test: { bail: 1, retry: 2 } };"},
}


def project(runner, **manifest):
    manifest = json.dumps({"name": "calc", "main": "calc.js", **manifest})
    return {"package.json": manifest, ".gitignore": "node_modules\n", "calc.js": LIBRARY, **_SETTINGS[runner]}


def kinds(runner):
    """BASE's files, and the change."""
    header = HEADERS[runner]
    edited = _OLD.replace("// more", "same(calc.add(2, 2), 4);").replace("(3, 1), 2", "(3, 1), 4")
    return project(runner) | {"tests/[kinds].test.js": header + _OLD}, {
        "calc.js": FIXED,
        "fresh.js": "",
        "tests/[kinds].test.js": header + edited + _OWN[runner] + _NEW,
        "tests/Broken.test.js": header + "require('../fresh.js');\ntest('uncollectable', () => {});\n",
    }
