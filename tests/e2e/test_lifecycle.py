"""Evidence that goes stale, is superseded or is contradicted, and the Runbooks that rely on it."""

import json
import secrets

import pytest
from support.kube import BUSYBOX, eventually, resource
from support.lab import LAB, action, step
from support.replays import TOUCH, design
from support.repos import git

ORACLE = """[ "$(cat "$PROOFPLANE_CANDIDATE/state")" = %s ] && verdict=pass || verdict=fail
echo "COUNTERPROOF_RESULT={\\"verdict\\": \\"$verdict\\"}"
"""


def prove(kubectl, namespace=LAB, **spec):
    name = kubectl.start(namespace, **spec)
    kubectl.finish(name, namespace)
    return name


def until(kubectl, name, namespace=LAB, **wanted):
    return kubectl.until(name, lambda status: wanted.items() <= status["lifecycle"].items(), namespace)


def test_a_push_makes_a_run_stale_and_stops_its_runbook_until_a_new_run_repairs_it(lab, kubectl, branch, tmp_path):
    first, untracked = (kubectl.start(LAB, **spec) for spec in (branch.spec, branch.demand))
    assert kubectl.finish(first, LAB)["lifecycle"] == {"state": "Current", "ref": "Fresh", "watched": True}
    kubectl.finish(untracked, LAB)
    deploy = action("deploy", after='wget -q -O /dev/null --post-data="$COMMIT" "$STORE/$ID/commit"')
    deploy["env"] |= {"COMMIT": "$(steps.proven.commit)", "STORE": f"http://store.{LAB}.svc"}
    run = lab.run(branch.gate(), step("announce"), step("deploy", action=deploy))
    run.until_step("proven", "Waiting")
    assert "it does not track fix" in run.claim("proven", evidence={"run": untracked})["message"]
    assert run.claim("proven", evidence={"run": first})["phase"] == "Passed"

    head = branch.push()
    status = until(kubectl, first, state="Stale", ref="Drifted", watched=False)
    assert (status["verdict"], status["phase"]) == ("Witnessed", "Succeeded")
    assert (status["conditions"][0]["status"], status["conditions"][0]["reason"]) == ("False", "Stale")
    assert " Stale " in kubectl("get", "proofrun", first, "-n", LAB)
    assert kubectl.status(untracked, LAB)["lifecycle"] == {"state": "Current", "watched": False}
    run.until_step("proven", "Blocked", reason="Stale")
    run.do("announce")
    assert run.claim("announce")["reason"] == "SkipsAhead"

    stored = kubectl.get("configmap", status["lifecycle"]["receipt"]["name"], "-n", LAB)
    (tmp_path / "change.json").write_text(stored["data"]["bundle.json"])
    (tmp_path / "key.pem").write_text(kubectl.cli("receipt", "key").stdout)
    verified = kubectl.cli("receipt", "verify", tmp_path / "change.json", "--key", tmp_path / "key.pem", "-o", "json")
    assert json.loads(verified.stdout)["predicate"]["inputs"]["live"] == {"fix": head}

    fetched = kubectl.cli("receipt", "get", f"proofrun/{first}", "--lifecycle", "-n", LAB).stdout
    assert json.loads(fetched) == json.loads(stored["data"]["bundle.json"])

    kubectl("delete", body=stored)
    branch.git("reset", "--hard", "HEAD~")
    assert run.claim("proven", evidence={"run": first})["reason"] == "Stale"

    head = branch.push()
    assert run.claim("proven", evidence={"run": prove(kubectl, **branch.spec)})["phase"] == "Passed"
    assert run.claim("announce")["phase"] == "Passed"
    assert (run.finish()["verdict"], lab.posted(f"{run.id}/commit")) == ("Verified", [head])
    assert [each["outcome"] for each in run.record("Rechecked")] == ["Failed", "Passed"]


def test_an_unresolved_ref_is_not_stale_but_holds_back_an_action_and_the_end(lab, kubectl, branch):
    proof = prove(kubectl, **branch.spec)
    acting = lab.run(branch.gate(), step("last"), step("deploy", action=action("deploy"), timeoutSeconds=30))
    ending = lab.run(branch.gate(), step("last"))
    for run in (acting, ending):
        run.until_step("proven", "Waiting")
        assert run.claim("proven", evidence={"run": proof})["phase"] == "Passed"
    branch.git("branch", "--move", "fix", "gone")
    for run in (acting, ending):
        run.do("last")
        assert run.claim("last")["phase"] == "Passed"
    acting.until_step("deploy", "Blocked", reason="Unresolved")
    ending.until(lambda status: status["reason"] == "Rechecking" and "Unresolved" in status["message"])
    assert (until(kubectl, proof, ref="Unresolved")["lifecycle"]["state"], acting.starts("deploy")) == ("Current", 0)
    branch.git("branch", "--move", "gone", "fix")
    assert [run.finish()["verdict"] for run in (acting, ending)] == ["Verified"] * 2
    until(kubectl, proof, ref="Fresh", state="Current")


