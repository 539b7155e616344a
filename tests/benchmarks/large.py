"""A 200 MiB tree, and 20,000 tests in one run: the verdict, the status's size and the operator's memory."""

import json
import random
import shlex
import tempfile
import time
from pathlib import Path

from benchmarks import harness
from support.kube import BUSYBOX, PYTHON, Kubectl
from support.repos import ADAPTER_BUG, ADAPTER_FIX, BUG, FIX, make_repo

from proofplane.api.limits import KIB, MIB

TESTS = 20_000
MANY = f"""
import calc, pytest

@pytest.mark.parametrize("number", range({TESTS - 1}))
def test_zero_changes_nothing(number):
    assert calc.add(number, 0) == number
"""


def measure():
    """The time is that of the 20,000 tests, against two plain Jobs that only run them once."""
    cluster = harness.cluster()
    kubectl = Kubectl(cluster)
    with tempfile.TemporaryDirectory() as folder:
        data = {f"data/{number}": random.Random(number).randbytes(MIB) for number in range(200)}
        tree = cluster.serve(make_repo(Path(folder, "tree"), ADAPTER_BUG | data, ADAPTER_FIX), "bench-tree")
        tests = cluster.serve(make_repo(Path(folder, "tests"), BUG, FIX | {"tests/test_many.py": MANY}), "bench-tests")
        small = cluster.serve(make_repo(Path(folder, "small"), ADAPTER_BUG, ADAPTER_FIX), "bench-small")
    adapter = {"image": BUSYBOX, "testCommand": "sh adapter.sh {tests}"}
    _prove(kubectl, 1, repository=small, **adapter)
    figures = {"idleMiB": kubectl.operator_usage()["MiB"]}
    figures["treeSeconds"], figures["treePeakMiB"] = _prove(kubectl, 1, repository=tree, **adapter)
    command = "python3 -m pytest -q {tests}"
    test_seconds, figures["testsPeakMiB"] = _prove(kubectl, TESTS, repository=tests, image=PYTHON, testCommand=command)
    figures["afterMiB"] = kubectl.operator_usage()["MiB"]
    files = {"calc.py": FIX["calc.py"], "test_many.py": MANY}
    plain = "; ".join(["cd /tmp", *(f"printf %s {shlex.quote(text)} >{name}" for name, text in files.items())])
    baseline = harness.with_client(
        lambda kube: harness.plain_jobs(kube, f"{plain}; python3 -m pytest -q", together=2, image=PYTHON)
    )
    return [test_seconds], [baseline], figures


def _prove(kubectl, changed, **spec):
    """Its seconds, and the operator's peak meanwhile."""
    kubectl.reset_operator_peak()
    began = time.monotonic()
    status = kubectl.prove(head="fix", **spec)
    seconds, counts = time.monotonic() - began, status.get("counts", {})
    assert (status["verdict"], counts.get("changed"), counts.get("witnessed")) == ("Witnessed", changed, 1), status
    assert len(json.dumps(status)) < 20 * KIB
    return seconds, kubectl.operator_usage()["peakMiB"]
