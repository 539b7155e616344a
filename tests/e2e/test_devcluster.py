"""The development cluster itself: what the other cluster tests take for granted."""

import json
import os
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from proofplane.adapters.devcluster import cluster as dev
from proofplane.adapters.devcluster.images.definitions import BUSYBOX, PYTHON

SERVER = "httpd -f -p 8080 -h /tmp & httpd -f -p 8081 -h /tmp"
DENY_ALL = {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}
TO_DNS = {
    "to": [{"namespaceSelector": {}, "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}}],
    "ports": [{"protocol": "UDP", "port": 53}],
}


@dataclass
class Namespace:
    cluster: dev.DevCluster
    name: str

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = ["kubectl", "-n", self.name, *arguments]
        environment = os.environ | self.cluster.environment
        return subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, timeout=90)

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        done = self.run(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def policy(self, name: str, spec: dict[str, Any]) -> None:
        policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": name}}
        self.kubectl("apply", "-f", "-", stdin=json.dumps(policy | {"spec": spec}))

    def start(self, image: str = BUSYBOX, **scripts: str) -> None:
        quick_exit = json.dumps({"spec": {"terminationGracePeriodSeconds": 1}})
        for name, script in scripts.items():
            options = (f"--image={image}", "--restart=Never", f"--overrides={quick_exit}")
            self.kubectl("run", name, *options, "--", "sh", "-c", f"{script}; sleep 600")
        self.kubectl("wait", "--for=condition=Ready", *(f"pod/{name}" for name in scripts), "--timeout=60s")

    def address(self, pod: str, field: str = "podIP") -> str:
        return self.kubectl("get", "pod", pod, "-o", f"jsonpath={{.status.{field}}}")

    def shell(self, pod: str, script: str) -> str:
        return self.kubectl("exec", pod, "--", "sh", "-c", script)

    def reaches(self, pod: str, host: str, port: int) -> bool:
        return self.shell(pod, probe(host, port)) == "open"

    def api_server(self) -> tuple[str, int]:
        endpoints = json.loads(self.kubectl("get", "endpointslice", "kubernetes", "-n", "default", "-o", "json"))
        return endpoints["endpoints"][0]["addresses"][0], endpoints["ports"][0]["port"]


def probe(host: str, port: int) -> str:
    return f"if timeout 2 nc -w 1 {host} {port} -e true 2>/dev/null; then echo open; else echo closed; fi"


def eventually(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + 15
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


@pytest.fixture
def new_namespace(cluster: dev.DevCluster) -> Iterator[Callable[[], Namespace]]:
    made: list[Namespace] = []

    def create() -> Namespace:
        space = Namespace(cluster, f"devcluster-{uuid.uuid4().hex[:8]}")
        space.kubectl("create", "namespace", space.name)
        made.append(space)
        space.kubectl("wait", "--for=create", "serviceaccount/default")
        return space

    yield create
    for space in made:
        space.kubectl("delete", "namespace", space.name, "--wait=false")


@pytest.fixture
def space(new_namespace: Callable[[], Namespace]) -> Namespace:
    return new_namespace()


def test_the_example_is_cloned_by_name_with_main_as_its_default(space: Namespace) -> None:
    space.start(PYTHON, client="true")
    clone = "GIT_TRACE_PACKET=/tmp/trace git clone -q http://git.proofplane-dev.svc/pathspec.git /tmp/clone"
    listing = space.shell("client", f"{clone} && cd /tmp/clone && git log --format=%s -1 && git branch -r")
    assert listing.splitlines()[0] == "pathspec 0.12.0"
    assert "origin/fix" in listing
    assert "version 2" in space.shell("client", "cat /tmp/trace")


def test_serving_replaces_all_refs_and_a_private_repository_needs_the_password(
    cluster: dev.DevCluster, space: Namespace, tmp_path: Path
) -> None:
    def git(*arguments: str) -> None:
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "commit.gpgSign=false")
        subprocess.run(["git", "-C", tmp_path, *identity, *arguments], check=True, capture_output=True)

    git("init", "--initial-branch=trunk")
    git("commit", "--allow-empty", "-m", "first")
    git("update-ref", "refs/heads/dropped", "HEAD")
    cluster.serve(tmp_path, "devcluster-test", private=True)
    git("update-ref", "-d", "refs/heads/dropped")
    git("update-ref", "refs/pull/7/head", "HEAD")
    url = cluster.serve(tmp_path, "devcluster-test", private=True)
    space.start(PYTHON, client="true")

    def refs(address: str) -> list[str]:
        return space.shell("client", f"GIT_TERMINAL_PROMPT=0 git ls-remote {address} | cut -f2").split()

    assert refs(url.replace("//", "//dev:dev@")) == ["HEAD", "refs/heads/trunk", "refs/pull/7/head"]
    assert refs(url) == refs(url.replace("//", "//dev:wrong@")) == refs(url.replace("private/", "")) == []


def test_the_kubelet_refuses_anonymous_callers(space: Namespace) -> None:
    space.start(PYTHON, client="true")
    program = (
        "import http.client, ssl, sys\n"
        "kubelet = http.client.HTTPSConnection(sys.argv[1], 10250, context=ssl._create_unverified_context())\n"
        "kubelet.request('GET', '/pods')\n"
        "print(kubelet.getresponse().status)"
    )
    assert space.kubectl("exec", "client", "--", "python", "-c", program, space.address("client", "hostIP")) == "401"


def test_egress_is_limited_to_what_a_policy_lists_until_it_is_deleted(space: Namespace) -> None:
    space.start(client="true", server=SERVER)
    space.kubectl("expose", "pod", "server", "--port=80", "--target-port=8080")
    server, api = space.address("server"), space.api_server()
    assert eventually(lambda: space.reaches("client", "server", 80))
    assert space.reaches("client", *api)

    to_server = {"to": [{"podSelector": {"matchLabels": {"run": "server"}}}], "ports": [{"port": 8080}]}
    client = {"podSelector": {"matchLabels": {"run": "client"}}, "policyTypes": ["Egress"]}
    space.policy("client", client | {"egress": [TO_DNS, to_server]})
    assert eventually(lambda: not space.reaches("client", server, 8081))
    assert space.reaches("client", "server", 80)
    assert not space.reaches("client", *api)
    assert not space.reaches("client", "kubernetes.default", 443)

    space.kubectl("delete", "networkpolicy", "client")
    assert eventually(lambda: space.reaches("client", server, 8081))


def test_ingress_follows_the_labels_of_the_clients_namespace(new_namespace: Callable[[], Namespace]) -> None:
    home, other = new_namespace(), new_namespace()
    trusted = {"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "In", "values": ["blue"]}]}}
    home.policy("trusted", {"podSelector": {}, "ingress": [{"from": [trusted]}]})
    home.start(server=SERVER)
    other.start(client="true")
    server = home.address("server")
    assert not other.reaches("client", server, 8080)
    other.kubectl("label", "namespace", other.name, "team=blue")
    assert eventually(lambda: other.reaches("client", server, 8080))


def test_an_address_block_allows_all_but_its_exceptions(space: Namespace) -> None:
    space.start(client="true", server=SERVER)
    api = space.api_server()
    block = {"ipBlock": {"cidr": "0.0.0.0/0", "except": [f"{api[0]}/32"]}}
    space.policy("block", {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"to": [block]}]})
    assert eventually(lambda: not space.reaches("client", *api))
    assert space.reaches("client", space.address("server"), 8080)


@pytest.mark.own_node
def test_a_new_pod_is_isolated_from_its_first_instruction(new_namespace: Callable[[], Namespace]) -> None:
    closed, unrestricted = new_namespace(), new_namespace()
    closed.policy("deny", DENY_ALL)
    first_probe = probe(*closed.api_server())
    closed.start(**{f"new{number}": first_probe for number in range(3)})
    unrestricted.start(control=f"{first_probe} | grep open || (sleep 1; {first_probe})")

    def outcomes() -> list[str]:
        return [unrestricted.kubectl("logs", "control"), *(closed.kubectl("logs", f"new{n}") for n in range(3))]

    assert eventually(lambda: all(outcomes()))
    assert outcomes() == ["open", "closed", "closed", "closed"]


def test_repeating_up_changes_nothing(cluster: dev.DevCluster, space: Namespace) -> None:
    said: list[str] = []
    assert dev.up(said.append) == dev.current() == cluster
    assert said == []
    assert space.kubectl("get", "namespace", space.name, "-o", "jsonpath={.status.phase}") == "Active"
    assert space.kubectl("config", "current-context") == "proofplane-dev"
