"""Mode Execute on real workloads: the one change, each refusal on the way to it, and what is undone."""

import json

import pytest
from support.chart import upgraded
from support.kube import BUSYBOX, PYTHON, SANDBOXES, SYSTEM, eventually, resource
from support.lab import LAB, WORKER, acting_as, custom, step
from support.tools import SERVE, Tool, candidate, deploy, deployment

from proofplane.rules.replay import design

FAIL = """echo 'PROOFPLANE_RESULT={"verdict": "fail", "message": "too many errors"}'"""
PASS = """echo 'PROOFPLANE_RESULT={"verdict": "pass"}'"""


@pytest.fixture
def gate(proven):
    return {"evidence": [proven[BUSYBOX]], "candidates": [candidate(deploy())]}


def test_a_proven_image_is_deployed_once_and_nothing_else_opens_the_gate(lab, kubectl, sites, proven, tmp_path):
    site = sites()
    evidence = proven[BUSYBOX] | {"name": "$(evidence.run)"}
    tool = site.tool(evidence=[evidence], approvers={"users": ["alice", "bob"]})
    waiting = lab.run(
        step(
            "deployed",
            verifiers=[
                {"receipt": {"name": tool.name, "earnedTool": {"deployment": "web", "namespace": site.namespace}}}
            ],
            awaitClaim=False,
            settleSeconds=120,
        )
    )
    good = {"run": proven[BUSYBOX]["name"]}
    status = tool.propose(
        candidate(deploy(), name="no-evidence"),
        candidate(deploy(), name="other-run", evidence={"run": proven[PYTHON]["name"]}),
        candidate(deploy("localhost/proofplane/postgres:dev"), name="other-image", evidence=good),
        candidate(deploy(f"localhost/proofplane/busybox@sha256:{'0' * 64}"), name="other-digest", evidence=good),
        candidate(deploy(rollbackImage=BUSYBOX, canaryPercent=10), name="own-rollback", evidence=good),
        candidate({"pause": {"ttlSeconds": 5}}, name="undeclared", evidence=good),
        user="bob",
    )
    assert (status["phase"], status["verdict"]) == ("Evaluating", "NotEarned")
    assert tool.options("reason") == {
        "no-evidence": "EvidenceMissing",
        "other-run": "NotAccepted",
        "other-image": "ImageNotLinked",
        "other-digest": "ImageNotLinked",
        "own-rollback": "NotApplicable",
        "undeclared": "OutOfBounds",
    }
    assert tool.choose("other-image")["reason"] == "NotEligible"
    earlier = tool.propose(candidate(deploy(canaryPercent=10), evidence=good))["offer"]["digest"]
    status = tool.propose(candidate(deploy(), evidence=good), candidate(deploy(), name="twin", evidence=good))
    assert (status["verdict"], tool.options("fate")) == ("NoRealChoice", {"release": "Eligible", "twin": "Duplicate"})

    assert tool.call() == "NotMinted"
    assert tool.choose(digest=earlier)["reason"] == "NoSuchRequest"
    assert [tool.choose(user=user)["reason"] for user in ("bob", "carol")] == ["SelfApproval", "NotAllowed"]
    subject = {"kind": "EarnedTool", "name": tool.name, "uid": tool.uid}
    forged = resource(
        "Approval", {"subject": subject, "digest": earlier, "decision": "Approve", "user": "alice"}, namespace=LAB
    )
    assert "your own name" in kubectl("create", *acting_as("carol"), body=forged, ok=False)
    minted = (
        "patch",
        "earnedtool",
        tool.name,
        "-n",
        LAB,
        "--subresource=status",
        "--type=merge",
        "-p",
        '{"status": {"phase": "Minted"}}',
    )
    assert "only the operator" in kubectl(*minted, ok=False)
    live = kubectl.get("earnedtool", tool.name, "-n", LAB)
    live["status"]["phase"] = "Minted"
    kubectl("replace", "--subresource=status", f"--as=system:serviceaccount:{SYSTEM}:proofplane", body=live)
    assert tool.call() == "NotMinted"
    assert not site("get", "secrets", "-o", "name")

    tool.mint()
    assert tool.token in site(
        "get", "secret", tool.secret, f"--as={WORKER}", "-o", "go-template={{.data.token | base64decode}}"
    )
    site("get", "secret", tool.secret, *acting_as("bob"), ok=False)
    assert [tool.call(token="forged"), tool.call("bob"), tool.call(mode="Redeem")] == [
        "BadToken",
        "NotAllowed",
        "OtherMode",
    ]
    assert tool.propose(candidate(deploy(), evidence=good))["reason"] == "Decided"
    kubectl(
        "create",
        "--dry-run=server",
        f"--as={WORKER}",
        body=resource("ToolCall", tool.call_spec("dry") | {"user": WORKER}, "dry", LAB),
    )
    site("scale", "deployment/web", "--replicas=2")
    site.answers("python")
    assert (tool.status["phase"], waiting.states()) == ("Minted", {"deployed": "Verifying"})

    assert [tool.call(), tool.call()] == ["Used", "AlreadyUsed"]
    assert (tool.ended(), tool.secret_is_gone()) == ("Consumed Applied Applied", True)
    site.answers("busybox")
    assert site.image == tool.binding["operations"][0]["deploy"]["image"] != BUSYBOX
    assert waiting.finish()["verdict"] == "Verified"
    events = kubectl("get", "events", "-n", LAB, f"--field-selector=involvedObject.uid={tool.uid}", "-o", "yaml")
    assert "reason: Replayed" in events
    assert 'proofplane_capability_replays_total{mode="Execute"} 0' not in kubectl.metrics()
    bundle = kubectl.cli("receipt", "get", f"earnedtool/{tool.name}", "-n", LAB).stdout
    (tmp_path / "receipt.json").write_text(bundle)
    (tmp_path / "key.pem").write_text(kubectl.cli("receipt", "key").stdout)
    signed = kubectl.cli(
        "receipt",
        "verify",
        tmp_path / "receipt.json",
        "--key",
        tmp_path / "key.pem",
        "--verdict",
        "Applied",
        "-o",
        "json",
    ).stdout
    assert json.loads(signed)["predicate"]["binding"] == tool.binding
    everything = kubectl("get", "earnedtools,toolcalls,configmaps", "-A", "-o", "yaml") + kubectl(
        "logs", "-n", SYSTEM, "deploy/proofplane"
    )
    assert tool.token not in events + signed + everything

    assert "never re-arms" in kubectl(*minted, ok=False)
    site("set", "image", "deployment/web", f"app={PYTHON}")
    kubectl("delete", body=tool.body)
    again = Tool(site, tool.body)
    again.token = tool.token
    assert (again.ended(), again.call(), site.image) == ("Consumed Applied AlreadySpent", "AlreadyUsed", PYTHON)


