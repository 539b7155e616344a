"""Verifiers on the cluster: what never advances a step, what each can reach, and the kinds that need an API server."""

import pytest
from support.kube import BUSYBOX, SANDBOXES, eventually, resource
from support.lab import LAB, URL, custom, step

PASS = """echo 'PROOFPLANE_RESULT={"verdict": "pass"}'"""


def checks(lab, verifiers, **fields):
    """Each verifier as a step of its own, all at once. Their first results, by name."""
    steps = [step(name, needs=[], awaitClaim=False, verifiers=[each], **fields) for name, each in verifiers.items()]
    run = lab.run(*steps, step("after", needs=list(verifiers)))

    def first():
        entries = {each["step"]: each for each in reversed(run.record("Checked"))}
        return entries.keys() == verifiers.keys() and entries

    run.until(lambda status: "record" in status)
    found = eventually(first, pause=0.5)
    assert run.states()["after"] == (
        "Waiting" if all(each["outcome"] == "Passed" for each in found.values()) else "Pending"
    )
    run.cancel()
    return {name: (each["outcome"], each["reason"]) for name, each in found.items()}


def test_a_verifier_that_gives_no_complete_result_never_advances_its_step(lab):
    verifiers = {
        "unpullable": custom(PASS, image="localhost/absent:1"),
        "crashes": custom("kill -SEGV $$"),
        "crashes-after": custom(f"{PASS}; exit 1"),
        "silent": custom("true"),
        "garbled": custom("""echo 'PROOFPLANE_RESULT={"verdict": "pa'"""),
        "hangs": custom(f"{PASS}; sleep 60") | {"timeoutSeconds": 1},
    }
    reasons = ("ImageUnavailable", "Crashed", "Crashed", "NoResult", "BadResult", "TimedOut")
    expected = {name: ("Inconclusive", reason) for name, reason in zip(verifiers, reasons, strict=True)}
    assert checks(lab, verifiers, onFail="Rollback") == expected


def test_a_verifier_that_is_deleted_never_advances_its_step(lab):
    slow = custom(
        f'wget -q -O /dev/null --post-data=x "{URL}/$ID/checking"; {PASS}; sleep 25', env={"ID": "$(params.id)"}
    )
    run = lab.run(step("a", awaitClaim=False, verifiers=[slow]), step("b", awaitClaim=False))
    eventually(lambda: run.starts("checking"))
    lab.kubectl(
        "delete", "pods", "-n", SANDBOXES, "-l", f"proofplane.dev/owner={run.get()['metadata']['uid']}", "--wait=false"
    )
    run.until(lambda status: status["steps"][0].get("reason") == "PodDeleted")
    run.cancel()
    assert {each["outcome"] for each in run.record("Checked")} == {"Inconclusive"}


def test_a_waiting_verifier_that_is_deleted_is_replaced(lab):
    run = lab.run(step("a"))
    (job,) = eventually(run.jobs)
    lab.kubectl("delete", "job", "-n", SANDBOXES, job["metadata"]["name"], "--cascade=foreground")
    run.do("a")
    assert run.claim("a")["phase"] == "Passed"


def test_a_verifier_has_only_what_its_profile_grants(lab):
    closed = {"profile": "lab-closed", "timeoutSeconds": 2}
    address = lab.kubectl.get("service", "store", "-n", LAB)["spec"]["clusterIP"]
    store = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "store"}
    bare = '[ -z "$DATABASE_URL" ] && [ ! -e /var/run/secrets/kubernetes.io ]'
    found = checks(
        lab,
        {
            "route": {"profile": "lab", "http": {"url": f"http://{address}/"}},
            "no-route": closed | {"http": {"url": f"http://{address}/"}},
            "no-account": closed | {"kubernetes": store},
            "no-right": {
                "profile": "lab",
                "kubernetes": store | {"namespace": "proofplane-system", "name": "proofplane"},
            },
            "no-secret": closed | {"sql": {"query": "SELECT true"}},
            "nothing-inside": custom(f"{bare} && {PASS}", image=BUSYBOX) | closed,
        },
    )
    assert {name for name, (outcome, _) in found.items() if outcome != "Inconclusive"} == {"route", "nothing-inside"}
    assert (found["route"][0], found["nothing-inside"][0], found["no-right"][1]) == ("Passed", "Passed", "Forbidden")


