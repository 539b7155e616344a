"""The git container against a real git server, which counts what it is asked."""

import asyncio
import io
import os
import random
import subprocess
import tarfile
import threading
from collections import Counter
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler
from itertools import pairwise
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from support import servers
from support.repos import ADAPTER_BUG, ADAPTER_FIX, GIT_ENV, commit, diff, git, make_repo

from proofplane.adapters.devcluster import git_http
from proofplane.adapters.git import depot
from proofplane.adapters.git.cache import Bounds
from proofplane.adapters.git.checkout import Checkout
from proofplane.adapters.git.mirror import Credential
from proofplane.adapters.git.service import GitService
from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError
from proofplane.api.proofrun import ProofRun
from proofplane.app.git_service import application
from proofplane.controllers.sources import Sources

MIB = limits.MIB
NOBODY = Credential()


class Counting(git_http.Handler):
    def _ask_git(self, path, query, body):
        self.server.asked["fetch" if b"command=fetch" in body else "list" if b"ls-refs" in body else "hello"] += 1
        self.listing = b"ls-refs" in body
        super()._ask_git(path, query, body)

    def _reply(self, *arguments):
        if getattr(self, "listing", False):
            self.server.listed.set()
            self.server.may_answer.wait()
        super()._reply(*arguments)

    def log_message(self, *_):
        pass


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_PROJECT_ROOT", str(tmp_path))
    with git_http.Server(("127.0.0.1", 0), Counting) as server:
        server.asked, server.listed, server.may_answer = Counter(), threading.Event(), threading.Event()
        server.may_answer.set()

        def add(name="a", **files):
            folder = make_repo(tmp_path / f"{name}.git", ADAPTER_BUG | files, ADAPTER_FIX)
            return folder, f"http://127.0.0.1:{server.server_port}/{name}.git"

        server.add = add
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture
def serving(tmp_path_factory):
    """Makes a test of a coroutine that takes the operator's end of the service."""
    folder = tmp_path_factory.mktemp("git")
    (cache := folder / "cache").mkdir()

    @asynccontextmanager
    async def started(bounds):
        runner = web.AppRunner(application(cache, bounds))
        await runner.setup()
        await web.UnixSite(runner, str(folder / "socket")).start()
        service = GitService(str(folder / "socket"))
        settings = SimpleNamespace(allowed_protocols=["http"], allowed_hosts=["127.0.0.1:*"])
        try:
            yield Sources(None, service, settings)
        finally:
            await service.aclose()
            await runner.cleanup()

    def serve(work, size=100 * MIB, percent=100, memory=1024 * MIB):
        async def main():
            async with started(Bounds(size, percent, memory)) as sources:
                return await work(sources)

        return asyncio.run(main())

    serve.used = lambda: sum(path.lstat().st_blocks * 512 for path in cache.rglob("*"))
    serve.cache, serve.spool = cache, folder / "tree.tar"
    return serve


def run(url, head="fix", uid="u", namespace="a", **spec):
    spec = {"repository": url, "head": head, "base": "main", "testCommand": "sh adapter.sh {tests}"} | spec
    return ProofRun(metadata={"name": "run", "namespace": namespace, "uid": uid}, spec=spec)


async def head_of(sources, wanted, credential=NOBODY):
    try:
        return (await sources.plan(wanted, credential)).source.head.commit
    except NoEvidenceError as error:
        return error.reason


async def send(sources, uploaded, file):
    async def pack():
        yield file.read_bytes()

    await sources.await_upload(uploaded, lambda: sources.receive(uploaded.metadata.uid, pack()))


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def test_fifty_runs_that_arrive_together_share_one_fetch(remote, serving):
    folder, url = remote.add()
    heads = serving(lambda sources: asyncio.gather(*(head_of(sources, run(url)) for _ in range(50))))
    assert set(heads) == {git(folder, "rev-parse", "fix")}
    assert remote.asked["fetch"] == 1
    assert remote.asked["list"] <= 10


