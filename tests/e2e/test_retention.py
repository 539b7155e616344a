"""Exporting receipts, and pruning what nothing needs."""

import asyncio
import http.client
import json
import time
from http.server import BaseHTTPRequestHandler

import pytest
import yaml
from support import lab as runbooks
from support import servers, tools
from support.claims import KEY
from support.kube import SYSTEM, eventually, resource
from support.lab import WORKER, step
from support.replays import design
from support.retention import PRUNE, Tenant
from support.tools import Site, candidate

from proofplane.adapters import receipt_files
from proofplane.adapters.archive.receipts import Archive
from proofplane.adapters.devcluster.chart import CHART
from proofplane.adapters.kube.client import CONFIG_MAPS
from proofplane.api.errors import InputError
from proofplane.console.source import Files
from proofplane.receipts.proofrun import Proof, open_detail


@pytest.fixture
def tenant(kubectl, namespace, tmp_path):
    return Tenant(kubectl, namespace, tmp_path)


@pytest.fixture
def people(tenant, monkeypatch):
    """The lab's people, at work in the tenant's namespace: pruning the lab would take other tests' runs."""
    for module in (runbooks, tools):
        monkeypatch.setattr(module, "LAB", tenant.namespace)
    tenant("create", "rolebinding", "worker", "--clusterrole=proofplane-worker", f"--user={WORKER}")
    tenant("create", "rolebinding", "approver", "--clusterrole=proofplane-approver", "--group=lab-people")


