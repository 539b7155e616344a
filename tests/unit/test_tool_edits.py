"""Operations as edits of the target, and the one write that mode Admit lets through."""

from copy import deepcopy
from random import Random

import pytest
from support.earned import NEW, NONCE, OLD, OTHER, SERVICE, TARGET, Desk, candidate, deploy, route, spec, target

from proofplane.api.errors import NoEvidenceError
from proofplane.rules.tool import admission, edits, objects, undoing
from proofplane.rules.tool.ledger import used


def plan(*operations, found=None, declared=TARGET):
    return edits.plan(spec(target=declared).target, found or target(), candidate("fix", *operations).operations)


def pod(deployment):
    return deployment["spec"]["template"]["spec"]


@pytest.mark.parametrize("image", ["host:5000/shop", "host:5000/shop:1", "host:5000/shop:1@sha256:0"])
def test_a_registrys_port_is_not_a_tag(image):
    assert edits.repository(image) == "host:5000/shop"


@pytest.mark.parametrize(
    ("operation", "declared", "said"),
    [
        (deploy(OLD), {}, "would change nothing"),
        (deploy(NEW.replace("shop", "shop-fork")), {}, "takes images from"),
        (deploy(), {"images": ["registry.example/other/*"]}, "takes images from"),
        (deploy(rollbackImage=OTHER), {}, "goes back to what the target runs"),
        (deploy(), {"container": "gone"}, "no container gone"),
        ({"adapter": {"name": "app"}}, {"adapters": [{"name": "app", "image": OTHER}]}, "already has a container"),
        (route(to="red"), {}, "no backendRef red"),
        (route(to="blue"), {}, "would change nothing"),
        (route(50, to="blue"), {}, "can only have 100"),
    ],
)
def test_what_the_target_does_not_allow_is_refused(operation, declared, said):
    with pytest.raises(NoEvidenceError, match=said):
        plan(operation, declared=TARGET | declared)


def test_a_paused_deployment_takes_no_change():
    found = target()
    found["Deployment"]["spec"]["paused"] = True
    with pytest.raises(NoEvidenceError, match="paused"):
        plan(deploy(), found=found)


@pytest.mark.parametrize(
    ("operation", "declared", "said"),
    [
        (deploy(), TARGET, f"deployment/web: image {OLD} → {NEW}"),
        (route(ttlSeconds=9), SERVICE, "service/web: selector app=web → app=green, for 9 s"),
        ({"adapter": {"name": "bridge"}}, TARGET, f"deployment/web: add sidecar bridge ({OTHER})"),
        ({"configure": {"env": {"A": "1"}}}, TARGET, "deployment/web: set A=1"),
        ({"pause": {"ttlSeconds": 9}}, TARGET, "deployment/web: pause the rollout, for 9 s"),
    ],
)
def test_an_edit_is_described_exactly(operation, declared, said):
    assert edits.describe(spec(target=declared).target, *plan(operation, declared=declared)) == said


def test_edits_that_are_applied_and_undone_give_the_original():
    random = Random(2)
    for _ in range(120):
        declared = random.choice([TARGET, TARGET | SERVICE | {"httpRoute": None}])
        env = random.choice([None, [{"name": "Z", "value": "1"}, {"name": "A", "valueFrom": {"fieldRef": {}}}]])
        found = target([random.randint(1, 500) for _ in range(3)], env)
        choices = [
            deploy(),
            route(random.randint(1, 100)),
            {"adapter": {"name": "bridge"}},
            {"adapter": {"name": "cache"}},
            {"pause": {"ttlSeconds": 1}},
            {"configure": {"env": {"A": "$(Z)", "B": ""}}},
        ]
        original = deepcopy(found)
        planned = plan(*random.sample(choices, random.randint(1, 4)), found=found, declared=declared)
        for kind in {each.kind for each in planned}:
            own = [each for each in planned if each.kind == kind]
            after = undone = objects.edited(found[kind], own, NONCE)
            assert [objects.read(after, each) for each in own] == [each.after for each in own]
            for each in random.sample(own, len(own)):
                undone = objects.edited(undone, [each], NONCE, back=True)
            assert undone["spec"] == original[kind]["spec"]
            assert len({objects.revision(kind, each) for each in (found[kind], after, undone)}) == 3
        assert found == original


