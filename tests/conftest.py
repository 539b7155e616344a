import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="add the tests that are too slow for CI")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: runs only in `make test-full`")
    config.addinivalue_line("markers", "own_node: needs the node on this machine, and cannot pass on kind")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"a skipped test proves nothing: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_state(tmp_path_factory):
    """Local receipts and the local key stay out of the developer's own."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