def test_a_worker_cannot_borrow_a_runbooks_profile_for_a_proof_run(lab, kubectl, holding, quick):
    assert holding("worker", LAB).prove(LAB, **quick, profile="lab")["reason"] == "ProfileNotGranted"
    spec = {"namespace": SANDBOXES, "secrets": [{"name": "A", "secret": "lab", "key": "url"}]}
    assert "usedFor" in kubectl("create", body=resource("SandboxProfile", spec, namespace=None), ok=False)


def test_the_kubernetes_verifier_judges_live_objects(lab):
    def reads(kind="ConfigMap", **settings):
        return {
            "profile": "lab",
            "kubernetes": {"apiVersion": "apps/v1" if kind == "Deployment" else "v1", "kind": kind, **settings},
        }

    maps = [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": f"shard-{n}", "labels": {"set": "shards"}},
            "data": {"n": str(n)},
        }
        for n in range(3)
    ]
    pod = {
        "metadata": {"labels": {"app": "stuck"}},
        "spec": {"nodeSelector": {"no": "where"}, "containers": [{"name": "a", "image": BUSYBOX}]},
    }
    spec = {"selector": {"matchLabels": {"app": "stuck"}}, "template": pod}
    stuck = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "stuck"}, "spec": spec}
    lab.kubectl("apply", "-n", LAB, body={"apiVersion": "v1", "kind": "List", "items": [*maps, stuck]})
    cases = {
        "rolled-out": (reads("Deployment", name="store", rolloutComplete=True), "Passed"),
        "rolling": (reads("Deployment", name="stuck", rolloutComplete=True), "Failed"),
        "each": (reads(labels={"set": "shards"}, expect="int(object.data.n) < 3 && size(objects) == 3"), "Passed"),
        "all-but-one": (reads(labels={"set": "shards"}, expect="int(object.data.n) < 2"), "Failed"),
        "none-match": (reads(labels={"set": "none"}, expect="true"), "Failed"),
        "missing": (reads(name="nothing"), "Failed"),
        "missing-field": (reads(name="shard-0", expect="object.data.other == 'x'"), "Failed"),
        "absent": (reads(name="nothing", absent=True), "Passed"),
        "present": (reads(name="shard-0", absent=True), "Failed"),
        "unknown-kind": (reads("Nonsense", name="nothing", absent=True), "Inconclusive"),
        "unreadable": (reads("Secret", name="nothing", absent=True), "Inconclusive"),
        "a-path": (reads(name="../secrets/x", absent=True), "Inconclusive"),
    }
    found = checks(lab, {name: verifier for name, (verifier, _) in cases.items()})
    assert {name: outcome for name, (outcome, _) in found.items()} == {
        name: outcome for name, (_, outcome) in cases.items()
    }


@pytest.fixture
def proofs(lab, quick):
    return quick | {"base": "main", "profile": "lab-closed", "gate": "Witness"}


