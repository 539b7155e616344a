"""The installed chart, with other values for a while."""

import json
from contextlib import contextmanager
from pathlib import Path

from support.kube import SYSTEM, eventually, resource
from support.replays import design

CHART = Path(__file__).parents[2] / "charts/proofplane"


@contextmanager
def upgraded(kubectl, *settings):
    """Gives a function for further upgrades."""

    def upgrade(*settings):
        options = [f"--set={setting}" for setting in settings]
        kubectl.tool("helm", "upgrade", "proofplane", CHART, "-n", SYSTEM, "--reuse-values", *options)
        _rolled_out(kubectl)

    revision = json.loads(kubectl.tool("helm", "status", "proofplane", "-n", SYSTEM, "-o", "json"))["version"]
    try:
        upgrade(*settings)
        yield upgrade
    finally:
        kubectl.tool("helm", "rollback", "proofplane", str(revision), "-n", SYSTEM)
        _rolled_out(kubectl)


def _rolled_out(kubectl):
    """A rollout ends while the new pod only stands by. The webhooks answer again once it leads."""

    def a_new_pod_leads():
        pods = kubectl.get("pods", "-n", SYSTEM, "-l", "app.kubernetes.io/name=proofplane")["items"]
        holder = kubectl.get("lease", "proofplane", "-n", SYSTEM)["spec"].get("holderIdentity")
        return any(each["metadata"]["name"] == holder and "deletionTimestamp" not in each["metadata"] for each in pods)

    kubectl("rollout", "status", "-n", SYSTEM, "deploy/proofplane", "--timeout=120s")
    eventually(a_new_pod_leads)
    body = resource("CausalReplay", design())
    eventually(lambda: kubectl.succeeds("create", "--dry-run=server", body=body))