def test_what_ends_a_capability_unused_removes_its_secret_and_leaves_a_receipt(kubectl, sites, gate, branch):
    run = kubectl.start(LAB, **branch.spec)
    site = sites()
    changes = {"stale": {"evidence": [{"name": run, "proofRun": branch.demand}]}, "expired": {"expiresAfterSeconds": 3}}
    names = ("revoked", "rejected", "deleted", "stale", "forged", "drifted", "expired")
    tools = {name: site.tool(**gate | changes.get(name, {})) for name in names}
    for each in tools.values():
        each.mint()
    kubectl("patch", "earnedtool", tools["revoked"].name, "-n", LAB, "--type=merge", "-p", '{"spec": {"revoke": true}}')
    assert tools["revoked"].call() == "Revoked"
    assert tools["rejected"].choose(user="bob", decision="Reject")["reason"] == "Rejected"
    kubectl("delete", body=tools["deleted"].body)
    assert tools["deleted"].call() == "Deleted"
    branch.push()
    assert tools["stale"].call() == "EvidenceStale"
    assert (tools["expired"].ended(), tools["expired"].call()) == ("Expired Unused Expired", "Expired")

    tools["forged"].token = tools["drifted"].token
    assert tools["forged"].call() == "BadToken"
    site("set", "env", "deployment/web", "WORD=other")
    assert tools["drifted"].call() == "TargetDrifted"
    ended = {name: tools[name].ended() for name in ("revoked", "rejected", "stale", "forged", "drifted")}
    reasons = ("Revoked", "Rejected", "EvidenceStale", "TargetDrifted", "TargetDrifted")
    assert list(ended.values()) == [f"Revoked Unused {reason}" for reason in reasons]
    assert (site("get", "secrets,roles", "-o", "name"), site.image) == ("", PYTHON)
    assert kubectl.get("configmaps", "-n", LAB, "-l", f"proofplane.dev/earnedtool={tools['deleted'].name}")["items"]