def test_the_receipt_verifier_accepts_only_the_proof_run_that_the_runbook_describes(lab, kubectl, proofs):
    names = {"good": {}, "own-command": {"testCommand": proofs["testCommand"] + " "}, "own-base": {"baseMode": "Exact"}}
    started = {name: kubectl.start(LAB, **proofs | change) for name, change in names.items()}
    statuses = {name: kubectl.finish(run, LAB) for name, run in started.items()}
    assert {status["verdict"] for status in statuses.values()} == {"Witnessed"}
    source = statuses["good"]["source"]
    demand = {key: value for key, value in proofs.items() if key != "head"} | {"commit": "$(evidence.commit)"}
    verifier = {"receipt": {"name": "$(evidence.run)", "proofRun": demand}, "outputs": {"proof": "sha256"}}
    gate = step("proven", evidence=[{"name": "run"}, {"name": "commit"}], verifiers=[verifier])
    run = lab.run(gate, gate | {"name": "again"})
    run.until_step("proven", "Waiting")

    def claim(name, commit=source["head"]["commit"], step="proven"):
        return run.claim(step, evidence={"run": started.get(name, name), "commit": commit})

    assert "its testCommand is" in claim("own-command")["message"]
    assert "its baseMode is" in claim("own-base")["message"]
    assert "it is about" in claim("good", source["base"]["commit"])["message"]
    assert claim("../configmaps/x")["reason"] == "NoSuchRun"
    assert claim("good")["phase"] == "Passed"
    assert run.record("Checked")[-1]["values"] == {"proof": statuses["good"]["receipt"]["sha256"]}

    receipt, other = (
        kubectl.get("configmap", statuses[name]["receipt"]["name"], "-n", LAB) for name in ("good", "own-base")
    )
    kubectl("delete", body=receipt)
    assert claim("good", step="again")["reason"] == "NoReceipt"
    kubectl("create", body=other | {"metadata": {"name": receipt["metadata"]["name"], "namespace": LAB}})
    assert claim("good", step="again")["reason"] == "BadReceipt"


def test_running_a_proof_until_it_is_green_earns_nothing_even_if_the_red_one_is_deleted(
    lab, kubectl, holding, proofs, profile
):
    """The profile's variable stands in for chance."""
    name = profile(allowedNamespaces=[LAB], env=[{"name": "LUCK", "value": "bad"}])
    unlucky = """echo 'COUNTERPROOF_RESULT={"verdict": "fail"}'"""
    spec = proofs | {
        "profile": name,
        "testCommand": f'if [ "$LUCK" = bad ]; then {unlucky}; else {proofs["testCommand"]}; fi',
    }
    red = holding("worker", LAB).start(LAB, **spec)
    assert kubectl.finish(red, LAB)["verdict"] == "HeadFails"
    holding("author", LAB)("delete", "proofrun", red, "-n", LAB)
    kubectl("patch", "sandboxprofile", name, "--type=merge", "-p", '{"spec": {"env": []}}')
    status = kubectl.finish(green := holding("worker", LAB).start(LAB, **spec), LAB)
    demand = {key: value for key, value in spec.items() if key != "head"} | {
        "commit": status["source"]["head"]["commit"]
    }
    run = lab.run(step("proven", verifiers=[{"receipt": {"name": green, "proofRun": demand}}]))
    run.until_step("proven", "Waiting")
    assert (status["verdict"], run.claim("proven")["message"]) == (
        "Witnessed",
        f"proofrun/{green} is not enough: proofrun/{red} had the same inputs and missed the gate",
    )


def test_the_receipt_verifier_takes_a_verified_runbook_run_and_no_shadow_one(lab):
    earlier = {
        mode: lab.run(step("a", awaitClaim=False, verifiers=[custom(PASS)]), mode=mode)
        for mode in ("Enforce", "Shadow")
    }
    demands = {mode: {"runbook": run.id, "digest": run.finish()["digest"]} for mode, run in earlier.items()}
    found = checks(
        lab,
        {
            "verified": {"receipt": {"name": earlier["Enforce"].name, "runbookRun": demands["Enforce"]}},
            "shadow": {"receipt": {"name": earlier["Shadow"].name, "runbookRun": demands["Shadow"]}},
            "another": {"receipt": {"name": earlier["Enforce"].name, "runbookRun": demands["Shadow"]}},
        },
    )
    assert found == {"verified": ("Passed", "Verified")} | dict.fromkeys(
        ("shadow", "another"), ("Failed", "NotAccepted")
    )