def test_a_run_never_gets_a_listing_that_began_before_it_asked(remote, serving):
    folder, url = remote.add()

    async def work(sources):
        old = await head_of(sources, run(url))
        remote.listed.clear()
        remote.may_answer.clear()
        early = asyncio.create_task(head_of(sources, run(url)))
        await asyncio.to_thread(remote.listed.wait)
        new = commit(folder, {"more": ""})
        late = asyncio.create_task(head_of(sources, run(url)))
        await asyncio.sleep(0.1)
        remote.may_answer.set()
        assert (await early, await late) == (old, new)

    serving(work)


@pytest.mark.parametrize("count", [4, pytest.param(200, marks=pytest.mark.full)])
def test_the_commits_of_one_history_cost_one_fetch_even_oldest_first(remote, serving, count):
    folder, url = remote.add()
    commits = [commit(folder, {"count": str(number)}) for number in range(count + 1)]

    async def work(sources):
        for base, head in pairwise(commits):
            assert await head_of(sources, run(url, head, base=base, baseMode="Exact")) == head

    serving(work)
    assert remote.asked["fetch"] == 1


def test_neither_a_cached_commit_nor_a_neighbour_lends_a_credential(remote, serving):
    folder, url = remote.add("private/a")
    head, right = git(folder, "rev-parse", "fix"), Credential(username="dev", password="dev")
    given = [right, Credential(username="dev", password="stale"), NOBODY]

    async def work(sources):
        for _ in ("cold", "cached"):
            found = await asyncio.gather(*(head_of(sources, run(url, head), each) for each in given))
            assert found == [head, "RepositoryUnreachable", "RepositoryUnreachable"]

    serving(work)


def test_an_unknown_commit_fails_only_its_own_run(remote, serving):
    folder, url = remote.add()
    head = git(folder, "rev-parse", "fix")
    git(folder, "tag", "--annotate", "--message=release", "v1")
    names = ["0" * 39 + "1", "fix", "gone", head[:10], "abcdef01", "v1", git(folder, "rev-parse", "v1")]
    found = serving(lambda sources: asyncio.gather(*(head_of(sources, run(url, name)) for name in names)))
    assert found == ["UnknownRef", head, "UnknownRef", head, "UnknownRef", head, "UnknownRef"]


def test_a_fetch_that_was_killed_does_not_block_the_next(remote, serving):
    folder, url = remote.add()

    async def work(sources):
        await head_of(sources, run(url, git(folder, "rev-parse", "fix")))
        next(serving.cache.glob("*/source/refs/branches")).joinpath("fix.lock").touch()
        new = commit(folder, {"more": ""})
        assert await head_of(sources, run(url, new)) == new

    serving(work)


def test_a_patched_head_never_becomes_a_commit_of_the_repository(remote, serving):
    folder, url = remote.add()
    patched = run(url, "main", patch=diff(folder))

    async def work(sources):
        patched.status.source = source = (await sources.plan(patched, NOBODY)).source
        assert source.head.tree == git(folder, "rev-parse", "fix^{tree}")
        for name in (source.head.commit, source.head.commit[:12]):
            assert await head_of(sources, run(url, name)) == "UnknownRef"
        assert (await sources.plan(patched, NOBODY)).source == source, "a resumed run applies it once"

    serving(work)


def test_the_least_recently_used_mirror_goes_and_its_run_fetches_again(remote, serving):
    urls = {name: remote.add(name, data=noise(MIB, name))[1] for name in "abc"}

    async def work(sources):
        waiting = run(urls["b"])
        await head_of(sources, run(urls["a"]))
        waiting.status.source = (await sources.plan(waiting, NOBODY)).source
        for name in "aca":
            await head_of(sources, run(urls[name]))
        assert remote.asked["fetch"] == 3
        await sources.archive(waiting, waiting.status.source.head.tree, serving.spool)
        assert remote.asked["fetch"] == 4

    serving(work, size=4 * MIB)
    assert serving.used() < 3 * MIB
    with tarfile.open(fileobj=io.BytesIO(serving.spool.read_bytes())) as archive:
        assert archive.extractfile("data").read() == noise(MIB, "b")