def test_a_route_gets_its_share_and_the_others_keep_their_proportions():
    random = Random(3)
    for _ in range(100):
        blue, red, percent = random.randint(1, 999), random.randint(0, 999), random.randint(1, 100)
        (edit,) = plan(route(percent), found=target((blue, 0, red)))
        shares, *others = edit.after
        assert (sum(shares), shares[1], others) == (100, percent, [[1], []])
        assert shares[2] == pytest.approx((100 - percent) * red / (blue + red), abs=1)


@pytest.mark.parametrize(
    ("replicas", "status", "expected"),
    [
        (4, {}, True),
        (4, {"observedGeneration": 0}, False),
        (4, {"updatedReplicas": 3}, False),
        (4, {"replicas": 5, "availableReplicas": 5}, False),
        (4, {"availableReplicas": 3}, False),
        (0, {"updatedReplicas": 0, "replicas": 0, "availableReplicas": 0}, False),
    ],
)
def test_a_rollout_is_over_when_only_new_pods_run_and_all_are_available(replicas, status, expected):
    deployment = target()["Deployment"]
    deployment["spec"]["replicas"] = replicas
    deployment["status"] = {
        "observedGeneration": 1,
        "updatedReplicas": 4,
        "replicas": 4,
        "availableReplicas": 4,
    } | status
    assert objects.rolled_out(deployment) is expected


@pytest.mark.parametrize(("percent", "replicas"), [(1, 1), (20, 1), (21, 2), (50, 4)])
def test_a_canary_has_its_share_and_selects_only_its_own_pods(percent, replicas):
    canary = objects.canary(objects.edited(target()["Deployment"], plan(deploy()), NONCE), percent)
    labels = {"app": "web", objects.CANARY: NONCE}
    assert (canary["spec"]["replicas"], pod(canary)["containers"][0]["image"]) == (replicas, NEW)
    assert canary["spec"]["selector"]["matchLabels"] == labels
    assert canary["spec"]["template"]["metadata"]["labels"] == labels | {"proofplane.dev/track": "canary"}


@pytest.fixture
def write():
    desk = Desk(candidate(), mode="Admit").mint()
    old, new = desk.objects["Deployment"], deepcopy(desk.objects["Deployment"])
    pod(new)["containers"][0]["image"] = NEW
    return desk.ledger.bound, old, new


def test_the_approved_write_is_admitted_at_any_scale(write):
    binding, old, new = write
    scaled = old | {"spec": old["spec"] | {"replicas": 9}}
    assert not admission.changes_what_runs(old, scaled)
    assert admission.changes_what_runs(old, new)
    assert admission.transition_fault(binding, scaled, new) is None


@pytest.mark.parametrize(
    ("change", "reason", "said"),
    [
        (lambda _, new: pod(new)["containers"][0].update(image=OTHER), "OtherChange", "containers[0].image"),
        (lambda _, new: pod(new)["containers"][0].update(command=["sh"]), "OtherChange", "command"),
        (lambda _, new: pod(new).update(initContainers=[{}]), "OtherChange", "initContainers"),
        (lambda _, new: new["spec"].update(paused=True), "OtherChange", "paused"),
        (lambda _, new: new["metadata"].update(uid="anew"), "OtherChange", "its identity"),
        (lambda old, _: old["metadata"].update(uid="anew"), "TargetDrifted", "changed"),
        (lambda old, _: pod(old).update(hostname="other"), "TargetDrifted", "changed"),
        (lambda old, _: old.update(objects.edited(old, (), f"{NONCE} flux")), "AlreadyUsed", "used"),
    ],
)
def test_any_other_write_is_denied(write, change, reason, said):
    binding, old, new = write
    change(old, new)
    fault = admission.transition_fault(binding, old, new)
    assert fault.reason == reason
    assert said in fault.message


