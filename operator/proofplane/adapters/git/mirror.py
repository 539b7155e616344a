"""A cached bare copy of a remote repository, brought up to date only when a run needs a commit that it lacks."""

import base64
import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from proofplane.adapters.git.command import Git, GitError
from proofplane.api import limits
from proofplane.api.base import Model, is_id
from proofplane.api.errors import NoEvidenceError
from proofplane.api.proofrun import ProofRunSpec

_BRANCHES = "+refs/heads/*:refs/branches/*"
_NOT_THERE = re.compile(r"not our ref|unadvertised object|couldn't find remote ref")

# By the id that was wanted: its commit, or why it could not be fetched. One that the remote lacks is left out.
Fetched = dict[str, str | GitError]


class Credential(Model):
    username: str = ""
    password: str = ""
    ssh_key: str = ""
    known_hosts: str = ""


@contextmanager
def restricted(git: Git, protocols: Sequence[str], credential: Credential) -> Iterator[Git]:
    """git for untrusted URLs: only these protocols, no redirect to another host, and no secret on a command line."""
    settings = {
        "http.followRedirects": "false",
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": "60",
        "gc.auto": "0",
        "maintenance.auto": "false",
    }
    pair = base64.b64encode(f"{credential.username or 'git'}:{credential.password}".encode()).decode()
    if credential.password:
        settings["http.extraHeader"] = f"Authorization: Basic {pair}"
    variables = {"GIT_ALLOW_PROTOCOL": ":".join(protocols), "GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    with tempfile.TemporaryDirectory() as folder:
        identity, hosts = Path(folder, "identity"), Path(folder, "known_hosts")
        identity.touch(0o600)
        identity.write_text(credential.ssh_key + "\n")
        hosts.write_text(credential.known_hosts)
        options = ["BatchMode=yes", "IdentitiesOnly=yes", "StrictHostKeyChecking=yes", "ConnectTimeout=20"]
        options += [f"UserKnownHostsFile={hosts}", f"IdentityFile={identity}"]
        ssh = shlex.join(["ssh", "-F", "none", *(f"-o{option}" for option in options)])
        yield replace(git, secrets=(credential.username, credential.password, pair, credential.ssh_key)).using(
            GIT_SSH_COMMAND=ssh, **variables
        )


def names(spec: ProofRunSpec) -> list[str]:
    """What a run needs of its repository."""
    held = [spec.checkout.commit] if spec.checkout and spec.checkout.commit else []
    return [spec.base or "HEAD", spec.head, *held]


def sides(git: Git, spec: ProofRunSpec, named: Sequence[str]) -> tuple[str, str, str]:
    """From the commits of `names`: those of BASE and HEAD, and the one that the base ref names."""
    tip, head, *_ = named
    return tip if spec.base_mode == "Exact" or spec.upload else git.merge_base(tip, head), head, tip


def resolve(git: Git, spec: ProofRunSpec) -> tuple[str, str, str]:
    assert spec.repository
    return sides(git, spec, commits(git, spec.repository, names(spec)))


def commits(git: Git, url: str, names: Sequence[str]) -> list[str]:
    refs = advertised(git, url, names)
    ids = {name: wanted(url, name, refs) for name in names}
    fetched = fetch(git, url, set(ids.values()))
    return [outcome(url, name, fetched.get(ids[name])) for name in names]


def live(git: Git, url: str, names: Iterable[str]) -> dict[str, str]:
    """The commit of each name now, from one request and no fetch. Unknown or ambiguous names are left out."""
    refs, found = advertised(git, url, ()), {}
    for name in names:
        named = {refs.get(f"{ref}^{{}}", refs[ref]) for ref in _meanings(name, refs)}
        if is_id(name) or len(named) == 1:
            found[name] = name if is_id(name) else named.pop()
    return found


def advertised(git: Git, url: str, patterns: Sequence[str]) -> dict[str, str]:
    try:
        listing = replace(git, seconds=limits.GIT_CONTACT_SECONDS)("ls-remote", "--", url, *patterns)
    except GitError as error:
        raise NoEvidenceError("RepositoryUnreachable", f"{url} could not be read: {error}") from None
    # Split as bytes: a ref's name may hold what Unicode calls a space or a line break, and would pass for another.
    return {ref: oid for oid, _, ref in (os.fsdecode(line).partition("\t") for line in listing.splitlines())}


def _meanings(name: str, advertised: dict[str, str]) -> list[str]:
    return [ref for ref in (name, f"refs/{name}", f"refs/tags/{name}", f"refs/heads/{name}") if ref in advertised]


def wanted(url: str, name: str, refs: dict[str, str]) -> str:
    """The id to fetch, which may be a short one. A full id goes first: a branch named like it must not stand in."""
    if is_id(name):
        return name
    meanings = _meanings(name, refs)
    if len({refs[ref] for ref in meanings}) > 1:
        raise NoEvidenceError("AmbiguousRef", f"{name} is both {' and '.join(meanings)} in {url}: give the full ref")
    if meanings and is_id(refs[meanings[0]]):
        return refs[meanings[0]]
    return outcome(url, name, name if re.fullmatch(r"[0-9a-f]{7,39}", name) else None)


def outcome(url: str, name: str, fetched: str | GitError | None) -> str:
    if isinstance(fetched, GitError):
        raise NoEvidenceError("RepositoryUnreachable", f"{name} could not be fetched from {url}: {fetched}")
    if fetched is None:
        raise NoEvidenceError("UnknownRef", f"{url} has no branch, tag, ref or commit named {name}")
    if is_id(name) and fetched != name:  # Gates take a full id to be the commit that a waiting run will test.
        raise NoEvidenceError("UnknownRef", f"{name} is the id of a tag: give its name, or its commit {fetched}")
    return fetched


def fetch(git: Git, url: str, ids: set[str], *, with_branches: bool = False) -> Fetched:
    """In one fetch, if any. With the branches, the next commit of the same history is already there."""
    full = set(filter(is_id, ids))
    found: Fetched = {**_complete(git, full)}
    missing = {each: _BRANCHES if each not in full else f"{each}:refs/kept/{each}" for each in ids - found.keys()}
    if not missing:
        return found
    together = {*missing.values(), *[_BRANCHES] * with_branches}
    failure = _try_fetch(git, url, together)
    failures = dict.fromkeys(together, failure)
    if failure and len(together) > 1 and _NOT_THERE.search(str(failure)):
        # One id that the remote lacks fails them all. Those that the branches bring need no request of their own.
        failures = {refspec: _try_fetch(git, url, {refspec}) for refspec in sorted(together)}
    found |= _peeled(git, [each for each, refspec in missing.items() if not failures[refspec]])
    for each, refspec in missing.items():
        if (error := failures[refspec]) and not _NOT_THERE.search(str(error)):
            found[each] = error
    return found


def _try_fetch(git: Git, url: str, refspecs: set[str]) -> GitError | None:
    options = ("--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--stdin")
    try:
        git("fetch", *options, "--", url, stdin="".join(f"{each}\n" for each in sorted(refspecs)).encode())
    except GitError as error:
        return error
    return None


def _complete(git: Git, ids: Iterable[str]) -> dict[str, str]:
    """A fetch that was cut off can leave a commit without its files or its history."""
    found = _peeled(git, sorted(ids))
    try:
        if found:
            git(
                "rev-list", "--objects", "--quiet", "--stdin", "--not", "--all", stdin="\n".join(found).encode() + b"\n"
            )
    except GitError:
        return {}
    return found


def _peeled(git: Git, ids: Sequence[str]) -> dict[str, str]:
    asked = "".join(f"{each}^{{commit}}\n" for each in ids).encode()
    answers = git.text("cat-file", "--batch-check=%(objectname)", stdin=asked).splitlines() if ids else []
    return {each: answer for each, answer in zip(ids, answers, strict=True) if is_id(answer)}
