"""What was done gets a true receipt, however long the API server takes over a write or refuses one."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.kube import BUSYBOX, eventually
from support.lab import LAB, action, step
from support.tools import Tool, candidate, deploy, deployment

pytestmark = pytest.mark.full

MUTE = """exec python3 -uc '
import socket
server, held = socket.create_server(("", 8080)), []
while True: held.append(server.accept()); print("asked")'"""


def slow_webhook(site):
    """It never answers, so each write of the deployer's is held for 9 s after the guard has admitted it."""
    webhook = {
        "name": "slow.example.com",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": site.namespace, "name": "mute", "port": 8080}},
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 9,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
        "rules": [
            {"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["deployments"]}
        ],
        "matchConditions": [{"name": "deployer", "expression": "request.userInfo.username == 'deployer'"}],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    return kind | {"metadata": {"name": site.namespace}, "webhooks": [webhook]}


def test_a_tool_that_is_revoked_while_its_write_is_held_up_is_not_signed_as_unused(kubectl, sites, proven):
    site = sites(deployment("mute", command=MUTE), protected=True)
    site("expose", "deployment/mute", "--port=8080")
    site("rollout", "status", "deployment/mute")
    gate = {"evidence": [proven[BUSYBOX]], "candidates": [candidate(deploy())], "consumers": {"users": ["deployer"]}}
    tool = site.tool(mode="Admit", **gate).mint()
    approved = deployment("web", tool.binding["operations"][0]["deploy"]["image"])
    probe = ("-n", site.namespace, "label", "deployment/web", "a=b", "--as=deployer", "--dry-run=server")
    kubectl("create", body=(webhook := slow_webhook(site)))
    try:
        eventually(lambda: kubectl.output(*probe) and site("logs", "deployment/mute"))
        asked = site("logs", "deployment/mute")
        with ThreadPoolExecutor() as pool:
            write = pool.submit(site, "apply", "--as=deployer", body=approved)
            eventually(lambda: site("logs", "deployment/mute") != asked)
            time.sleep(1)  # The guard is asked at the same time.
            kubectl("patch", "earnedtool", tool.name, "-n", LAB, "--type=merge", "-p", '{"spec": {"revoke": true}}')
            tool.until(reason="Closing")
            write.result()
    finally:
        kubectl("delete", body=webhook)
    assert tool.ended() == "Consumed Admitted Admitted"


def test_what_is_deleted_while_a_quota_refuses_its_receipt_still_gets_it(lab, kubectl, sites, proven):
    def failures():
        return next(each for each in kubectl.metrics().splitlines() if 'errors_total{kind="RunbookRun"}' in each)

    run = lab.run(step("a", action=action("a")), step("b"))
    tool = sites().tool(mode="Redeem", evidence=[proven[BUSYBOX]], candidates=[candidate(deploy())]).mint()
    run.until_step("b", "Waiting")
    kubectl("create", "quota", run.name, "-n", LAB, "--hard=configmaps=0")
    try:
        eventually(lambda: "exceeded" in kubectl.output("create", "configmap", "any", "-n", LAB, "--dry-run=server"))
        assert tool.call() == "Used"
        tool.until(reason="ReceiptRefused")
        before = failures()
        kubectl("delete", f"runbookrun/{run.name}", f"earnedtool/{tool.name}", "-n", LAB)
        again = Tool(tool.site, tool.body)
        again.until(reason="EarlierTool")
        eventually(lambda: failures() != before, 20)
    finally:
        kubectl("delete", "quota", run.name, "-n", LAB)
    kubectl.get("configmap", again.until(reason="AlreadySpent")["receipt"]["name"], "-n", LAB)
    eventually(lambda: kubectl.get("configmaps", "-n", LAB, "-l", f"proofplane.dev/runbookrun={run.name}")["items"])
    assert run.starts("a") == 1