def test_the_marker_is_set_or_taken_away_and_other_annotations_stay(write):
    binding, _, new = write
    new["metadata"]["annotations"] = {"note": "kept", objects.MARKER: "forged"}
    stamp = admission.stamp(binding, "flux")
    assert [each["value"] for each in admission.patch(new, stamp)] == [{"note": "kept", objects.MARKER: stamp}]
    assert [each["value"] for each in admission.patch(new, "")] == [{"note": "kept"}]
    assert admission.patch(new, "forged") == []


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({}, None),
        ({"namespace": {"metadata": {"name": "shop"}}}, "lacks the label"),
        ({"binding": None}, "proofplane-protection or its binding is absent"),
        ({"policy": {"spec": {"failurePolicy": "Ignore"}}}, "does not always deny"),
        ({"webhooks": [{"name": "guard.proofplane.dev", "failurePolicy": "Fail"}]}, "stamp.proofplane.dev is absent"),
        ({"webhooks": [{"name": "guard.proofplane.dev", "failurePolicy": "Ignore"}]}, "guard.proofplane.dev is absent"),
    ],
)
def test_a_label_protects_nothing_without_the_charts_policy_and_webhooks(fields, fault):
    sound = {
        "namespace": {"metadata": {"name": "shop", "labels": {admission.PROTECTED: "true"}}},
        "policy": {"spec": {"failurePolicy": "Fail"}},
        "binding": {"spec": {"policyName": admission.POLICY, "validationActions": ["Deny"]}},
        "webhooks": [{"name": f"{each}.proofplane.dev", "failurePolicy": "Fail"} for each in ("guard", "stamp")],
    }
    found = admission.unprotected(**sound | fields)
    assert fault in found if fault else found is None


@pytest.mark.parametrize(
    ("reason", "restored", "verdict"),
    [
        ("Interrupted", [], "NotApplied"),
        ("Interrupted", [True], "RolledBack"),
        ("Interrupted", [True, False], "NotVerified"),
        ("CanaryFailed", [], "RolledBack"),
        ("PostStateFailed", [True], "RolledBack"),
        ("PostStateFailed", [], "NotVerified"),
        ("Overtaken", [True], "NotVerified"),
    ],
)
def test_a_failed_use_says_that_nothing_changed_only_if_nothing_did(reason, restored, verdict):
    assert undoing.outcome(used("RolledBack", reason, "it failed"), restored).verdict == verdict


def test_a_change_that_has_lost_its_marker_is_still_a_change():
    binding, before = Desk(candidate()).mint().ledger.bound, target()["Deployment"]
    bodies = [before, *(objects.edited(before, binding.edits, marker) for marker in (NONCE, ""))]
    assert [undoing.disowned(binding, "Deployment", each) for each in bodies] == [False, False, True]


def test_a_configure_records_no_variable_but_its_own():
    found = target()
    secret, old = {"name": "PASSWORD", "value": "hunter2"}, {"name": "A", "value": "0"}
    pod(found["Deployment"])["containers"][0]["env"] = [old, secret]
    (edit,) = plan({"configure": {"env": {"A": "1", "B": "2"}}}, found=found)
    after = objects.edited(found["Deployment"], [edit], NONCE)
    assert "hunter2" not in edit.model_dump_json()
    assert [each["value"] for each in pod(after)["containers"][0]["env"]] == ["1", "hunter2", "2"]
    assert pod(objects.edited(after, [edit], NONCE, back=True))["containers"][0]["env"] == [old, secret]


def test_only_an_object_that_the_change_has_not_reached_is_voided():
    before = target()["Deployment"]
    voided = objects.voided(NONCE, before)
    assert (voided["metadata"]["annotations"]["proofplane.dev/voided"], before) == (NONCE, target()["Deployment"])
    assert objects.revision("Deployment", voided) == objects.revision("Deployment", before)
    assert objects.voided(NONCE, objects.edited(before, plan(deploy()), NONCE)) is None
