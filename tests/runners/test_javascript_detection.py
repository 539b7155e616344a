"""Which JavaScript runner a command or a repository calls for."""

import json

import pytest

from proofplane.workloads.runners import RUNNERS
from proofplane.workloads.runners.base import Tree

TEST = "app/a.test.ts"


def tree(files):
    texts = {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()}
    return Tree(texts.keys(), texts.get)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("node --import tsx --test {tests}", ["node"]),
        ("node script.js && other --test", []),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js {tests}", ["jest"]),
        ("npx vitest run --config jest.config.js {tests}", ["vitest"]),
        ("npm test -- {tests}", ["jest"]),
        ("npm run --silent test:vite {tests}", ["vitest"]),
        ("pnpm test:vite {tests}", ["vitest"]),
        ("yarn jest {tests}", ["jest"]),
        ("yarn loop", []),
    ],
)
def test_a_command_is_followed_through_package_scripts(command, expected):
    scripts = {"test": "npm run unit && tsc", "unit": "jest", "test:vite": "vitest", "loop": "yarn loop"}
    head = tree({"package.json": {"scripts": scripts}})
    assert [name for name, runner in RUNNERS.items() if runner.invoked_by(command, head)] == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({TEST: "import test from 'node:test'", "jest.config.js": ""}, ["node"]),
        ({"package.json": {"scripts": {"test": "jest"}, "devDependencies": {"vitest": "4"}}}, ["jest"]),
        ({"package.json": {"jest": {}}, "app/vitest.config.mts": ""}, ["vitest"]),
        ({"package.json": {"devDependencies": {"jest": "30"}}}, ["jest"]),
        ({"package.json": {"scripts": {"test": "mocha"}}}, []),
        ({"package.json": "{", "app/package.json": {"scripts": [], "dependencies": 1}}, []),
    ],
)
def test_the_nearest_clue_names_the_runner(files, expected):
    assert [name for name in ("node", "jest", "vitest") if RUNNERS[name].detected([TEST], tree(files))] == expected
