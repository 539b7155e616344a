"""Proofplane's folders among the user's own, where the XDG variables put them."""

import os
from pathlib import Path


def cache() -> Path:
    return _under("XDG_CACHE_HOME", ".cache").resolve() / "proofplane"


def state() -> Path:
    return _under("XDG_STATE_HOME", ".local/state") / "proofplane"


def _under(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)