@pytest.fixture
def proven_here(tenant, kubectl, quick, profile):
    """A run's name, and a demand that it meets."""
    spec = quick | {"base": "main", "gate": "Witness", "profile": profile(allowedNamespaces=[tenant.namespace])}
    name = kubectl.start(tenant.namespace, **spec)
    del spec["head"]
    return name, spec | {"commit": kubectl.finish(name, tenant.namespace)["source"]["head"]["commit"]}


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with servers.object_store(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


def records(kubectl, topic, about):
    found = kubectl.get("configmaps", "-n", SYSTEM, "-l", f"proofplane.dev/memory={topic}")["items"]
    return [each for each in found if about in each["data"]["about"]]


def gate(name, demand):
    return step("proven", evidence=[{"name": "run"}], verifiers=[{"receipt": {"name": name, "proofRun": demand}}])


def test_only_what_is_safe_in_the_archive_and_not_needed_is_pruned(tenant, kubectl, quick):
    # No profile is granted here, so each run ends at once, with a receipt.
    for name, verb in {"free": "create", "named": "create", "applied": "apply", "clash": "create"}.items():
        tenant(verb, body=resource("ProofRun", quick, name, tenant.namespace))
    demand = {"repository": quick["repository"], "head": "fix", "base": "main", "testCommand": "true"}
    tenant("create", body=resource("Runbook", {"steps": [gate("named", demand)]}, "book", tenant.namespace))
    tenant("wait", "proofruns", "--all", "--for=jsonpath={.status.receipt.sha256}", "--timeout=120s")
    uid = tenant("get", "proofrun", "clash", "-o", "jsonpath={.metadata.uid}")
    (other := tenant.archive / tenant.namespace / "proofrun/clash" / uid / "bundle.json").parent.mkdir(parents=True)
    other.write_text("somebody else's")
    genuine = tenant("get", "configmaps", "-l=proofplane.dev/proofrun=free", r"-o=jsonpath={..data.bundle\.json}")
    tenant("create", "configmap", "copy", f"--from-literal=bundle.json={genuine}")
    tenant("label", "configmap", "copy", "proofplane.dev/proofrun=copy")
    tenant.fill(1, stem="forged")
    before = tenant.config_maps()

    foreseen = tenant.export(*PRUNE, "--dry-run", expect=1)
    assert (tenant.config_maps(), list(tenant.archive.rglob("*.*"))) == (before, [other])
    assert tenant.export(*PRUNE, expect=1) == foreseen
    assert {run: fate for run, fate in foreseen.items() if run.startswith("proofrun/")} == {
        "proofrun/free": "Pruned",
        "proofrun/named": "Kept Named",
        "proofrun/applied": "Kept Managed",
    }
    refused = {each["run"].split("/")[1].split("-")[0]: each["message"] for each in tenant.runs}
    assert "holds a different" in refused["clash"]
    assert "under another name" in refused["copy"]
    assert "another key" in refused["forged"]
    assert other.read_text() == "somebody else's"
    assert [name.split("-")[0] for name in before - tenant.config_maps()] == ["configmap/free"]
    assert tenant("get", "proofruns", "-o=jsonpath={..metadata.name}") == "applied clash named"
    assert {each.name for each in tenant.archive.glob("*/*/*")} == {"free", "named", "applied", "clash"}
    assert next(tenant.archive.glob("*/*/free/*/bundle.json")).read_text() == genuine


def test_a_prune_that_was_cut_off_among_the_chunks_goes_on_from_the_archive(tenant):
    detail, key = tenant.fill(1, noise=1_200_000), ("--key", tenant.key)
    assert tenant.export(*key) == {"proofrun/old-0": "Exported"}
    tenant("delete", sorted(tenant.config_maps())[1])
    assert list(tenant.export(*key, *PRUNE, to=tenant.archive / "empty", expect=1).values()) == ["Refused NotVerified"]
    assert tenant.export(*key, *PRUNE) == {"proofrun/old-0": "Pruned"}
    assert (tenant.runs[0]["written"], tenant.config_maps()) == (0, set())
    archive = Archive.at(str(tenant.archive))
    (run,) = asyncio.run(archive.runs(tenant.namespace))
    assert asyncio.run(archive.detail(asyncio.run(archive.receipt(Proof, run, KEY.public_key())))) == detail
    (path,) = paths = receipt_files.expand([tenant.archive])
    held, packed = asyncio.run(Files(paths, KEY.public_key()).read(str(path)))
    assert open_detail(held.receipt, packed) == detail


def test_what_has_changed_or_was_made_again_is_not_deleted(tenant):
    async def attempts(kube):
        path, body = CONFIG_MAPS.at(tenant.namespace, "it"), {"metadata": {"name": "it"}}
        first = await kube.create(CONFIG_MAPS.at(tenant.namespace), body)
        second = await kube.patch(path, {"metadata": {"labels": {"changed": "yes"}}})
        versions = (first["metadata"], second["metadata"] | {"uid": "earlier"}, second["metadata"])
        return [(await kube.delete_unchanged(path, each), bool(await kube.find(path))) for each in versions]

    assert tenant.with_kube(attempts) == [(False, True), (False, True), (True, False)]


@pytest.mark.full
@pytest.mark.usefixtures("people")
def test_evidence_stays_while_a_gate_needs_it_and_a_gate_without_it_stays_shut(lab, tenant, kubectl, branch, profile):
    own = {"profile": profile(allowedNamespaces=[tenant.namespace])}
    demand = branch.demand | own
    for name, spec in {"tracked": demand | {"track": "Head"}, "missed": demand | {"head": "main"}}.items():
        tenant("create", body=resource("ProofRun", spec, name, tenant.namespace))
    tenant("create", body=resource("CausalReplay", design(), "replay", tenant.namespace))
    tenant("wait", "proofruns,causalreplays", "--all", "--for=jsonpath={.status.receipt.sha256}", "--timeout=120s")
    later = gate("$(evidence.run)", demand) | {"name": "later"}
    run = lab.run(gate("$(evidence.run)", demand), later)
    run.until_step("proven", "Waiting")
    assert run.claim("proven", evidence={"run": "tracked"})["phase"] == "Passed"
    assert tenant.export(*PRUNE) == {
        "proofrun/tracked": "Kept Current",
        "proofrun/missed": "Pruned",
        "causalreplay/replay": "Pruned",
    }

    branch.push()
    run.until_step("proven", "Blocked", reason="Stale")
    uid = tenant("get", "proofrun", "tracked", "-o", "jsonpath={.metadata.uid}")
    tenant("delete", "configmaps", "-l=proofplane.dev/lifecycle")
    assert records(kubectl, "lifecycle", uid)
    assert tenant.export(*PRUNE) == {"proofrun/tracked": "Pruned"}
    assert not records(kubectl, "lifecycle", uid)
    branch.git("reset", "--hard", "HEAD~")
    assert run.claim("proven", evidence={"run": "tracked"})["reason"] == "NoSuchRun"

    run.cancel()
    assert tenant.export(*PRUNE) == {f"runbookrun/{run.name}": "Pruned"}
    assert not tenant("get", "stepclaims,runbookruns,proofruns,causalreplays", "-o", "name")
    assert not tenant.config_maps()
    tenant.key.write_text(kubectl.cli("receipt", "key").stdout)
    stale = next(tenant.archive.rglob("stale.json"))
    kubectl.cli("receipt", "verify", stale, "--key", tenant.key, "--input", stale.with_name("bundle.json"))
    kubectl.cli("claims", tenant.archive, "--key", tenant.key)


@pytest.mark.full
@pytest.mark.usefixtures("people")
def test_what_a_run_relies_on_is_kept_after_its_runbook_is_deleted(lab, tenant, proven_here):
    name, demand = proven_here
    run = lab.run(gate("$(evidence.run)", demand), gate("other", demand) | {"name": "later"})
    run.until_step("proven", "Waiting")
    tenant("delete", "runbooks", "--all")
    assert tenant.export(*PRUNE) == {f"proofrun/{name}": "Kept Acceptable"}
    assert run.claim("proven", evidence={"run": name})["phase"] == "Passed"
    assert tenant.export(*PRUNE) == {f"proofrun/{name}": "Kept ReliedOn"}
    run.cancel()
    assert set(tenant.export(*PRUNE).values()) == {"Pruned"}


@pytest.mark.full
@pytest.mark.usefixtures("people")
def test_a_live_tool_keeps_its_evidence_and_a_pruned_one_stays_spent(tenant, kubectl, proven_here, request):
    site, (name, demand) = Site(kubectl), proven_here
    request.addfinalizer(site.delete)
    pause = candidate({"pause": {"ttlSeconds": 5}})
    tool = site.tool({"pausable": True}, evidence=[{"name": name, "proofRun": demand}], candidates=[pause]).mint()
    assert tenant.export(*PRUNE) == {f"proofrun/{name}": "Kept ReliedOn"}
    assert (tool.call(), tool.ended()) == ("Used", "Consumed Applied Applied")
    eventually(lambda: '"step":"Closed"' in records(kubectl, "tool", tool.name)[0]["data"]["value"])
    tool.until(lambda status: status["temporary"][0]["state"] == "Undone")
    assert tenant.export(*PRUNE) == {f"earnedtool/{tool.name}": "Pruned", f"proofrun/{name}": "Pruned"}
    assert {each.name for each in tenant.archive.glob("*/earnedtool/*/*/*")} == {"bundle.json", "cleanup.json"}
    assert not tenant("get", "earnedtools,approvals,toolcalls", "-o", "name")
    assert not records(kubectl, "tool", tool.name)
    assert tools.Tool(site, tool.body).ended() == "Consumed Applied AlreadySpent"
    assert tool.call() == "NotMinted"


def faulty(upstream, fault):
    """Stands before the real store, and loses what is put or damages what is read."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, content = 200, {"ETag": '"lost"', "Content-Length": "0"}, b""
            if (fault, self.command) != ("drops", "PUT"):
                connection = http.client.HTTPConnection(upstream.removeprefix("http://"))
                connection.request(self.command, self.path, body, dict(self.headers))
                answer = connection.getresponse()
                status, headers, content = answer.status, dict(answer.getheaders()), answer.read()
                connection.close()
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content[::-1] if (fault, status) == ("damages", 200) else content)

        do_GET = do_PUT = relay

    return servers.web(Relay)


@pytest.mark.full
@pytest.mark.parametrize(("fault", "said"), [("drops", "does not give it back"), ("damages", "holds a different")])
def test_a_store_that_does_not_give_an_object_back_prunes_nothing(tenant, s3, fault, said, monkeypatch):
    tenant.fill(1)
    with faulty(s3["AWS_ENDPOINT_URL"], fault) as url:
        for name, value in (s3 | {"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_S3": url}).items():
            monkeypatch.setenv(name, value)
        tenant.export("--key", tenant.key, *PRUNE, to=f"s3://receipts/{fault}", expect=1)
    assert said in tenant.runs[0]["message"]
    assert len(tenant.config_maps()) == 1


@pytest.mark.full
def test_a_thousand_receipts_go_to_an_object_store_and_can_be_read_there(tenant, s3, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    detail, url = tenant.fill(1000, noise=1000), "s3://receipts/one cluster/"
    for arguments, fate, written in (((), "Exported", 2), (PRUNE, "Pruned", 0)):
        began = time.monotonic()
        tenant.export("--key", tenant.key, *arguments, to=url)
        print(f"{fate} 1,000 in {time.monotonic() - began:.1f} s")
        assert [(each["fate"], each["written"]) for each in tenant.runs] == [(fate, written)] * 1000
    assert not tenant.config_maps()

    async def read():
        archive = Archive.at(url)
        runs = await archive.runs(tenant.namespace, prefix="old-99")
        return len(runs), await archive.detail(await archive.receipt(Proof, runs[0], KEY.public_key()))

    assert asyncio.run(read()) == (11, detail)


@pytest.mark.full
def test_an_object_store_replaces_nothing_and_its_refusals_are_explained(s3, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)

    async def twice(url):
        store = Archive.at(url).store
        await store.create("object", b"first")
        await store.create("object", b"second")
        return await store.read("object"), await store.read("absent")

    assert asyncio.run(twice("s3://receipts")) == (b"first", None)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(InputError, match=r"(?s)the store at s3://receipts failed.*403"):
        asyncio.run(twice("s3://receipts"))


@pytest.mark.full
@pytest.mark.own_node
def test_the_charts_cronjob_prunes_into_a_volume_and_may_delete_no_spent_record(tenant, kubectl, quick, request):
    name = kubectl.start(tenant.namespace, **quick)
    kubectl.finish(name, tenant.namespace)
    tenant.fill(2)
    tenant.archive.mkdir()
    tenant.archive.chmod(0o777)
    repository, _, tag = kubectl.operator()["spec"]["containers"][0]["image"].rpartition(":")
    keys = [tenant.key.read_text(), kubectl.cli("receipt", "key").stdout]
    retention = {"enabled": True, "olderThan": "0s", "namespaces": [tenant.namespace], "publicKeys": keys}
    retention |= {"persistentVolumeClaim": tenant.namespace, "schedule": "0 0 29 2 *"}
    values = json.dumps({"image": {"repository": repository, "tag": tag}, "retention": retention})
    only = [f"--show-only=templates/retention{part}.yaml" for part in ("-rbac", "")]
    rendered = kubectl.tool("helm", "template", "proofplane", CHART, "-n", SYSTEM, *only, "-f-", stdin=values)
    size, named = {"storage": "1Gi"}, {"name": tenant.namespace, "namespace": SYSTEM}
    volume = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    more = {
        "PersistentVolume": {"spec": volume | {"capacity": size, "hostPath": {"path": str(tenant.archive)}}},
        "PersistentVolumeClaim": {"spec": volume | {"resources": {"requests": size}, "volumeName": tenant.namespace}},
        "ConfigMap": {"metadata": named | {"labels": {"proofplane.dev/memory": "spent"}}},
    }
    items = [{"apiVersion": "v1", "kind": kind, "metadata": named} | fields for kind, fields in more.items()]
    everything = {"apiVersion": "v1", "kind": "List", "items": [*yaml.safe_load_all(rendered), *items]}
    request.addfinalizer(lambda: kubectl("delete", "--ignore-not-found", "--cascade=foreground", body=everything))
    kubectl("create", body=everything)

    kubectl("create", "job", "-n", SYSTEM, tenant.namespace, "--from=cronjob/proofplane-retention")
    ended = eventually(lambda: kubectl.get("job", tenant.namespace, "-n", SYSTEM)["status"].get("conditions"), 90)
    said = kubectl("logs", "-n", SYSTEM, f"job/{tenant.namespace}")
    assert "3 run(s) in /archive, 3 of them new; 3 pruned; 0 kept" in said
    assert ended[-1]["type"] in ("Complete", "SuccessCriteriaMet")
    assert not tenant.config_maps()
    account = f"--as=system:serviceaccount:{SYSTEM}:proofplane-retention"
    assert "deletes only receipts" in kubectl("delete", "configmap", tenant.namespace, "-n", SYSTEM, account, ok=False)
    assert kubectl("auth", "can-i", "get", "secrets", "-n", SYSTEM, account, ok=False).strip() == "no"
