"""Images in the OCI layout that containerd imports."""

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from proofplane.adapters.devcluster.images.layers import Layer

_MEDIA = "application/vnd.oci.image"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Image:
    name: str
    layers: tuple[Layer, ...]
    command: tuple[str, ...]

    @property
    def digest(self) -> str:
        return _digest(self._manifest())

    def write(self, path: Path, present: Collection[str]) -> None:
        """Write the archive, without the layers whose digests the receiver already has."""
        manifest = self._manifest()
        entry = _descriptor("manifest", manifest) | {"annotations": {"io.containerd.image.name": self.name}}
        documents = {
            "oci-layout": _json({"imageLayoutVersion": "1.0.0"}),
            "index.json": _json({"schemaVersion": 2, "manifests": [entry]}),
            **{_blob(_digest(document)): document for document in (manifest, self._configuration())},
        }
        with tarfile.open(path, "w") as archive:
            for name, content in documents.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            for layer in self.layers:
                if layer.digest not in present:
                    archive.add(layer.archive, _blob(layer.digest))

    def _configuration(self) -> bytes:
        environment = ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]
        return _json(
            {
                "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
                "os": "linux",
                "config": {"User": "65532:65532", "Env": environment, "Cmd": self.command},
                "rootfs": {"type": "layers", "diff_ids": [layer.digest for layer in self.layers]},
            }
        )

    def _manifest(self) -> bytes:
        layers = [
            {"mediaType": f"{_MEDIA}.layer.v1.tar", "digest": layer.digest, "size": layer.archive.stat().st_size}
            for layer in self.layers
        ]
        config = _descriptor("config", self._configuration())
        return _json(
            {"schemaVersion": 2, "mediaType": f"{_MEDIA}.manifest.v1+json", "config": config, "layers": layers}
        )


def _descriptor(kind: str, document: bytes) -> dict[str, object]:
    return {"mediaType": f"{_MEDIA}.{kind}.v1+json", "digest": _digest(document), "size": len(document)}


def _json(document: object) -> bytes:
    return json.dumps(document).encode()


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _blob(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"