def test_a_tool_is_held_up_by_a_target_that_is_not_granted_and_by_its_own_creator(kubectl, sites, gate):
    site = sites(deployment("other"))
    ungranted = [
        site.tool({"deployment": "other"}, **gate),
        site.tool({"namespace": SYSTEM, "deployment": "proofplane"}, **gate),
    ]
    foreign = site.body(**gate)
    foreign["metadata"]["namespace"] = "default"
    kubectl("create", body=foreign)
    for each in ungranted:
        assert "offer" not in each.until(reason="TargetNotGranted")
    eventually(
        lambda: kubectl.get("earnedtool", foreign["metadata"]["name"])["status"].get("reason") == "TargetNotGranted"
    )
    kubectl("delete", body=foreign)
    assert "forbidden" in kubectl("create", f"--as={WORKER}", body=site.body(**gate), ok=False)
    assert "nothing would have to be earned" in kubectl("create", body=site.body(), ok=False)
    assert "Extra inputs" in kubectl("create", body=site.body(**gate, aprovers={}), ok=False)

    own = site.tool(**gate, approvers={"quorum": 2})
    subject = {"kind": "EarnedTool", "name": own.name, "uid": own.uid}
    spec = {
        "subject": subject,
        "digest": own.judged()["offer"]["digest"],
        "decision": "Approve",
        "choice": {"candidate": "release"},
    }
    kubectl("create", body=(mine := resource("Approval", spec | {"user": "proofplane-dev-admin"}, namespace=LAB)))
    assert own.answer(mine)["reason"] == "SelfApproval"
    assert "whoever created" in kubectl(
        "annotate", "earnedtool", own.name, "-n", LAB, "--overwrite", "proofplane.dev/created-by=x", ok=False
    )
    assert [own.choose(user="bob")["reason"] for _ in range(2)] == ["Approved", "Repeated"]
    assert own.call() == "NotMinted"
    own.mint()
    site("annotate", "serviceaccount", "proofplane-executor", "--overwrite", "proofplane.dev/namespaces=other")
    assert (own.call(), own.ended()) == ("TargetNotGranted", "Revoked Unused TargetNotGranted")


def test_a_canary_or_a_post_state_that_fails_is_undone(sites, proven):
    crashing = sites(web=deployment("web", command=f"command -v python3 || exit 1\n{SERVE}"))
    failing, doubted, sound = sites(), sites(), sites()
    canary = {"evidence": [proven[BUSYBOX]], "candidates": [candidate(deploy(canaryPercent=50, canarySeconds=3))]}
    tools = [
        crashing.tool(**canary),
        failing.tool(
            evidence=[proven[BUSYBOX]], candidates=[candidate(deploy())], verifiers=[custom(FAIL)], settleSeconds=0
        ),
        doubted.tool(**canary, canaryVerifiers=[custom(FAIL)], settleSeconds=0),
        sound.tool(**canary, canaryVerifiers=[custom(PASS)]),
    ]
    assert [each.mint().call() for each in tools] == ["Used"] * 4
    sound.answers("busybox")
    assert [each.ended() for each in tools] == [
        "Consumed RolledBack CanaryFailed",
        "Consumed RolledBack PostStateFailed",
        "Consumed RolledBack CanaryFailed",
        "Consumed Applied Applied",
    ]
    assert ("too many errors" in tools[2].status["message"], doubted.get()["metadata"]["generation"]) == (True, 1)
    assert (crashing.get()["metadata"]["generation"], failing.image, tools[0].call()) == (1, PYTHON, "AlreadyUsed")
    for site in (crashing, failing, doubted, sound):
        assert site("get", "deployments", "-o", "name") == "deployment.apps/web\n"
    failing.answers("python")


