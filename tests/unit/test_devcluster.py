"""Choosing a provider, cleaning up, and the node's parts that need no root."""

import os
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from proofplane.adapters.devcluster import cluster, git_server, kind, tools
from proofplane.adapters.devcluster.errors import ClusterError, ClusterUnavailableError
from proofplane.adapters.devcluster.home import Home, read_tree, write_tree
from proofplane.adapters.devcluster.images.definitions import DEFINITIONS, OperatorSource
from proofplane.adapters.devcluster.images.layers import LayerCache
from proofplane.adapters.devcluster.images.oci import Image
from proofplane.adapters.devcluster.kubectl import Kubectl
from proofplane.adapters.devcluster.node import cgroups, credentials, process
from proofplane.adapters.devcluster.programs import Say

SOURCE = OperatorSource({})


@dataclass
class Working:
    name: str = "the next way"
    started: bool = False

    def obstacle(self) -> None:
        return None

    def start(self, operator: OperatorSource, say: Say) -> None:
        self.started = True


@pytest.fixture
def home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Home:
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    home = Home.of_user()
    home.root.mkdir(parents=True)
    return home


def script(path: Path, body: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def test_without_root_or_an_engine_up_says_what_is_needed_and_downloads_nothing(
    home: Home, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    script(tmp_path / "bin" / "docker", "exit 1")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(ClusterUnavailableError, match=r"(?s)Docker or Podman.*root on Linux"):
        cluster.up(print)
    assert [path.name for path in home.root.iterdir()] == ["lock"]
    assert cluster.current() is None


def test_an_engine_without_a_registry_gives_way_before_any_download(home: Home, tmp_path: Path) -> None:
    script(tmp_path / "bin" / "podman", '[ "$1" = ps ] || { echo no such host >&2; exit 1; }')
    fallback, said = Working(), []
    cluster.start_first(home, [kind.Kind(home), fallback], SOURCE, said.append)
    assert fallback.started
    assert "needs a registry" in said[0]
    assert not home.downloads.exists()


def test_a_failed_kind_cluster_is_deleted_and_explained_and_the_next_way_is_taken(home: Home, tmp_path: Path) -> None:
    calls = tmp_path / "calls"
    script(tmp_path / "bin" / "docker", "exit 0")
    script(home.tools / "bin" / "kind", f'echo "$1 $KUBECONFIG" >>{calls}; [ $1 = delete ] || {{ echo full; exit 1; }}')
    (home.tools / "pins.txt").write_text("\n".join(tools.FOR_KIND))
    fallback, said = Working(), []
    cluster.start_first(home, [kind.Kind(home), fallback], SOURCE, said.append)
    assert calls.read_text().splitlines() == [f"create {home.kubeconfig}", f"delete {home.kubeconfig}"]
    assert said[-1].startswith("Not using kind")
    assert said[-1].endswith("full")
    assert fallback.started
    assert list(home.state.iterdir()) == []


def test_kind_runs_the_pinned_kubernetes_on_loopback() -> None:
    configuration = yaml.safe_load(kind.configuration())
    nodes = [(each["role"], each["image"].rpartition(":v")[2]) for each in configuration["nodes"]]
    assert nodes == [("control-plane", tools.KUBERNETES), ("worker", tools.KUBERNETES)]
    assert configuration["networking"]["apiServerAddress"] == "127.0.0.1"


@pytest.mark.parametrize("image", ["operator", "python", "postgres", "busybox", "pause", "checkout"])
def test_the_build_context_for_kind_has_all_that_a_containerfile_copies(image: str, tmp_path: Path) -> None:
    write_tree(tmp_path, OperatorSource.read().as_checkout())
    lines = (DEFINITIONS / image / "Containerfile").read_text().replace("${BUILD}", "current").splitlines()
    sources = [
        name for line in lines if line.startswith("COPY") and "--from" not in line for name in line.split()[1:-1]
    ]
    assert sources
    assert [name for name in sources if not (tmp_path / name).exists()] == []


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="the node runs only on Linux")
def test_down_spares_a_process_that_only_inherited_the_recorded_id(home: Home) -> None:
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE) as bystander:
        home.state.mkdir()
        (home.state / "process").write_text(f"{bystander.pid} {process.identity(bystander.pid)}")
        assert cluster.current() is not None
        (home.state / "process").write_text(f"{bystander.pid} an-earlier-boot/1")
        cluster.down(print)
    assert bystander.returncode == 0
    assert not home.state.exists()


