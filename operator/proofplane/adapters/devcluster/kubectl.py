"""kubectl and helm, aimed at the development cluster and kept out of the user's own settings."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proofplane.adapters.devcluster.errors import ClusterError
from proofplane.adapters.devcluster.home import NAME, Home
from proofplane.adapters.devcluster.programs import run

_HOPELESS = {"CrashLoopBackOff", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}


@dataclass(frozen=True)
class Kubectl:
    home: Home

    def __call__(self, *arguments: str | Path, stdin: bytes = b"", timeout: float = 180) -> str:
        program = self.home.user_tools / "kubectl"
        return run(program, *arguments, stdin=stdin, environment=self._environment, timeout=timeout)

    def helm(self, *arguments: str | Path, stdin: bytes = b"") -> str:
        return run(self.home.user_tools / "helm", *arguments, stdin=stdin, environment=self._environment)

    def succeeds(self, *arguments: str) -> bool:
        try:
            self(*arguments, timeout=10)
        except ClusterError:
            return False
        return True

    def apply(self, manifests: str) -> None:
        self("apply", "--server-side", "--force-conflicts", "--filename=-", stdin=manifests.encode())

    def await_rollout(self, namespace: str, deployment: str, image: str, seconds: float = 90) -> None:
        """Wait for a Deployment to be ready. Give up early when one of its pods that runs `image` keeps failing."""
        deadline = time.monotonic() + seconds
        while not self.succeeds("rollout", "status", f"deployment/{deployment}", "-n", namespace, "--timeout=3s"):
            pods = self._pods(namespace, deployment, image)
            if time.monotonic() > deadline or any(map(_keeps_failing, pods)):
                causes = "\n".join(map(self._last_words, pods)) or self("events", "-n", namespace, "--types=Warning")
                raise ClusterError(
                    f"Deployment {namespace}/{deployment} did not become ready.\n{causes}\n"
                    "Remove the cause and run `proofplane cluster up` again."
                )
            time.sleep(0.2)

    def _pods(self, namespace: str, deployment: str, image: str) -> list[dict[str, Any]]:
        return [
            pod
            for pod in json.loads(self("get", "pods", "-n", namespace, "-o", "json"))["items"]
            if pod["metadata"]["name"].startswith(f"{deployment}-")
            and "deletionTimestamp" not in pod["metadata"]
            and any(container["image"] == image for container in pod["spec"]["containers"])
        ]

    def _last_words(self, pod: dict[str, Any]) -> str:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        try:
            log = self("logs", name, "-n", namespace, "--all-containers", "--prefix", "--tail=25")
        except ClusterError:
            log = ""
        return log.strip() or self("events", "-n", namespace, f"--for=pod/{name}").strip()

    @property
    def _environment(self) -> dict[str, str]:
        cache = str(self.home.state / "client-cache")
        folders = dict.fromkeys(("KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"), cache)
        return {"KUBECONFIG": str(self.home.kubeconfig), "HELM_KUBECONTEXT": NAME, "KUBERC": "off", **folders}


def _keeps_failing(pod: dict[str, Any]) -> bool:
    """Whether a container cannot start or has crashed again. One that was stopped by a signal will come back."""
    statuses = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
    return any(
        status["state"].get("waiting", {}).get("reason") in _HOPELESS
        and status.get("lastState", {}).get("terminated", {}).get("exitCode") not in (0, 137, 143)
        for status in statuses
    )