def test_a_tracked_replay_is_stale_as_it_ends_if_its_ref_moved_meanwhile_and_a_gate_follows_the_ref(
    lab, kubectl, branch
):
    tracked = {"repository": branch.demand["repository"], "ref": "fix", "track": True}
    environment = tracked | {"profile": "lab-closed", "image": BUSYBOX}
    spec = design(TOUCH | {"undo": "sleep 2; rm flag"}, environment=environment, repeats=1)
    digest = kubectl.cli("replay", "lint", "-", input=json.dumps(resource("CausalReplay", spec))).stdout.split()[-1]
    demand = {"receipt": {"name": "$(evidence.run)", "causalReplay": {"design": digest}}}
    run = lab.run(step("shown", evidence=[{"name": "run"}], verifiers=[demand]), step("last"))

    def start():
        kubectl("create", body=(body := resource("CausalReplay", spec, namespace=LAB)))
        return body["metadata"]["name"]

    def shown(name, field):
        return eventually(lambda: kubectl.get("replay", name, "-n", LAB)["status"].get(field))

    overtaken = start()
    shown(overtaken, "source")
    branch.push()
    current = start()
    assert [shown(each, "lifecycle")["ref"] for each in (overtaken, current)] == ["Drifted", "Fresh"]
    assert [run.claim("shown", evidence={"run": each})["reason"] for each in (overtaken, current)] == [
        "Stale",
        "Verified",
    ]
    branch.push()
    run.until_step("shown", "Blocked", reason="Stale")


def test_a_moved_base_counts_only_where_it_is_tracked(lab, kubectl, branch):
    head, both = (kubectl.start(LAB, **branch.demand, track=track) for track in ("Head", "HeadAndBase"))
    assert [kubectl.finish(each, LAB)["lifecycle"]["ref"] for each in (head, both)] == ["Fresh"] * 2
    git(branch.repo, "switch", "main")
    branch.push()
    assert until(kubectl, both, state="Stale")["lifecycle"]["message"].startswith("main has moved")
    assert kubectl.status(head, LAB)["lifecycle"]["state"] == "Current"


def test_results_on_one_claim_supersede_and_conflict_within_their_namespace_only(lab, kubectl, holding, worker, branch):
    own = holding("worker", LAB)
    claim = {"name": f"claim-{secrets.token_hex(4)}", "witnesses": ["*"], "scope": "Behavior"}
    spec = branch.demand | {"claims": [claim, {"name": "adjacent"}], "oracle": {"command": ORACLE % "fixed"}}
    contradicting = spec | {"oracle": {"command": ORACLE % "other"}}

    def overall(name, namespace=LAB):
        return [each["overall"] for each in kubectl.finish(name, namespace)["claims"]]

    def accepted(name):
        demand = branch.demand | {"oracle": spec["oracle"], "commit": git(branch.repo, "rev-parse", "fix")}
        del demand["head"]
        run = lab.run(step("proven", verifiers=[{"receipt": {"name": name, "proofRun": demand}}]))
        run.until_step("proven", "Waiting")
        return run.claim("proven")["reason"]

    old = own.start(LAB, **spec)
    assert overall(old) == ["Proven", "Unproven"]
    weak = own.start(LAB, **spec | {"claims": [claim | {"requires": "Safety"}]})
    foreign = worker.start("default", **contradicting | {"profile": "default"})
    assert (overall(weak), overall(foreign, "default")) == (
        ["WitnessedScopeInsufficient"],
        ["Contradicted", "Unproven"],
    )
    assert accepted(old) == "Verified"

    new = prove(own, **spec)
    assert new in until(kubectl, old, state="Superseded")["lifecycle"]["message"]
    assert (accepted(old), accepted(new)) == ("Superseded", "Verified")

    against = own.start(LAB, **contradicting)
    assert kubectl.finish(against, LAB)["lifecycle"]["state"] == "Conflicting"
    holding("author", LAB)("delete", "proofrun", against, "-n", LAB)
    holding("admin", LAB)("delete", "configmaps", "-n", LAB, "-l", f"proofplane.dev/proofrun={against}")
    assert accepted(new) == "Conflicting"
    eventually(lambda: kubectl.status(new, LAB)["lifecycle"]["state"] == "Conflicting")
    assert [kubectl.status(each, LAB)["lifecycle"]["state"] for each in (old, weak)] == ["Superseded", "Current"]
    assert kubectl.status(foreign)["lifecycle"]["state"] == "Current"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"claims": [{"name": "a", "assertedOracle": {"state": "Aligned", "probe": "asked"}}]}, "a sourceUrl"),
        ({"claims": [{"name": "a"}, {"name": "a"}]}, "Duplicate"),
        ({"track": "Head", "head": "a" * 40}, "not a commit id"),
    ],
)
def test_the_api_server_refuses(kubectl, quick, change, said):
    assert said in kubectl("create", body=resource("ProofRun", quick | change), ok=False)
