import pytest
from support.toolchains import ensure_node


@pytest.fixture(scope="session", autouse=True)
def _node():
    ensure_node()
