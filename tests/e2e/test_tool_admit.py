"""Mode Admit: in a protected namespace ordinary tools make exactly the approved change, once."""

import json
import time
from contextlib import contextmanager

import pytest
from support.kube import BUSYBOX, PYTHON, eventually
from support.lab import LAB
from support.tools import candidate, deploy, deployment

AS_DEPLOYER = "--as=deployer"
GLASS = "proofplane.dev/break-glass"


@pytest.fixture
def admit(proven):
    return {
        "mode": "Admit",
        "evidence": [proven[BUSYBOX]],
        "candidates": [candidate(deploy())],
        "consumers": {"users": ["deployer"]},
    }


def approved(tool):
    return tool.binding["operations"][0]["deploy"]["image"]


def test_kubectl_makes_the_approved_change_once_and_no_other(kubectl, sites, admit):
    site = sites(deployment("other"))
    tool = site.tool(**admit)
    tool.until(reason="NotProtected")
    kubectl("label", "namespace", site.namespace, "proofplane.dev/protected=true")

    def apply(image, *options, name="web", ok=False, **env):
        return site("apply", *(options or [AS_DEPLOYER]), body=deployment(name, image, **env), ok=ok)

    assert "proofplane tool list" in apply(BUSYBOX)
    image = approved(tool.mint())
    assert "OtherChange" in apply(BUSYBOX)
    assert "differs in spec.template.spec.containers[0].env" in apply(image, WORD="more")
    assert "NoTool" in apply(image, name="other")
    assert "NotAllowed" in apply(image, "--as=someone", "--as-group=system:masters")
    assert tool.call(mode="Execute") == "OtherMode"
    assert image in apply(image, AS_DEPLOYER, "--dry-run=server", "-o", "yaml", ok=True)
    assert (tool.status["phase"], site.image) == ("Minted", PYTHON)

    apply(image, ok=True)
    assert (tool.ended(), tool.status["capability"]["usedBy"], tool.secret_is_gone()) == (
        "Consumed Admitted Admitted",
        "deployer",
        True,
    )
    site.answers("busybox")
    marker = site.get()["metadata"]["annotations"]["proofplane.dev/capability"]
    site("replace", AS_DEPLOYER, body=deployment("web", image))
    assert site.get()["metadata"]["annotations"]["proofplane.dev/capability"] == marker
    assert "NoTool" in site("rollout", "undo", "deployment/web", AS_DEPLOYER, ok=False)