def test_what_is_too_large_or_unreachable_says_so_and_leaves_nothing(remote, serving):
    _, url = remote.add(data=noise(2 * MIB))
    found = serving(lambda sources: asyncio.gather(*(head_of(sources, run(each)) for each in (url, f"{url}x"))), MIB)
    assert found == ["RepositoryTooLarge", "RepositoryUnreachable"]
    assert [each.name[:5] for each in serving.cache.iterdir()] == ["empty"]


def test_a_status_write_that_times_out_is_not_taken_for_a_missing_upload(serving):
    async def ask():
        raise TimeoutError

    waiting = run(None, "a" * 40, base="b" * 40, upload={"sha256": "0" * 64, "size": 1})
    with pytest.raises(TimeoutError):
        serving(lambda sources: sources.await_upload(waiting, ask))


def test_an_upload_outlasts_a_restart_and_makes_room_only_once_it_is_orphaned(remote, serving, monkeypatch):
    folder, url = remote.add(data=noise(MIB))
    base, head = git(folder, "rev-parse", "main", "fix").split()
    upload = Checkout.open(folder).pack((base, head), serving.spool)
    uploaded = run(None, head, base=base, upload=upload)

    async def work(sources):
        with monkeypatch.context() as impatient:
            impatient.setattr("proofplane.controllers.sources._ROOM_SECONDS", 0)
            assert await head_of(sources, run(url)) == "CacheFull"
        assert await head_of(sources, uploaded) == head
        listings, waiting = remote.asked["hello"], asyncio.create_task(head_of(sources, run(url)))
        while remote.asked["hello"] < listings + 6 and not waiting.done():  # It has been refused, and asks again.
            await asyncio.sleep(0.01)
        monkeypatch.setattr(limits, "IDLE_UPLOAD_SECONDS", 0)
        assert await waiting == head
        assert await head_of(sources, uploaded) == "UploadMissing"

    serving(lambda sources: send(sources, uploaded, serving.spool), 2 * MIB)
    serving(work, 2 * MIB)


def test_a_namespace_fills_only_its_share_and_evicts_only_its_own(remote, serving):
    (folder, url), (_, other) = (remote.add(name, data=noise(MIB, name)) for name in "ab")
    base, head = git(folder, "rev-parse", "main", "fix").split()
    upload = Checkout.open(folder).pack((base, head), serving.spool)
    first, second = (run(None, head, uid, base=base, upload=upload) for uid in "12")

    async def work(sources):
        for each in (run(url, namespace="b"), run(url), run(other), run(url)):
            await sources.plan(each, NOBODY)
        await send(sources, first, serving.spool)
        with pytest.raises(NoEvidenceError, match="fill a namespace's share"):
            await send(sources, second, serving.spool)
        assert await head_of(sources, run(url, namespace="b")) == head
        assert remote.asked["fetch"] == 4

    serving(work, 4 * MIB, 50)
    with pytest.raises(NoEvidenceError, match="fill a namespace's share"):  # After a restart too.
        serving(lambda sources: send(sources, second, serving.spool), 4 * MIB, 50)


def test_a_namespace_whose_plans_never_end_holds_up_no_other(remote, serving, monkeypatch):
    folder, url = remote.add()
    begun, may_end, make_plan = [], threading.Event(), depot.make_plan

    def endless(git, spec, *rest):
        if spec.setup_command:
            begun.append(spec)
            may_end.wait()
        return make_plan(git, spec, *rest)

    async def work(sources):
        slow = asyncio.gather(*(head_of(sources, run(url, setupCommand=f": {number}")) for number in range(5)))
        try:
            while len(begun) < 3:
                await asyncio.sleep(0.01)
            return await asyncio.wait_for(head_of(sources, run(url, namespace="b")), 60)
        finally:
            may_end.set()
            await slow

    monkeypatch.setattr(depot, "make_plan", endless)
    assert serving(work) == git(folder, "rev-parse", "fix")