def test_a_route_an_adapter_and_a_pause_take_effect_and_are_undone_at_their_ttl(kubectl, sites, proven):
    routed, adapted = sites(deployment("spare", BUSYBOX, WORD="-spare")), sites()
    backends = {"service": "web", "backends": [{"name": "spare", "selector": {"app": "spare"}}], "pausable": True}
    sidecar = {
        "name": "bridge",
        "image": BUSYBOX,
        "command": ["sh", "-c", SERVE],
        "env": {"PORT": "8081", "WORD": "-bridge"},
    }
    detour = candidate({"route": {"to": "spare", "ttlSeconds": 5}}, {"pause": {"ttlSeconds": 5}})
    tools = [
        routed.tool(backends, evidence=[proven[BUSYBOX]], candidates=[detour]),
        adapted.tool(
            {"adapters": [sidecar]},
            evidence=[proven[BUSYBOX]],
            candidates=[candidate({"adapter": {"name": "bridge", "ttlSeconds": 9}})],
        ),
    ]
    adapted("expose", "deployment/web", "--name=bridge", "--port=80", "--target-port=8081")
    for each in tools:
        each.mint()
    routed.answers("python")
    assert [each.call() for each in tools] == ["Used"] * 2
    routed.answers("busybox-spare")
    assert routed.get()["spec"]["paused"]
    kubectl("delete", body=tools[0].body)
    adapted.answers("busybox-bridge", "services/bridge:80")
    routed.answers("python")
    tools[1].until(lambda status: [each["state"] for each in status.get("temporary", [])] == ["Undone"])
    assert "paused" not in routed.get()["spec"]
    assert len(adapted.get()["spec"]["template"]["spec"]["containers"]) == 1
    eventually(lambda: kubectl.get("configmaps", "-n", LAB, "-l", f"proofplane.dev/cleanup={tools[0].name}")["items"])


def test_a_deleted_tool_holds_its_name_until_its_change_is_undone_and_says_so(kubectl, sites, proven):
    site, evidence, pause = sites(), [proven[BUSYBOX]], candidate({"pause": {"ttlSeconds": 3}})
    earlier = site.tool({"pausable": True}, evidence=evidence, candidates=[pause]).mint()
    assert (earlier.call(), earlier.ended()) == ("Used", "Consumed Applied Applied")
    site("delete", "rolebinding", "proofplane-executor")
    kubectl("delete", body=earlier.body)
    later = Tool(site, site.body(evidence=evidence) | {"metadata": earlier.body["metadata"]})
    assert "is undone, at" in later.until(verdict="NotEarned", reason="EarlierTool")["message"]
    assert later.propose(candidate(deploy()))["reason"] == "EarlierTool"
    site("apply", body=site.binding("proofplane-executor", {"kind": "ServiceAccount", "name": "proofplane-executor"}))
    later.until(reason="AwaitingProposal")
    assert "paused" not in site.get()["spec"]


@pytest.mark.full
def test_a_new_epoch_revokes_what_was_minted(kubectl, sites, gate):
    tool = sites().tool(**gate).mint()
    with upgraded(kubectl, "capabilities.epoch=2"):
        assert (tool.ended(), tool.secret_is_gone()) == ("Revoked Unused EpochChanged", True)
    assert tool.call() == "EpochChanged"


def test_a_selected_hypothesis_earns_exactly_its_intervention(kubectl, sites):
    passes = 'echo "PROOFPLANE_RESULT={\\"verdict\\": \\"$([ "$WORD" = -mended ] && echo pass || echo fail)\\"}"'
    spec = {
        "environment": {"profile": "lab-closed", "image": BUSYBOX},
        "oracle": {"command": passes},
        "cases": [{"name": "answers"}],
        "hypotheses": [{"name": name, "intervention": {"env": {"WORD": f"-{name}"}}} for name in ("mended", "other")],
        "repeats": 1,
    }
    kubectl("create", body=(replay := resource("CausalReplay", spec, namespace=LAB)))
    site, demand = sites(), {"design": design.digest(design.runnable(spec)), "selected": "mended"}
    tool = site.tool(evidence=[{"name": replay["metadata"]["name"], "causalReplay": demand}])
    tool.propose(
        candidate({"configure": {"env": {"WORD": "-other"}}}, name="rival"),
        candidate({"configure": {"env": {"WORD": "-mended", "MORE": "1"}}}, name="more"),
        candidate({"configure": {"env": {"WORD": "-mended"}}}, deploy(), name="and-deploy"),
        candidate({"configure": {"env": {"WORD": "-mended"}}}),
    )
    assert list(tool.options("fate", "reason").values()) == [*["Refused NotSelected"] * 3, "Eligible"]
    assert (tool.mint().call(), tool.ended()) == ("Used", "Consumed Applied Applied")
    site.answers("python-mended")
    assert not kubectl.get("jobs", "-n", SANDBOXES, "-l", f"proofplane.dev/owner={tool.uid}")["items"]
