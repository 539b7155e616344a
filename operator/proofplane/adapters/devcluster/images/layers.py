"""A cache of image layers, each named after what it was built from."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from proofplane.adapters.devcluster.programs import Say, run


@dataclass(frozen=True)
class Layer:
    folder: Path

    @property
    def root(self) -> Path:
        return self.folder / "root"

    @property
    def archive(self) -> Path:
        return self.folder / "layer.tar"

    @property
    def digest(self) -> str:
        return (self.folder / "digest").read_text()


@dataclass(frozen=True)
class LayerCache:
    folder: Path
    say: Say

    def layer(self, name: str, inputs: str, fill: Callable[[Path], None]) -> Layer:
        """The layer `name` for the fingerprint `inputs`. When it is missing, `fill` writes its files into a folder."""
        layer = Layer(self.folder / name / inputs)
        if layer.folder.exists():
            return layer
        self.say(f"Building the image layer {name}")
        # Only the newest version is kept, which also clears away an interrupted build.
        shutil.rmtree(layer.folder.parent, ignore_errors=True)
        layer.folder.parent.mkdir(parents=True)
        draft = Layer(Path(tempfile.mkdtemp(dir=layer.folder.parent)))
        draft.root.mkdir()
        draft.root.chmod(0o755)
        fill(draft.root)
        _pack(draft)
        draft.folder.rename(layer.folder)
        return layer


def _pack(layer: Layer) -> None:
    run("tar", "--create", "--numeric-owner", "--exclude=./dev/*", "--file", layer.archive, "-C", layer.root, ".")
    with layer.archive.open("rb") as archive:
        (layer.folder / "digest").write_text(f"sha256:{hashlib.file_digest(archive, 'sha256').hexdigest()}")
