"""Evaluators and holdouts on the cluster, and a builder's provenance."""

import base64
import hashlib
import json

from support.kube import BUSYBOX, PYTHON
from support.lab import LAB, WORKER, acting_as
from support.tools import SERVE, Tool, candidate, deploy

from proofplane.receipts import envelope

HIDDEN = "hidden-fixture-17"
# Counts the fixtures that hold the candidate's canary share, which stands in for a weakness of that candidate.
EVALUATE = """
until wget -q -O /dev/null "http://$PROOFPLANE_TARGET/"; do sleep 0.1; done
percent=$(sed 's/.*"canaryPercent": \\([0-9]*\\).*/\\1/' "$PROOFPLANE_CANDIDATE")
grep "^crash $percent " "$PROOFPLANE_FIXTURES" && exit 3
wrong=$(grep "^wrong $percent " "$PROOFPLANE_FIXTURES")
printf 'PROOFPLANE_RESULT={"metrics": {"errors": %s, "exposure": %s}, ' "${#wrong}" "$percent"
printf '"witnesses": {"errors": ["%s"]}}' "$wrong"
"""


def plan(percent, **fields):
    return candidate(deploy(canaryPercent=percent, canarySeconds=1), name=f"share-{percent}", **fields)


def test_a_worker_learns_only_pass_or_fail_of_a_holdout_and_only_so_often(lab, kubectl, sites):
    holdout = f"wrong 10 {HIDDEN}\ncrash 20 {HIDDEN}\n"
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "proofplane.dev/holdout", "metadata": {"name": "holdout"}}
    site = sites(secret | {"stringData": {"fixtures": "swapped"}})
    evaluator = {
        "profile": "lab-closed",
        "image": BUSYBOX,
        "command": EVALUATE,
        "serveCommand": SERVE,
        "holdout": {"secret": "holdout", "sha256": hashlib.sha256(holdout.encode()).hexdigest(), "attempts": 3},
    }
    tool = site.tool(
        evaluator=evaluator, constraints=[{"metric": "errors", "max": 0}], objectives=[{"metric": "exposure"}]
    )
    tool.submit("Proposal", WORKER, tool=tool.name, candidates=[plan(10), plan(20), plan(30)])
    assert tool.until(reason="FixturesChanged")["holdoutAttemptsLeft"] == 3
    site("apply", body=secret | {"stringData": {"fixtures": holdout}})
    status = tool.until(phase="AwaitingDecision")
    assert tool.options("fate", "reason") == dict.fromkeys(("share-10", "share-20"), "Failed HoldoutFailed") | {
        "share-30": "Eligible"
    }
    assert (status["verdict"], status["holdoutAttemptsLeft"]) == ("NoRealChoice", 0)
    assert "@sha256:" in status["offer"]["options"][2]["operations"][0]["deploy"]["image"]

    seen = kubectl("get", "earnedtools,proposals,configmaps,events", "-n", LAB, "-o", "yaml")
    assert HIDDEN not in seen + tool.cli("show", tool.name, "--as", WORKER).stdout
    kubectl("get", "holdoutreports", "-n", LAB, f"--as={WORKER}", ok=False)
    site("get", "secret", "holdout", f"--as={WORKER}", ok=False)
    assert tool.cli("show", tool.name, *acting_as("alice")).stdout.count(HIDDEN) == 2

    tool.propose(plan(10, summary="again"), plan(30), plan(5))
    assert list(tool.options("fate", "reason").values()) == [
        "Failed HoldoutFailed",
        "Eligible",
        "Inconclusive HoldoutSpent",
    ]
    assert tool.choose("share-30", budget={"exposure": 25})["reason"] == "OverBudget"
    kubectl("delete", body=tool.body)
    assert Tool(site, tool.body).until(lambda status: "digest" in status)["holdoutAttemptsLeft"] == 0


def test_a_pinned_builders_provenance_links_an_image_to_the_proven_commit(sites, proven):
    demand, keys = proven[PYTHON], [envelope.load_private_key(envelope.new_key()) for _ in range(2)]
    site = sites()
    image = site.tool(evidence=[proven[BUSYBOX]], candidates=[candidate(deploy())]).judged()["offer"]["options"][0][
        "operations"
    ][0]["deploy"]["image"]

    def built(name, key=keys[0], commit=demand["proofRun"]["commit"]):
        source = {"uri": f"git+{demand['proofRun']['repository']}@refs/heads/fix", "digest": {"gitCommit": commit}}
        statement = {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": "web", "digest": {"sha256": image.rpartition(":")[2]}}],
            "predicateType": "https://slsa.dev/provenance/v1",
            "predicate": {
                "buildDefinition": {"resolvedDependencies": [source]},
                "runDetails": {"builder": {"id": "ci"}},
            },
        }
        return candidate(deploy(image, provenance=envelope.sign(json.dumps(statement).encode(), key)), name=name)

    tool = site.tool(evidence=[demand], builder={"id": "ci", "publicKey": envelope.public_pem(keys[0])})
    tool.propose(
        candidate(deploy(image), name="bare"),
        built("own-key", keys[1]),
        built("other", commit="a" * 40),
        built("release"),
    )
    assert list(tool.options("fate", "reason").values()) == [*["Refused ImageNotLinked"] * 3, "Eligible"]
    assert (tool.mint().call(), tool.ended(), site.image) == ("Used", "Consumed Applied Applied", image)


def test_a_forged_receipt_earns_nothing(kubectl, holding, sites, proven):
    forger = holding("admin", LAB)
    spec = {key: value for key, value in proven[BUSYBOX]["proofRun"].items() if key != "commit"} | {"head": "fix"}
    status = kubectl.finish(run := holding("worker", LAB).start(LAB, **spec), LAB)
    tool = sites().tool(evidence=[proven[BUSYBOX] | {"name": run}], candidates=[candidate(deploy())]).mint()
    stored = forger.get("configmap", status["receipt"]["name"], "-n", LAB)
    payload = base64.b64decode(json.loads(stored["data"]["bundle.json"])["dsseEnvelope"]["payload"])
    forged = envelope.sign(payload, envelope.load_private_key(envelope.new_key()))
    forger("delete", body=stored)
    forger(
        "create",
        body=stored
        | {"metadata": {"name": stored["metadata"]["name"], "namespace": LAB}, "data": {"bundle.json": forged}},
    )
    assert (tool.ended(), tool.call()) == ("Revoked Unused EvidenceStale", "EvidenceStale")
    again = tool.site.tool(evidence=[proven[BUSYBOX] | {"name": run}], candidates=[candidate(deploy())])
    assert again.options("fate", "reason") == {"release": "Refused BadReceipt"}
