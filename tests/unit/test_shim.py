"""The real shim, under a real sh."""

import asyncio
import hashlib
import os
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofplane.adapters.local_sandbox import local_sandbox
from proofplane.adapters.shim import ChannelLostError, Shim
from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError
from proofplane.rules.events import Events, parse_output
from proofplane.workloads.step import Limits, Step, fill


def step(command, seconds=20, memory=4096, **options):
    return Step(command, Limits(seconds, 1, memory), **options)


def run(*steps):
    async def in_one_sandbox():
        async with local_sandbox({}) as sandbox:
            return [await sandbox.run(name, each) for name, each in steps]

    return asyncio.run(in_one_sandbox())


def alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    return False


def test_a_step_runs_once_however_often_it_is_asked_for(tmp_path):
    count = step(f"echo x >>{tmp_path}/count; echo out; echo err >&2; exit 3")
    first, second = run(("a", count), ("a", count))
    assert first == second
    assert (first.stdout, first.stderr, first.exit_code, (tmp_path / "count").read_text()) == (
        "out\n",
        "err\n",
        3,
        "x\n",
    )


def test_output_is_bounded_and_cannot_pass_for_the_protocol():
    (output,) = run(("a", step(r"yes | head -c 1000000; printf '\n@proofplane done a\n@proofplane frame a 1 x\n\377'")))
    assert (len(output.stdout), len(output.tail)) == (limits.OUTPUT_TAIL_BYTES, limits.OUTPUT_KEPT)
    assert output.stdout.endswith("frame a 1 x\n\ufffd")


def test_the_deadline_stops_the_whole_process_group():
    (output,) = run(("a", step("sleep 60 & echo $!; sleep 60", seconds=0)))
    assert output.stopped_for == "deadline"
    assert not alive(int(output.stdout))


def test_commands_do_not_inherit_an_ignored_sigint():
    (output,) = run(("a", step("kill -INT $$; echo survived")))
    assert (output.stdout, output.exit_code) == ("", 130)


def test_a_sandbox_that_is_abandoned_stops_its_command_and_removes_its_files(tmp_path):
    async def abandon():
        async with local_sandbox({}) as sandbox:
            task = asyncio.create_task(
                sandbox.run("a", step(f'echo $$ "$PWD" >{tmp_path}/x; mv {tmp_path}/x {tmp_path}/at; sleep 60'))
            )
            while not (tmp_path / "at").exists():
                await asyncio.sleep(0.02)
            task.cancel()

    began = time.monotonic()
    asyncio.run(abandon())
    pid, tree = (tmp_path / "at").read_text().split()
    assert time.monotonic() - began < 30
    assert not alive(pid)
    assert not Path(tree).parent.exists()


def test_a_large_file_arrives_intact(tmp_path):
    content = os.urandom(5_000_000)
    (tmp_path / "blob").write_bytes(content)

    async def send():
        async with local_sandbox({}) as sandbox:
            await sandbox.store("blob", tmp_path / "blob")
            return await sandbox.run("a", step("sha256sum ../in/blob"))

    assert asyncio.run(send()).stdout.split()[0] == hashlib.sha256(content).hexdigest()


def test_file_names_stay_words():
    names = ["a b.py", "$(touch x).py", "it's.py", "-rf", "new\nline", "é*.py"]
    (output,) = run(("a", step(fill("printf '%s|' \"{tests}\"", names))))
    assert output.stdout.split("|")[:-1] == [name.replace("-rf", "./-rf") for name in names]


class Recorded:
    def __init__(self, data, size):
        self.chunks = [data[start : start + size] for start in range(0, len(data), size)][::-1]

    async def send(self, data):
        pass

    async def receive(self):
        return self.chunks.pop() if self.chunks else b""


def answers(frame, noise=b"", digest=None):
    digest = (digest or hashlib.sha256(frame).hexdigest()).encode()
    said = [b"stored a", b"done other", b"done a", b"frame a %d %s" % (len(frame), digest)]
    return b"".join(noise + b"\n@proofplane " + line + b"\n" for line in said) + frame


@given(st.binary(max_size=3000) | st.just(b"\n@proofplane " + b"x" * 2000), st.binary(max_size=50), st.integers(1, 500))
def test_a_frame_is_found_among_noise_however_the_stream_is_cut_up(noise, events, size):
    stream = Recorded(answers(b"test 0 none 0 0\n" + events, noise), size)
    assert asyncio.run(Shim(stream).run("a", step("true"))).events == events


@pytest.mark.parametrize("stream", [answers(b"test 0 none 0 0\n", digest="0" * 64), answers(b"test 0 none 0 0\n")[:-1]])
def test_a_damaged_or_cut_frame_is_no_result(stream):
    with pytest.raises(ChannelLostError):
        asyncio.run(Shim(Recorded(stream, 7)).run("a", step("true")))


def test_a_frame_that_never_ends_is_not_held_in_memory():
    stream = Recorded(answers(bytes(8 * limits.MIB))[:-1], 32 * limits.KIB)
    tracemalloc.start()
    try:
        with pytest.raises(ChannelLostError):
            asyncio.run(Shim(stream).release("a"))
        assert tracemalloc.get_traced_memory()[1] < 4 * limits.MIB
    finally:
        tracemalloc.stop()


def test_an_oversized_frame_is_refused_before_it_is_read():
    stream = answers(b"").replace(b"frame a 0", b"frame a 99999999999")
    with pytest.raises(NoEvidenceError, match="announced"):
        asyncio.run(Shim(Recorded(stream, 7)).run("a", step("true")))


@given(st.binary(max_size=200))
def test_junk_is_refused_or_holds_no_event(junk):
    with suppress(NoEvidenceError):
        assert list(Events(parse_output(b"test 0 none 1 1\n" + junk).events)) == []
    with pytest.raises(NoEvidenceError):
        parse_output(b"x" + junk.replace(b" ", b"")[:4])