def test_downloads_outlast_down_but_not_a_purge(home: Home) -> None:
    home.tools.mkdir(parents=True)
    cluster.down(print)
    assert home.tools.exists()
    cluster.down(print, purge=True)
    assert not home.downloads.exists()


def test_a_repository_name_cannot_leave_the_servers_folder(home: Home, tmp_path: Path) -> None:
    with pytest.raises(ClusterError, match="cannot name a repository"):
        git_server.publish(Kubectl(home), tmp_path, "../other", private=False)


def test_the_kubeconfig_is_private_and_names_the_development_context(tmp_path: Path) -> None:
    credentials.write(tmp_path, 4321)
    kubeconfig = yaml.safe_load((tmp_path / "kubeconfig").read_text())
    assert kubeconfig["current-context"] == "proofplane-dev"
    assert kubeconfig["clusters"][0]["cluster"]["server"] == "https://127.0.0.1:4321"
    assert (tmp_path / "kubeconfig").stat().st_mode & 0o077 == 0


def test_cgroup_v1_groups_go_below_the_callers_own(tmp_path: Path) -> None:
    (tmp_path / "memory" / "job").mkdir(parents=True)
    membership = "3:name=systemd:/\n2:memory:/job\n1:cpu,cpuacct:/not/mounted/here\n0::/\n"
    assert cgroups.plan("node", membership, tmp_path) == [
        cgroups.Group(f"{tmp_path}/memory/job/node", "memory"),
        cgroups.Group(f"{tmp_path}/cpu,cpuacct/node", "cpu,cpuacct"),
    ]


def cgroup_v2(path: Path, processes: bytes, controllers: bytes = b"cpuset cpu io memory pids") -> None:
    write_tree(path, {"cgroup.controllers": controllers, "cgroup.procs": processes, "cgroup.type": b"domain"})


def test_a_cgroup_v2_group_goes_below_the_nearest_empty_group_with_the_controllers(tmp_path: Path) -> None:
    cgroup_v2(tmp_path, b"")
    cgroup_v2(tmp_path / "users", b"")
    cgroup_v2(tmp_path / "users/me", b"", b"memory pids")
    cgroup_v2(tmp_path / "users/me/shell", b"42\n", b"memory pids")
    assert cgroups.plan("node", "0::/users/me/shell\n", tmp_path) == [cgroups.Group(f"{tmp_path}/users/node")]


def test_a_containers_occupied_top_cgroup_is_refused(tmp_path: Path) -> None:
    cgroup_v2(tmp_path, b"1\n")
    with pytest.raises(ClusterError, match="move its processes"):
        cgroups.plan("node", "0::/\n", tmp_path)


def test_the_operators_tag_follows_its_sources_and_ignores_byte_code(tmp_path: Path) -> None:
    def tag(files: dict[str, bytes]) -> str:
        write_tree(tmp_path, files)
        return OperatorSource(read_tree(tmp_path)).image

    assert tag({"a.py": b"1"}) == tag({"__pycache__/a.pyc": b""}) != tag({"a.py": b"2"})


def test_only_a_changed_layer_is_rebuilt_and_sent(tmp_path: Path) -> None:
    built: list[str] = []
    cache = LayerCache(tmp_path, built.append)

    def image(version: str) -> Image:
        base = cache.layer("base", "1", lambda root: write_tree(root, {"base": b""}))
        top = cache.layer("top", version, lambda root: write_tree(root, {version: b""}))
        return Image("localhost/test:dev", (base, top), ("true",))

    present = [layer.digest for layer in image("1").layers]
    changed = image("2")
    changed.write(tmp_path / "image.tar", present)
    with tarfile.open(tmp_path / "image.tar") as archive:
        sent = [f"blobs/{layer.digest.replace(':', '/')}" in archive.getnames() for layer in changed.layers]
    assert [message.split()[-1] for message in built] == ["base", "top", "top"]
    assert sent == [False, True]
