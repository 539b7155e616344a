"""One use: under races in each mode, and with the operator killed before, during and after the claim."""

import asyncio
import json
import secrets
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, contextmanager

import pytest
from support.kube import BUSYBOX, PYTHON, SYSTEM, eventually, resource
from support.lab import LAB, URL, WORKER
from support.redemption import endpoint
from support.tools import candidate, deploy, deployment

from proofplane.adapters.kube.client import CALLS, ApiError, Kube
from proofplane.adapters.kube.target import KINDS

CONSUMERS = 50
GLASS = "proofplane.dev/break-glass"


def race(kubectl, user, request):
    """What each of the consumers got."""

    async def all_at_once():
        async with aclosing(await Kube.for_user()) as kube:
            return await asyncio.gather(
                *(request(kube.acting_as(user)) for _ in range(CONSUMERS)), return_exceptions=True
            )

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", kubectl.env["KUBECONFIG"])
        return asyncio.run(all_at_once())


def call(tool):
    async def request(kube):
        name = f"call-{secrets.token_hex(6)}"
        return await kube.create(
            CALLS.at(LAB), resource("ToolCall", tool.call_spec(name) | {"user": WORKER}, name, LAB)
        )

    return request


def answers(tool, count=CONSUMERS):
    def answered():
        calls = tool.kubectl.get("toolcalls", "-n", LAB, f"--field-selector=spec.tool={tool.name}")["items"]
        found = Counter(each["status"].get("reason") for each in calls)
        return len(calls) == count and None not in found and found

    return eventually(answered)


def revision(site):
    return int(site.get()["metadata"]["annotations"]["deployment.kubernetes.io/revision"])


def ledger(tool):
    kept = tool.kubectl.get("configmaps", "-n", SYSTEM, "-l", "proofplane.dev/open")["items"]
    return next(each for each in kept if each["data"]["about"] == f"{LAB} {tool.name}")


@contextmanager
def stopped_at_the_claim(tool):
    """Meanwhile the operator can store a claim on this tool, but can neither answer the call nor act on it."""
    kubectl, stored = tool.kubectl, ledger(tool)
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"]}
    allowed = (
        f"request.resource.resource == 'toolcalls' ? object.spec.tool != '{tool.name}' :"
        f""" request.name != '{stored["metadata"]["name"]}' || object.data.value.contains('"step":"Claimed"')"""
    )
    specs = {
        "Policy": {
            "matchConstraints": {"resourceRules": [rule | {"resources": ["configmaps", "toolcalls/status"]}]},
            "validations": [{"expression": allowed, "message": "stopped at the claim"}],
        },
        "PolicyBinding": {"policyName": tool.name, "validationActions": ["Deny"]},
    }
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": tool.name}}
    items = [common | {"kind": f"ValidatingAdmission{kind}", "spec": spec} for kind, spec in specs.items()]
    both = {"apiVersion": "v1", "kind": "List", "items": items}
    probe = ("label", "configmap", stored["metadata"]["name"], "-n", SYSTEM, "probe=true", "--dry-run=server")
    kubectl("create", body=both)
    try:
        eventually(lambda: "stopped at the claim" in kubectl.output(*probe), 20)
        yield
    finally:
        kubectl("delete", body=both)


@pytest.mark.parametrize("rounds", [2, pytest.param(20, marks=pytest.mark.full)])
@pytest.mark.parametrize("mode", ["Execute", "Admit", "Redeem"])
def test_fifty_consumers_make_one_change_each_round(kubectl, sites, proven, mode, rounds):
    site = sites(protected=mode == "Admit")
    for number in range(rounds):
        image = PYTHON if number % 2 and mode != "Redeem" else BUSYBOX
        consumers = {"users": ["deployer" if mode == "Admit" else WORKER]}
        tool = site.tool(
            mode=mode, evidence=[proven[image]], candidates=[candidate(deploy(image))], consumers=consumers
        ).mint()
        if mode == "Admit":
            body = site.get()
            body["spec"]["template"]["spec"]["containers"][0]["image"] = tool.binding["operations"][0]["deploy"][
                "image"
            ]
            site("rollout", "status", "deployment/web")
            body["metadata"] = site.get()["metadata"]
            path = KINDS["Deployment"].at(site.namespace, "web")
            got = race(kubectl, "deployer", lambda kube, body=body, path=path: kube.replace(path, body))
            assert Counter(type(each) for each in got) == {dict: 1, ApiError: CONSUMERS - 1}
        elif mode == "Redeem":
            with endpoint(kubectl) as redeem, ThreadPoolExecutor(CONSUMERS) as pool:
                by_call = pool.submit(race, kubectl, WORKER, call(tool)) if number % 2 else None
                got = list(pool.map(redeem, [tool] * CONSUMERS))
            found = Counter("Used" if (status, body) == (200, tool.binding) else body["reason"] for status, body in got)
            found += answers(tool) if by_call else Counter()
            assert found == {"Used": 1, "AlreadyUsed": found.total() - 1}
        else:
            race(kubectl, WORKER, call(tool))
            assert answers(tool) == {"Used": 1, "AlreadyUsed": CONSUMERS - 1}
        assert tool.ended().split()[1] == {"Execute": "Applied", "Admit": "Admitted", "Redeem": "Redeemed"}[mode]
        assert revision(site) == (1 if mode == "Redeem" else number + 2)


