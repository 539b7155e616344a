"""The cluster as two kind containers, with images built from their Containerfiles."""

import os
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path
from string import Template

from proofplane.adapters.devcluster import containerd, guests, tools
from proofplane.adapters.devcluster.errors import ClusterError
from proofplane.adapters.devcluster.home import NAME, Home, fingerprint, read_tree, write_tree
from proofplane.adapters.devcluster.images.definitions import (
    AGENTS,
    BUSYBOX,
    CHECKOUTS,
    DEFINITIONS,
    GUESTS,
    LAB,
    PAUSE,
    POSTGRES,
    PYTHON,
    OperatorSource,
)
from proofplane.adapters.devcluster.kubectl import Kubectl
from proofplane.adapters.devcluster.programs import Say, run

_BASE_IMAGE = "debian:bookworm-slim"


def configuration() -> str:
    template = files("proofplane.adapters.devcluster") / "manifests" / "kind.yaml"
    return Template(template.read_text()).substitute(kubernetes=tools.KUBERNETES)


class Kind:
    name = "kind"

    def __init__(self, home: Home) -> None:
        self._home = home
        self._engine_record = home.state / "kind-engine"
        # kind's names are machine-wide, and `stop` must never reach a cluster that belongs to another home.
        self._cluster = f"{NAME}-{fingerprint(str(home.root))[:6]}"

    def obstacle(self) -> str | None:
        return None if _answering_engine() else "it needs a running Docker or Podman engine"

    def is_running(self) -> bool:
        return os.access(self._engine_record, os.R_OK) and Kubectl(self._home).succeeds("get", "--raw=/version")

    def start(self, operator: OperatorSource, say: Say) -> None:
        engine = _answering_engine() or "docker"
        try:
            run(engine, "pull", _BASE_IMAGE, timeout=120)
        except ClusterError as error:
            raise ClusterError(f"it needs a registry that {engine} can reach. {error}") from error
        tools.install(self._home, tools.FOR_KIND, say)
        say(f"Creating a kind cluster with {engine}")
        self._engine_record.write_text(engine)
        self._kind("create", "cluster", "--config=-", "--wait=180s", stdin=configuration().encode())
        self.refresh(operator, say)

    def refresh(self, operator: OperatorSource, say: Say) -> None:
        kubectl = Kubectl(self._home)
        if kubectl("config", "current-context").strip() != NAME:
            kubectl("config", "rename-context", f"kind-{self._cluster}", NAME)
        images = {"python": PYTHON, "postgres": POSTGRES, "busybox": BUSYBOX, "pause": PAUSE}
        checkouts = {f"checkout:{build}": image for build, image in CHECKOUTS.items()}
        for name, image in {"operator": operator.image, **images, **checkouts, **GUESTS}.items():
            record = self._home.state / f"loaded-{name}"
            sources = read_tree(LAB if name in checkouts else AGENTS)
            wanted = fingerprint(image, read_tree(DEFINITIONS), sources)
            if not record.exists() or record.read_text() != wanted:
                say(f"Building {image}")
                self._build_and_load(name, image, operator)
                record.write_text(wanted)

    def stop(self) -> None:
        if self._engine_record.exists():
            self._kind("delete", "cluster")

    def _build_and_load(self, name: str, image: str, operator: OperatorSource) -> None:
        folder, _, build = name.partition(":")
        options = [f"--build-arg=BUILD={build}"] if build else []
        engine = self._engine_record.read_text()
        with tempfile.TemporaryDirectory(dir=self._home.state) as scratch:
            context, archive = Path(scratch, "context"), Path(scratch, "image.tar")
            write_tree(context, operator.as_checkout())
            run(engine, "build", "--file", DEFINITIONS / folder / "Containerfile", "--tag", image, *options, context)
            if folder in GUESTS:
                digests = run(engine, "run", "--rm", "--network=none", image, "cat", "/digests")
                guests.digests_record(self._home, folder).write_text(digests)
            run(engine, "save", "--output", archive, image)
            run(engine, "rmi", image)
            # `kind load` would list its digest under a made-up repository, by which no pod could name it.
            self._ctr("images", "import", "-", stdin=archive.read_bytes())
        containerd.pin(self._ctr, [image])

    def _ctr(self, *arguments: str, stdin: bytes = b"") -> str:
        engine, node = self._engine_record.read_text(), f"{self._cluster}-worker"
        return run(engine, "exec", "--privileged", "--interactive", node, *containerd.CTR, *arguments, stdin=stdin)

    def _kind(self, *arguments: str | Path, stdin: bytes = b"") -> None:
        environment = {
            "KUBECONFIG": str(self._home.kubeconfig),
            "KIND_EXPERIMENTAL_PROVIDER": self._engine_record.read_text(),
        }
        kind = self._home.tools / "bin" / "kind"
        run(kind, *arguments, f"--name={self._cluster}", stdin=stdin, environment=environment)


def _answering_engine() -> str | None:
    for engine in filter(shutil.which, ("docker", "podman")):
        try:
            run(engine, "ps", "--quiet", timeout=5)
        except ClusterError:
            continue
        return engine
    return None
