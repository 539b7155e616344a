"""The chart's values."""

import json

import pytest
import yaml
from support.chart import CHART, upgraded
from support.kube import SYSTEM, eventually
from support.lab import LAB, URL, step


def render(kubectl, *settings, ok=True):
    options = [f"--set={setting}" for setting in settings]
    return kubectl.tool("helm", "template", "proofplane", CHART, "-n", SYSTEM, "--kube-version=1.34.0", *options, ok=ok)


def test_rendering_is_repeatable_and_holds_no_secret(kubectl):
    first = render(kubectl)
    assert first == render(kubectl)
    assert "Secret" not in {each["kind"] for each in yaml.safe_load_all(first) if each}


@pytest.mark.parametrize(
    "setting",
    [
        "git.alowedHosts={a}",
        "git.allowedProtocols={file}",
        "defaultProfile.resources.memory=lots",
        "concurrency.sandboxes=0",
    ],
)
def test_a_bad_value_is_refused(kubectl, setting):
    assert "schema" in render(kubectl, setting, ok=False)


def test_proxy_ca_and_pull_secrets_reach_the_pod(kubectl):
    text = render(kubectl, "proxy.https=http://proxy.invalid:3128", "caBundle.configMap=ca", "imagePullSecrets={pull}")
    objects = {each["kind"]: each for each in yaml.safe_load_all(text) if each}
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    variables = {each["name"]: each.get("value") for each in pod["containers"][1]["env"]}
    assert (variables["https_proxy"], variables["GIT_SSL_CAINFO"]) == (
        "http://proxy.invalid:3128",
        "/etc/proofplane/ca.crt",
    )
    assert pod["imagePullSecrets"] == [{"name": "pull"}]
    assert objects["SandboxProfile"]["spec"]["imagePullSecrets"] == ["pull"]
    kubectl.tool("kubectl", "apply", "--dry-run=server", "-f", "-", stdin=text)


def test_only_its_own_policy_keeps_a_probe_from_the_closed_port(kubectl, lab):
    """To a plugin that lags, a new sandbox is a stranger like this pod, and the probe must find it unconfined."""
    program = "import socket, sys; print(socket.create_connection((sys.argv[1], 8082), 5).recv(16).decode())"
    address = kubectl.operator()["status"]["podIP"]
    assert kubectl("exec", "-n", LAB, "deploy/store", "--", "python3", "-c", program, address).strip() == "proofplane"


@pytest.mark.full
def test_the_webhook_announces_approvals_and_escalations_until_it_is_heard(kubectl, lab):
    def texts():
        return [json.loads(each)["text"] for each in lab.posted(f"{gated.id}/chat")]

    kubectl("delete", "secret", "chat", "-n", SYSTEM, "--ignore-not-found")
    with upgraded(kubectl, "notifications.webhookSecret=chat"):
        gated = lab.run(step("a", approval={}, instructions="<!channel> & <http://a.invalid|b>"))
        failing = lab.run(step("a", awaitClaim=False, onFail="Escalate"))
        digest = failing.until_step("a", "Escalated")["approvals"][0]["digest"]
        eventually(lambda: 'notifications_total{outcome="Failed"} 0.0' not in kubectl.metrics())
        kubectl("create", "secret", "generic", "chat", "-n", SYSTEM, f"--from-literal=url={URL}/{gated.id}/chat")
        eventually(lambda: gated.record("Announced") and failing.record("Announced"))
    asked, escalated = sorted(texts(), key=lambda text: "escalated" in text)
    assert "&lt;!channel&gt; &amp; &lt;http://a.invalid|b&gt;" in asked
    assert f"proofplane approve {failing.name} -n {LAB} --digest {digest[:16]}" in escalated
