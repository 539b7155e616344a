"""Keeping credentials out of text that is stored or shown."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from proofplane.api.base import M

# The header is bounded, or output that repeats "eyJ" would take quadratic time.
_TOKEN = r"eyJ[-\w]{8,256}+\.[-\w]{8,}\.[-\w]+"
_SHORTEST_SECRET = 6


class Mask:
    """Hides secrets, the passwords in those that are URLs, and ServiceAccount tokens."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        parts = {line.strip() for secret in secrets for line in secret.splitlines()}
        passwords = {found for part in parts for found in re.findall(r"://[^:/@]*:([^@]+)@", part)}
        hidden = {each for each in parts | passwords | set(map(unquote, passwords)) if len(each) >= _SHORTEST_SECRET}
        self._pattern = re.compile("|".join([*map(re.escape, sorted(hidden, key=len, reverse=True)), _TOKEN]))

    def __call__(self, text: str) -> str:
        return self._pattern.sub("***", text)


class Unmaskable(Mask):
    """For a sandbox whose Secrets have since changed: any of its text might be one of the old ones."""

    def __call__(self, text: str) -> str:
        return text and "*** (withheld: the profile's Secrets changed while the action ran)"


hide_tokens = Mask()


def without_tokens(record: M) -> M:
    """In every text of it. For what is already decided: two test ids or observed values may come out alike."""

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {masked(key): masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(masked, value))
        return hide_tokens(value) if isinstance(value, str) else value

    return record.model_validate(masked(record.wire()))
