"""Gates in the spec, and a product oracle in a pod of its own."""

import json

import pytest
from support.kube import BUSYBOX, PYTHON, SANDBOXES, eventually, resource
from support.repos import BUG, FIX

PASS, FAIL = (f"""echo 'COUNTERPROOF_RESULT={{"verdict":"{verdict}"}}'""" for verdict in ("pass", "fail"))
GET = "timeout 2 wget -qO- http://$PROOFPLANE_TARGET/state"
SERVICE = {"serveCommand": "httpd -p 9000; httpd -f -p $PORT", "precondition": GET}


def ready(status):
    return next(each for each in status["conditions"] if each["type"] == "Ready")


def test_the_default_gate_stays_shut_for_a_witness_under_a_changed_judge(kubectl, serve):
    url = serve(BUG, FIX | {"conftest.py": "collect_ignore = ['tests/test_other.py']\n"})
    spec = {"repository": url, "head": "fix", "image": PYTHON, "runs": 1}
    done = kubectl.cli("run", "-f", "-", "-o", "json", input=json.dumps(resource("ProofRun", spec)), expect=1)
    status = json.loads(done.stdout)["status"]
    assert (status["verdict"], status["phase"], status["integrity"]["status"]) == (
        "Witnessed",
        "Failed",
        "ReviewRequired",
    )
    assert (ready(status)["status"], ready(status)["reason"]) == ("False", "GateFailed")
    assert status["integrity"]["findings"][0]["file"] == "conftest.py"
    assert ready(kubectl.prove(**spec, gate="Witness"))["status"] == "True"


def test_an_oracle_reads_heads_files_in_a_pod_of_its_own(kubectl, quick):
    command = f'python3 -V && [ ! -e /tmp/mark ] && grep -q fixed "$PROOFPLANE_CANDIDATE/state" && {PASS}'
    status = kubectl.prove(**quick, setupCommand="touch /tmp/mark", oracle={"image": PYTHON, "command": command})
    assert (status["oracle"]["status"], status["scope"], status["gate"]["status"]) == (
        "Aligned",
        "ProductOracle",
        "Passed",
    )
    images = {box["role"]: box["image"] for box in status["attempts"][0]["sandboxes"] if box["imageId"]}
    assert images == {"head": BUSYBOX, "base": BUSYBOX, "oracle": PYTHON}


def test_the_route_from_oracle_to_service_is_one_way_and_one_port(kubectl, quick):
    wait = "httpd -p 8080; until [ -e /tmp/go ]; do sleep 0.2; done"
    name = kubectl.start(**quick, oracle=SERVICE | {"command": f"{wait}; {GET} | grep -q fixed && {PASS}"})
    boxes = kubectl.until(name, lambda status: status["phase"] == "Running")["attempts"][0]["sandboxes"]

    def pod(role):
        job = next(box["job"] for box in boxes if box["role"] == role)
        found = kubectl.get("pods", "-n", SANDBOXES, "-l", f"job-name={job}")["items"]
        return found and found[0]["status"]["phase"] == "Running" and found[0]

    pods = {role: eventually(lambda role=role: pod(role)) for role in ("oracle", "service", "base")}

    def inside(role, *command, ok=True):
        return kubectl("exec", "-n", SANDBOXES, pods[role]["metadata"]["name"], "--", *command, ok=ok)

    eventually(lambda: ":8080" in inside("oracle", "netstat", "-tln"))
    assert ":9000" in inside("service", "netstat", "-tln")
    for source, target, port, reaches in [
        ("oracle", "service", 8080, True),
        ("oracle", "service", 9000, False),
        ("service", "oracle", 8080, False),
        ("base", "service", 8080, False),
    ]:
        inside(source, "nc", "-w", "1", pods[target]["status"]["podIP"], str(port), "-e", "true", ok=reaches)
    inside("oracle", "touch", "/tmp/go")
    assert kubectl.finish(name)["oracle"]["status"] == "Aligned"
    eventually(lambda: not kubectl.owned("networkpolicies", name), 30)


def test_a_contradiction_outranks_a_green_judge_whatever_the_gate(kubectl, quick):
    status = kubectl.prove(**quick, gate="Advisory", oracle=SERVICE | {"command": f"{GET} | grep -q other || {FAIL}"})
    assert (status["verdict"], status["reason"], status["phase"]) == ("NotWitnessed", "OracleContradicted", "Failed")
    assert (status["counts"]["witnessed"], ready(status)["status"]) == (1, "False")


@pytest.mark.parametrize(
    ("oracle", "expected"),
    [
        (SERVICE | {"serveCommand": "sleep 60", "preconditionSeconds": 2}, "PreconditionMissing"),
        (SERVICE | {"serveCommand": "httpd -p $PORT; sleep 4", "command": f"sleep 3; {FAIL}"}, "Unverified"),
        ({"image": "localhost/proofplane/pause:dev"}, "Unverified"),
        ({"command": f"sleep 60; {FAIL}", "timeoutSeconds": 1}, "Unverified"),
    ],
    ids=["service never listens", "service dies", "oracle cannot start", "oracle hangs"],
)
def test_an_oracle_without_a_result_contradicts_nothing_and_opens_nothing(kubectl, quick, oracle, expected):
    status = kubectl.prove(**quick, oracle={"command": FAIL} | oracle)
    assert (status["oracle"]["status"], status["verdict"], status["scope"]) == (expected, "Witnessed", "SubmittedJudge")
    assert (status["gate"]["status"], status["phase"]) == ("Failed", "Failed")


def test_the_oracles_image_must_be_allowed_too(kubectl, quick, profile):
    status = kubectl.prove(**quick, profile=profile(allowedImages=[BUSYBOX]), oracle={"image": PYTHON, "command": PASS})
    assert status["reason"] == "ImageNotAllowed"