def test_helm_and_server_side_apply_make_it_and_execute_works_there_too(kubectl, sites, admit, proven, tmp_path):
    site = sites()
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: web\nversion: 1.0.0\n")
    (tmp_path / "templates/web.yaml").write_text(json.dumps(deployment("web", "{{ .Values.image }}")))

    def helm(image, ok=True):
        options = (
            "--install",
            "--take-ownership",
            "--force-conflicts",
            "--kube-as-user=deployer",
            f"--set=image={image}",
        )
        return kubectl.tool("helm", "upgrade", "web", tmp_path, "-n", site.namespace, *options, ok=ok)

    helm(PYTHON)
    kubectl("label", "namespace", site.namespace, "proofplane.dev/protected=true")
    tool = site.tool(**admit).mint()
    assert "OtherChange" in helm(BUSYBOX, ok=False)
    helm(approved(tool))
    assert tool.ended() == "Consumed Admitted Admitted"

    back = site.tool(
        evidence=[proven[PYTHON]], candidates=[candidate(deploy(PYTHON, canaryPercent=10, canarySeconds=1))]
    ).mint()
    assert (back.call(), back.ended()) == ("Used", "Consumed Applied Applied")
    as_gitops = ("apply", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller", AS_DEPLOYER)
    assert "NoTool" in site(*as_gitops, body=deployment("web", approved(tool)), ok=False)
    again = site.tool(**admit).mint()
    site(*as_gitops, body=deployment("web", approved(again)))
    assert again.ended() == "Consumed Admitted Admitted"


def test_each_side_door_is_shut_even_to_an_admin_while_ordinary_work_goes_on(kubectl, sites):
    site = sites(protected=True)
    site.answers("python")
    (pod,), (replicas,) = (site("get", kind, "-o", "name").split() for kind in ("pods", "replicasets"))
    template = deployment("web", BUSYBOX)["spec"]["template"]

    def made(api, kind, spec):
        return ("create",), {"apiVersion": api, "kind": kind, "metadata": {"name": "side"}, "spec": spec}

    def patch(what, body, *options):
        return ("patch", what, "--type=merge", "-p", json.dumps(body), *options), None

    selected, once = (
        deployment("web", BUSYBOX)["spec"],
        template | {"spec": template["spec"] | {"restartPolicy": "Never"}},
    )
    executor = f"system:serviceaccount:{site.namespace}:proofplane-executor"
    gone = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"}
    gitops = ("--as=system:serviceaccount:kube-system:kustomize-controller", "--as-group=system:masters")
    doors = {
        "status": patch(
            "deployment/web", {"metadata": {"annotations": {"proofplane.dev/capability": "x"}}}, "--subresource=status"
        ),
        "old rollback": patch(
            "deployment/web", {"metadata": {"annotations": {"deprecated.deployment.rollback.to": "1"}}}
        ),
        "restart": (("rollout", "restart", "deployment/web"), None),
        "pause": (("rollout", "pause", "deployment/web"), None),
        "deletion, to make it anew": (("delete", "deployment/web", "--cascade=orphan"), None),
        "deletion, by the garbage collector": patch("deployment/web", {"metadata": {"ownerReferences": [gone]}}),
        "a ReplicaSet's labels": (("label", replicas, "app-"), None),
        "as a controller in kube-system": (("set", "image", pod, f"app={BUSYBOX}", *gitops), None),
        "a ReplicaSet's scale": (("scale", replicas, "--replicas=3"), None),
        "a ReplicaSet's template": (("set", "image", replicas, f"app={BUSYBOX}"), None),
        "a pod's image": (("set", "image", pod, f"app={BUSYBOX}"), None),
        "an ephemeral container": (("debug", pod, f"--image={BUSYBOX}", "--profile=baseline"), None),
        "a pod": made("v1", "Pod", template["spec"]),
        **{kind: made("apps/v1", kind, selected) for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")},
        "a Job": made("batch/v1", "Job", {"template": once}),
        "a CronJob": made(
            "batch/v1", "CronJob", {"schedule": "* * * * *", "jobTemplate": {"spec": {"template": once}}}
        ),
        "a ReplicationController": made("v1", "ReplicationController", {"template": template}),
        "as the executor": (("replace", f"--as={executor}"), deployment("web", BUSYBOX)),
    }
    said = {name: site(*arguments, body=body, ok=False) for name, (arguments, body) in doors.items()}
    assert {name: text for name, text in said.items() if "protected" not in text} == {}

    site("annotate", "deployment/web", "proofplane.dev/capability=forged", "note=kept")
    assert {"note", "proofplane.dev/capability"} & site.get()["metadata"]["annotations"].keys() == {"note"}
    site("scale", "deployment/web", "--replicas=2")
    site("delete", pod, "--wait=false")
    eventually(lambda: site.get()["status"].get("readyReplicas") == 2 and pod not in site("get", "pods", "-o", "name"))


@pytest.mark.full
def test_kubernetes_own_controllers_work_in_a_protected_namespace_up_to_its_deletion(kubectl, sites):
    def workload(api, kind, **spec):
        body = deployment(kind.lower(), BUSYBOX)
        return body | {"apiVersion": api, "kind": kind, "spec": body["spec"] | spec}

    job = workload("batch/v1", "Job", suspend=True, selector=None, ttlSecondsAfterFinished=0)
    job["spec"]["template"]["spec"]["containers"][0]["command"] = ["true"]
    job["spec"]["template"]["spec"]["restartPolicy"] = "Never"
    site = sites(workload("apps/v1", "StatefulSet"), workload("apps/v1", "DaemonSet"), job, protected=True)
    site("autoscale", "deployment/web", "--min=2", "--max=3")
    site("scale", "statefulset/statefulset", "--replicas=2")
    site("patch", "job/job", "-p", '{"spec": {"suspend": false}}')
    site("delete", "pods", "-l", "app=daemonset")

    def running():
        return sorted(each["metadata"]["labels"]["app"] for each in site.get("pods")["items"])

    eventually(lambda: not site("get", "jobs", "-o", "name"), 40)
    eventually(lambda: running() == ["daemonset", *["statefulset"] * 2, *["web"] * 2], 40)
    kubectl("delete", "namespace", site.namespace, "--timeout=60s")


@contextmanager
def unbound(kubectl, *policies):
    bindings = [kubectl.get("validatingadmissionpolicybinding", name) for name in policies]
    try:
        kubectl("delete", "validatingadmissionpolicybinding", *policies)
        yield
    finally:
        for each in bindings:
            each["metadata"] = {key: each["metadata"][key] for key in ("name", "labels", "annotations")}
            kubectl("apply", "--server-side", "--field-manager=helm", body=each)
        time.sleep(4)  # Until then no name is believed.


def test_without_the_charts_policies_nothing_is_approved_offered_or_admitted(kubectl, sites, admit):
    site = sites(protected=True)
    minted, undecided = site.tool(**admit).mint(), site.tool(**admit | {"mode": "Redeem"})
    undecided.judged()
    write = deployment("web", approved(minted))
    with unbound(kubectl, "proofplane-identity", "proofplane-protection"):
        assert undecided.choose()["reason"] == "IdentityUnproven"
        assert "NotProtected" in site("apply", AS_DEPLOYER, body=write, ok=False)
        assert "offer" not in site.tool(**admit | {"candidates": []}).until(reason="NotProtected")
    site("apply", AS_DEPLOYER, "--dry-run=server", body=write)
    assert undecided.status["phase"] == "AwaitingDecision"


def test_only_a_person_with_the_verb_breaks_the_glass_and_it_is_recorded(kubectl, sites):
    site = sites(protected=True)

    def change(note, word, ok):
        body = deployment("web", WORD=word)
        body["metadata"]["annotations"] = {GLASS: note}
        return site("apply", AS_DEPLOYER, body=body, ok=ok)

    change("deployer: the gate is down", "-one", ok=False)
    site("apply", body=site.binding("proofplane-break-glass", {"kind": "User", "name": "deployer"}))
    change("someone: the gate is down", "-one", ok=False)
    change("deployer: ", "-one", ok=False)
    change("deployer: the gate is down", "-one", ok=True)
    change("deployer: the gate is down", "-two", ok=False)
    site.answers("python-one")
    assert "UPDATE by deployer: the gate is down" in site("get", "events", "--field-selector=reason=BreakGlass")
    assert "proofplane_break_glass_total 0" not in kubectl.metrics()


@pytest.mark.full
def test_a_tool_whose_target_is_lost_is_unused_only_if_it_can_have_admitted_nothing(kubectl, sites, admit):
    old, new = sites(protected=True), sites(protected=True)
    used = old.tool(**admit).mint()
    kubectl.scale_operator(0)  # What this operator had admitted, the next cannot know.
    kubectl("label", "namespace", old.namespace, "proofplane.dev/protected-")
    old("delete", "deployment", "web")
    old("create", body=deployment("web"))
    kubectl.scale_operator(1)

    unused = new.tool(**admit).mint()
    new("delete", "rolebinding", "proofplane-executor")
    kubectl("patch", "earnedtool", unused.name, "-n", LAB, "--type=merge", "-p", '{"spec": {"revoke": true}}')
    assert [each.ended().split()[:2] for each in (unused, used)] == [
        ["Revoked", "Unused"],
        ["Revoked", "OutcomeUnknown"],
    ]
