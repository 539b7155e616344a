"""The development cluster, through kubectl as a user reaches it."""

import copy
import json
import os
import secrets
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from support.repos import cli

SYSTEM, SANDBOXES = "proofplane-system", "proofplane-sandboxes"
BUSYBOX, PYTHON = "localhost/proofplane/busybox:dev", "localhost/proofplane/python:dev"
FINISHED = ("Succeeded", "Failed", "Cancelled")


def eventually(probe, seconds=120, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {probe}"
        time.sleep(pause)
    return found


def resource(kind, spec, name=None, namespace="default"):
    metadata = {"name": name or f"test-{secrets.token_hex(4)}", **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": "proofplane.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}


def binding(role, subject, name=None):
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": name or role},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    }


class Kubectl:
    def __init__(self, cluster):
        self.cluster, self.user = cluster, ()
        self.env = os.environ | cluster.environment
        assert self("config", "current-context").strip() == "proofplane-dev"

    def tool(self, *arguments, stdin=None, ok=True):
        done = subprocess.run(arguments, env=self.env, input=stdin, capture_output=True, text=True, timeout=300)
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done.stdout if ok else done.stdout + done.stderr

    def __call__(self, *arguments, body=None, ok=True):
        extra = ("-f", "-") if body else ()
        return self.tool("kubectl", *self.user, *arguments, *extra, stdin=body and json.dumps(body), ok=ok)

    def succeeds(self, *arguments, body):
        command = ["kubectl", *self.user, *arguments, "-f", "-"]
        return not subprocess.run(
            command, env=self.env, input=json.dumps(body), capture_output=True, text=True
        ).returncode

    def output(self, *arguments):
        """Whether it succeeds or not."""
        done = subprocess.run(
            ["kubectl", *self.user, *arguments], env=self.env, capture_output=True, text=True, timeout=300
        )
        return done.stdout + done.stderr

    def holding(self, role, namespace):
        """kubectl, as a user who has that role in that namespace and no other. The CLI stays the administrator's."""
        user, other = f"{namespace}-{role}", copy.copy(self)
        other.user = (f"--as={user}",)
        name = role if role == "admin" else f"proofplane-{role}"
        self("apply", "-n", namespace, body=binding(name, {"kind": "User", "name": user}, user))
        eventually(lambda: "yes" in other.output("auth", "can-i", "get", "configmaps", "-n", namespace))
        return other

    def metrics(self):
        return self("get", "--raw", f"/api/v1/namespaces/{SYSTEM}/services/proofplane:http/proxy/metrics")

    def get(self, *arguments):
        return json.loads(self("get", *arguments, "-o", "json"))

    def cli(self, *arguments, **options):
        return cli(*arguments, env=self.cluster.environment, **options)

    def start(self, namespace="default", **spec):
        body = resource("ProofRun", spec, namespace=namespace)
        self("create", body=body)
        return body["metadata"]["name"]

    def status(self, name, namespace="default"):
        return self.get("proofrun", name, "-n", namespace)["status"]

    def until(self, name, condition, namespace="default"):
        return eventually(lambda: condition(status := self.status(name, namespace)) and status, 240)

    def finish(self, name, namespace="default"):
        return self.until(name, lambda status: status["phase"] in FINISHED, namespace)

    def prove(self, namespace="default", **spec):
        return self.finish(self.start(namespace, **spec), namespace)

    def owned(self, kind, name):
        uid = self.get("proofrun", name)["metadata"]["uid"]
        return self.get(kind, "-n", SANDBOXES, "-l", f"proofplane.dev/owner={uid}")["items"]

    def running_pods(self, name):
        """The run's two pods, once both are inside a step."""

        def busy():
            pods = [pod["metadata"]["name"] for pod in self.owned("pods", name) if pod["status"]["phase"] == "Running"]
            return len(pods) == 2 and all("stored run0" in self("logs", "-n", SANDBOXES, pod) for pod in pods) and pods

        return eventually(busy)

    def receipts(self, name):
        return self.get("configmaps", "-l", f"proofplane.dev/proofrun={name}")["items"]

    def operator(self):
        pods = self.get("pods", "-n", SYSTEM, "-l", "app.kubernetes.io/name=proofplane")["items"]
        return next((pod for pod in pods if "deletionTimestamp" not in pod["metadata"]), None)

    def leader(self):
        return self.get("lease", "proofplane", "-n", SYSTEM)["spec"]["holderIdentity"]

    def operator_usage(self):
        """The leader's CPU seconds, those of its git container with git's own, and its memory, now and at most."""

        def cpu(process):
            fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
            return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

        operator, git = (self.operator_process(self.leader(), each) for each in ("main", "git_service"))
        status = dict(line.split(":", 1) for line in Path(f"/proc/{operator}/status").read_text().splitlines())
        now, peak = (int(status[name].split()[0]) // 1024 for name in ("VmRSS", "VmHWM"))
        return {"operatorCpu": cpu(operator), "gitCpu": cpu(git), "MiB": now, "peakMiB": peak}

    def reset_operator_peak(self):
        Path(f"/proc/{self.operator_process(self.leader())}/clear_refs").write_text("5")

    def operator_process(self, pod, module="main"):
        """Its id on this machine, which the development cluster's node shares."""
        wanted = f"HOSTNAME={pod}".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (
                    f"proofplane.app.{module}".encode() in (process / "cmdline").read_bytes()
                    and wanted in (process / "environ").read_bytes()
                ):
                    return int(process.name)
        raise AssertionError(f"pod {pod} has no operator process")

    def kill_operator(self):
        """It stays down until it is scaled up again."""
        pod = self.operator()["metadata"]["name"]
        self("scale", "-n", SYSTEM, "deploy/proofplane", "--replicas=0")
        self("delete", "pod", "-n", SYSTEM, pod, "--now", "--ignore-not-found")

    def scale_operator(self, replicas):
        self("scale", "-n", SYSTEM, "deploy/proofplane", f"--replicas={replicas}")
        if replicas:
            self("rollout", "status", "-n", SYSTEM, "deploy/proofplane", "--timeout=120s")
        else:
            eventually(lambda: not self.get("pods", "-n", SYSTEM)["items"])
