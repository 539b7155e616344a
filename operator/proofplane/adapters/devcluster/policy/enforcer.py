"""The process that keeps the node's nftables in step with its NetworkPolicies.

While it is down or cannot see the API server the last rules stay, and they give a new pod no network.
"""

import os
import threading
import traceback
from collections.abc import Callable, Mapping

from proofplane.adapters.devcluster.policy import attachments, nftables
from proofplane.adapters.devcluster.policy.mirror import Mirror
from proofplane.adapters.devcluster.policy.translation import Pod, Resource, translate
from proofplane.adapters.devcluster.programs import run


def known_pods(
    owners: Mapping[str, str], pods: Mapping[str, Resource], namespaces: Mapping[str, Resource]
) -> list[Pod]:
    """The attached pods whose labels, and whose namespace's labels, have arrived."""
    labels = {space["metadata"]["name"]: space["metadata"].get("labels", {}) for space in namespaces.values()}
    attached = {interface: pods[uid]["metadata"] for interface, uid in owners.items() if uid in pods}
    return [
        Pod(interface, pod["namespace"], pod.get("labels", {}), labels[pod["namespace"]])
        for interface, pod in attached.items()
        if pod["namespace"] in labels
    ]


def main() -> None:
    changed = threading.Event()
    mirrors = (
        Mirror("/api/v1/pods", changed.set, only_labels=True),
        Mirror("/api/v1/namespaces", changed.set, only_labels=True),
        Mirror("/apis/networking.k8s.io/v1/networkpolicies", changed.set, only_labels=False),
    )
    attachments.RESULTS.mkdir(parents=True, exist_ok=True)
    _in_background(lambda: attachments.follow(attachments.RESULTS, changed.set))
    for mirror in mirrors:
        _in_background(mirror.follow)
    applied = ""
    while changed.wait():
        changed.clear()
        pods, namespaces, policies = (mirror.snapshot() for mirror in mirrors)
        if pods is None or namespaces is None or policies is None:
            continue
        known = known_pods(attachments.read(attachments.RESULTS), pods, namespaces)
        rules = nftables.ruleset([pod.interface for pod in known], translate(list(policies.values()), known))
        if rules != applied:
            run("nft", "--file", "-", stdin=rules.encode())
            applied = rules


def _in_background(task: Callable[[], None]) -> None:
    """If the task dies, so does the process: a restart is better than rules made from a frozen view."""

    def guarded() -> None:
        try:
            task()
        except Exception:
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=guarded, daemon=True).start()


if __name__ == "__main__":
    main()