def test_uploads_that_fill_a_share_still_get_their_plans(remote, serving, monkeypatch):
    monkeypatch.setattr("proofplane.controllers.sources._ROOM_SECONDS", 0)
    folder, _ = remote.add(data=noise(MIB))
    base, head = git(folder, "rev-parse", "main", "fix").split()
    upload = Checkout.open(folder).pack((base, head), serving.spool)
    runs = [run(None, head, uid, base=base, upload=upload) for uid in "12"]
    for each in runs:
        serving(lambda sources, each=each: send(sources, each, serving.spool))
    assert serving(lambda sources: head_of(sources, runs[0]), 2 * MIB) == head


def many_paths(made, base):
    entry = f"100644 blob {made('hash-object', '-w', '--stdin')}"
    for _ in range(9):
        tree = made("mktree", given="".join(f"{entry}\t{number}\n" for number in range(10)))
        entry = f"040000 tree {tree}"
    return made("commit-tree", "-p", base, tree)


def long_message(made, base):
    return made("commit-tree", "-p", base, f"{base}^{{tree}}", given="x" * 5 * MIB)


def large_file(made, base):
    blob = made("hash-object", "-w", "--stdin", given="x" * 80 * MIB)
    return made("commit-tree", "-p", base, made("mktree", given=f"100644 blob {blob}\tlarge\n"))


@pytest.mark.parametrize(
    ("make", "complaint"),
    [(many_paths, "ls-tree exceeds 4 MiB"), (long_message, "exceeds 4 MiB"), (large_file, "memory")],
)
def test_a_small_upload_that_stands_for_too_much_is_refused(remote, serving, make, complaint):
    def made(*arguments, given=""):
        return subprocess.check_output(
            ["git", *arguments], cwd=folder, env=os.environ | GIT_ENV, input=given, text=True
        ).strip()

    folder, url = remote.add()
    base = git(folder, "rev-parse", "main")
    head = make(made, base)
    uploaded = run(None, head, base=base, upload=Checkout.open(folder).pack((base, head), serving.spool))

    async def work(sources):
        with pytest.raises(NoEvidenceError, match=complaint):  # noqa: PT012
            await send(sources, uploaded, serving.spool)
            await sources.plan(uploaded, NOBODY)
        assert await head_of(sources, run(url)) == git(folder, "rev-parse", "fix")

    serving(work, memory=64 * MIB)


def test_half_an_archive_does_not_pass_for_a_tree(remote, serving):
    folder, url = remote.add(data=noise(MIB), last="z")
    blob = git(folder, "rev-parse", "fix:last")

    async def work(sources):
        tree = (await sources.plan(run(url), NOBODY)).source.head.tree
        next(serving.cache.glob(f"*/source/objects/{blob[:2]}/{blob[2:]}")).unlink()
        with pytest.raises(aiohttp.ClientPayloadError):
            await sources.archive(run(url), tree, serving.spool)

    serving(work)


def test_a_run_takes_one_upload_at_a_time(remote, serving):
    folder, _ = remote.add()
    base, head = git(folder, "rev-parse", "main", "fix").split()
    uploaded = run(None, head, base=base, upload=Checkout.open(folder).pack((base, head), serving.spool))
    content = serving.spool.read_bytes()

    async def work(sources):
        async def whole():
            yield content

        async def interrupted():
            yield content[:10]
            while not list(serving.cache.glob("*/tmp*/upload.pack")):
                await asyncio.sleep(0.01)
            with pytest.raises(NoEvidenceError, match="already under way"):
                await sources.receive("u", whole())
            yield content[10:]

        await sources.await_upload(uploaded, lambda: sources.receive("u", interrupted()))
        return await head_of(sources, uploaded)

    assert serving(work) == head


def test_a_credential_that_a_server_repeats_stays_out_of_the_error(serving, monkeypatch):
    class Repeating(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(500)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"refused {self.headers['Authorization']}, the-name:the-token and proxy-word\n".encode())

    monkeypatch.setenv("https_proxy", "me:proxy-word@proxy.invalid:3128")
    with servers.web(Repeating) as url, pytest.raises(NoEvidenceError) as refused:
        serving(
            lambda sources: sources.plan(run(f"{url}/a.git"), Credential(username="the-name", password="the-token"))
        )
    assert "refused Basic ***, ***:*** and ***" in str(refused.value)
