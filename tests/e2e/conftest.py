import secrets
from functools import cache

import pytest
from support.branches import Branch
from support.kube import BUSYBOX, PYTHON, SANDBOXES, Kubectl, resource
from support.lab import LAB, Lab
from support.repos import ADAPTER_BUG, ADAPTER_FIX, make_repo
from support.tools import Site

from proofplane.adapters.devcluster.cluster import up


@pytest.fixture(scope="session")
def cluster():
    return up(print)


@pytest.fixture(scope="session")
def kubectl(cluster):
    return Kubectl(cluster)


@pytest.fixture(scope="session")
def holding(kubectl):
    return cache(kubectl.holding)


@pytest.fixture(scope="session")
def worker(holding):
    return holding("worker", "default")


@pytest.fixture(scope="session")
def serve(cluster, tmp_path_factory):
    def serve(base, change, **options):
        repo = make_repo(tmp_path_factory.mktemp("repo"), base, change)
        return cluster.serve(repo, f"test-{secrets.token_hex(4)}", **options)

    return serve


@pytest.fixture(scope="session")
def quick(serve):
    """The spec of a run that is Witnessed in a moment."""
    url = serve(ADAPTER_BUG, ADAPTER_FIX)
    return {"repository": url, "head": "fix", "image": BUSYBOX, "testCommand": "sh adapter.sh {tests}", "runs": 1}


@pytest.fixture(scope="session")
def slow(quick):
    return quick | {"testCommand": "sleep 200; sh adapter.sh {tests}"}


@pytest.fixture
def profile(kubectl):
    made = []

    def profile(**spec):
        defaults = {"namespace": SANDBOXES, "allowedNamespaces": ["default"], "allowedImages": ["*"]}
        body = resource("SandboxProfile", defaults | spec, namespace=None)
        kubectl("create", body=body)
        made.append(body["metadata"]["name"])
        return made[-1]

    yield profile
    for name in made:
        kubectl("delete", "sandboxprofile", name)


@pytest.fixture
def namespace(kubectl):
    name = f"tenant-{secrets.token_hex(4)}"
    kubectl("create", "namespace", name)
    yield name
    kubectl("delete", "namespace", name, "--wait=false")


@pytest.fixture(scope="session")
def _lab(kubectl):
    return Lab(kubectl)


@pytest.fixture
def lab(_lab, kubectl):
    yield _lab
    kubectl("delete", "runbooks,runbookruns,earnedtools", "--all", "-n", LAB, "--wait=false")


@pytest.fixture
def branch(cluster, tmp_path):
    return Branch(cluster, tmp_path / "repo")


@pytest.fixture(scope="session")
def proven(_lab, kubectl, quick):
    """For each of two images, a demand that a run in it meets."""
    specs = {
        image: quick | {"base": "main", "profile": "lab-closed", "gate": "Witness", "image": image}
        for image in (BUSYBOX, PYTHON)
    }
    names = {image: kubectl.start(LAB, **spec) for image, spec in specs.items()}
    found = {}
    for image, spec in specs.items():
        demand = {key: value for key, value in spec.items() if key != "head"}
        commit = kubectl.finish(names[image], LAB)["source"]["head"]["commit"]
        found[image] = {"name": names[image], "proofRun": demand | {"commit": commit}}
    return found


@pytest.fixture
def sites(lab, kubectl):
    made = []
    yield lambda *more, **options: made.append(Site(kubectl, *more, **options)) or made[-1]
    for site in made:
        site.delete()