def test_the_endpoint_wants_both_tokens_and_its_own_mode(kubectl, sites, proven):
    site, gate = sites(), {"evidence": [proven[BUSYBOX]], "candidates": [candidate(deploy())]}
    tool, executed = site.tool(mode="Redeem", **gate).mint(), site.tool(**gate).mint()
    for_the_api = kubectl("create", "token", "worker", "-n", LAB).strip()
    other = kubectl("create", "token", "default", "-n", LAB, "--audience=proofplane").strip()
    with endpoint(kubectl) as redeem:
        tries = [redeem(tool, bearer=each) for each in ("", for_the_api, other)]
        tries += [redeem(tool, executed.token), redeem(executed)]
        assert [(status, body["reason"]) for status, body in tries] == [
            (401, "Unauthenticated"),
            (401, "Unauthenticated"),
            (403, "NotAllowed"),
            (403, "BadToken"),
            (409, "OtherMode"),
        ]
        assert redeem(tool) == (200, tool.binding)
    assert (tool.ended(), site.image) == ("Consumed Redeemed Redeemed", PYTHON)


def test_no_second_use_when_the_operator_is_killed_before_during_and_after_the_claim(lab, kubectl, sites, proven):
    evidence = [proven[BUSYBOX]]
    gate = {"evidence": evidence, "candidates": [candidate(deploy())]}
    plain, guarded, canaried, verified, paused = sites(), sites(protected=True), sites(), sites(), sites()
    key = secrets.token_hex(4)
    posted = {"profile": "lab", "http": {"url": f"{URL}/{key}", "expect": "size(json) > 0"}}
    before, claimed = plain.tool(**gate).mint(), sites().tool(**gate).mint()
    admitted = guarded.tool(mode="Admit", **gate, consumers={"users": ["deployer"]}).mint()
    during = canaried.tool(
        evidence=evidence, candidates=[candidate(deploy(canaryPercent=10, canarySeconds=600))]
    ).mint()
    after = verified.tool(**gate, verifiers=[posted], settleSeconds=120).mint()
    temporary = paused.tool(
        {"pausable": True}, evidence=evidence, candidates=[candidate({"pause": {"ttlSeconds": 8}})]
    ).mint()
    assert [each.call() for each in (during, after, temporary)] == ["Used"] * 3
    eventually(lambda: "canary" in canaried("get", "deployments") and verified.image != PYTHON)
    temporary.ended()

    with stopped_at_the_claim(claimed):
        race(kubectl, WORKER, call(claimed))
        eventually(lambda: json.loads(ledger(claimed)["data"]["value"])["step"] == "Claimed")
        kubectl.kill_operator()
    assert claimed.site.image == PYTHON
    approved = deployment("web", admitted.binding["operations"][0]["deploy"]["image"])
    assert "failed calling webhook" in guarded("apply", "--as=deployer", body=approved, ok=False)
    unsent = resource("ToolCall", before.call_spec("down") | {"user": WORKER}, "down", LAB)
    assert "failed calling webhook" in kubectl("create", f"--as={WORKER}", body=unsent, ok=False)
    guarded("scale", "deployment/web", "--replicas=2")
    eventually(lambda: guarded.get()["status"].get("readyReplicas") == 2)
    guarded("apply", body=guarded.binding("proofplane-break-glass", {"kind": "User", "name": "deployer"}))
    broken = deployment("web", WORD="-glass") | {
        "metadata": {"name": "web", "annotations": {GLASS: "deployer: it is down"}}
    }
    guarded("apply", "--as=deployer", "--dry-run=server", body=broken)
    lab.post(key)
    unchanged = canaried.get()
    kubectl.scale_operator(1)

    assert answers(claimed) == {"Used": 1, "AlreadyUsed": CONSUMERS - 1}
    assert [each.ended() for each in (during, after)] == ["Consumed NotApplied Interrupted", "Consumed Applied Applied"]
    assert "has been modified" in canaried("replace", body=unchanged, ok=False)  # As a late write would be told.
    assert [each.call() for each in (during, after, temporary, before, before)] == [
        *["AlreadyUsed"] * 3,
        "Used",
        "AlreadyUsed",
    ]
    guarded("apply", "--as=deployer", body=approved)
    assert [each.ended().split()[1] for each in (before, claimed, admitted)] == ["Applied", "Applied", "Admitted"]
    assert [revision(each) for each in (plain, claimed.site, guarded, canaried, verified)] == [2, 2, 2, 1, 2]
    assert canaried("get", "deployments", "-o", "name") == "deployment.apps/web\n"
    eventually(lambda: "paused" not in paused.get()["spec"])
