"""Inputs past each limit, or small ones that would expand, read under a memory cap. Prints what became of each."""

import gzip
import io
import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from fuzz import seeds, targets
from fuzz.shapes import attached, events_of, pinning, receipt

from proofplane.adapters import receipt_files
from proofplane.adapters.archive.receipts import Archive
from proofplane.api import contract, limits
from proofplane.api.errors import InputError, NoEvidenceError, VerificationError
from proofplane.api.limits import MIB
from proofplane.receipts.proofrun import Proof, open_detail

ROOM = 256 * MIB  # Beyond what the imports took.
DEEP = b"[" * 200_000


class Endless(io.RawIOBase):
    name = "endless"

    def readable(self):
        return True

    def readinto(self, buffer):
        buffer[:] = b"x" * len(buffer)
        return len(buffer)


def endless():
    return io.BufferedReader(Endless(), MIB)


def yaml(content):
    contract.parse(content, "file")


def laughs(last):
    return b"a0: &a0 [x, x]\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(last))


def report(*records, raw=b""):
    if fault := targets.read_events(events_of(*records) + raw).fault:
        raise NoEvidenceError(*fault)


def junit(content):
    report(attached("junit", "a.xml", content))


def go(lines, source=b"func TestA(t *testing.T) {}", name="a_test.go"):
    given = attached("go-module", "/tree", b"m"), attached("go-source", name, source)
    report(*given, *({"Action": action, "Package": "m", **more} for action, more in lines))


def frame(stream):
    targets.wait()(targets.Shim(targets.Stream(stream)).release("a"))


def bomb():
    packed = gzip.compress(bytes(16 * MIB), 1) * 64
    open_detail(pinning(packed), packed)


def archived(make):
    with tempfile.TemporaryDirectory() as folder:
        run = receipt().statement.predicate.run
        (path := Path(folder, seeds.place(run))).parent.mkdir(parents=True)
        make(path)
        targets.wait()(Archive.at(folder).receipt(Proof, run, targets.PUBLIC))


def sparse(path):
    path.touch()
    os.truncate(path, 4096 * MIB)


def judge(path, text):
    raise InputError(*targets.inspect(path, "", text))


# Each with words that its refusal must have.
CASES = {
    "a large manifest": ("larger than", lambda: yaml(b"#" * (limits.MANIFEST_BYTES + 1))),
    "deep YAML": ("too deeply", lambda: yaml(DEEP)),
    "aliases of aliases": ("aliases expand", lambda: yaml(laughs(60))),
    "aliases of a long text": ("aliases expand", lambda: yaml(b"[&a " + b"x" * 500_000 + b", *a" * 10_000 + b"]")),
    "aliases as a key": ("as a key", lambda: yaml(laughs(60) + b"? *a60\n: 1")),
    "aliases in many documents": ("aliases expand", lambda: yaml((laughs(14) + b"---\n") * 2000)),
    "a number in base 60": ("too long a number", lambda: yaml(b"a: 1" + b":1" * 400_000)),
    "an endless receipt": ("larger than", lambda: receipt_files.bundle(endless())),
    "a deep bundle": ("not a receipt", lambda: targets.kinds.verify(DEEP.decode(), targets.PUBLIC)),
    "a gzip bomb": ("unpacks to more", bomb),
    "a huge file in an archive": ("not a receipt", lambda: archived(sparse)),
    "a pipe in an archive": ("not a receipt", lambda: archived(os.mkfifo)),
    "a huge frame": ("announced", lambda: frame(b"\n@proofplane done a\n\n@proofplane frame a 99999999999 a\n")),
    "many bad cases": ("malformed", lambda: report(raw=b'{"event":"cases","cases":[' + b"1," * 1_900_000 + b"1]}\n")),
    "many values": ("values", lambda: report(raw=b'{"event":"cases","cases":[' + b"1," * 12_000_000 + b"1]}\n")),
    "many lines": ("entries", lambda: report(raw=b"FAIL\n" + b"a\n" * 12_000_000)),
    "deep events": ("malformed", lambda: report(raw=DEEP + b"\n")),
    "deep XML": ("nests", lambda: junit(b"<testsuite>" * 100_000)),
    "XML entities": ("document type", lambda: junit(b'<!DOCTYPE a [<!ENTITY a "a">]><testsuite>&a;</testsuite>')),
    "XML attributes": ("attributes", lambda: junit(b"<testsuite" + b" a=''" * 3_000_000 + b"/>")),
    "a suite's name in each test": (
        "expands",
        lambda: junit(b'<testsuite name="%s">%s</testsuite>' % (b"a" * MIB, b'<testcase name="t"/>' * 5000)),
    ),
    "subtests of subtests": ("expands", lambda: go([("run", {"Test": "TestA" + "/a" * 500_000})])),
    "a file's name in each test": (
        "expands",
        lambda: go([("start", {})], b"".join(b"func Test%d() {}\n" % n for n in range(5000)), "a" * MIB),
    ),
    "a build's output in each package": (
        "expands",
        lambda: go(
            [("out", {"Package": "", "ImportPath": "m", "Output": "a" * MIB})] + [("fail", {"FailedBuild": "m"})] * 5000
        ),
    ),
    "an endless line of a trace": ("longer than", lambda: targets.structure.read(endless(), "trace")),
    "a trace of empty objects": ("values", lambda: targets.evidence.gather(b"[" + b"{}," * 20_000_000, "trace")),
    "a deep trace": ("nested deeper", lambda: targets.evidence.gather(DEEP, "trace")),
    "an endless line of a dataset": ("longer than", lambda: next(targets.swebench.items(endless(), "file", {}))),
    "an endless line of a plan": ("limit of size", lambda: targets.FarmPlan(endless())),
    "a dataset of numbers": ("values", lambda: targets.datasets(b'{"a":[' + b"1," * 20_000_000)),
    "a deep journal": ("not a valid entry", lambda: targets.journals(b"1 a\n" + DEEP + b"\n")),
    "a deep record": ("not a JSON object", lambda: targets.records(b"a\n" + DEEP)),
    "a deep result": ("too deeply", lambda: targets.result_lines(DEEP)),
    "a deep hook payload": ("too deeply", lambda: targets.hooks(DEEP)),
    "a deep test file": ("Unreadable", lambda: judge("tests/a.test.js", DEEP.decode())),
    "aliases in a workflow": ("Unreadable", lambda: judge(".github/workflows/ci.yml", laughs(60).decode())),
}


def outcome(read):
    began = time.process_time()
    try:
        read()
        said = "accepted"
    except (InputError, NoEvidenceError, VerificationError) as error:
        said = str(error)
    except MemoryError:
        said = "out of memory"
    return {"said": said, "seconds": round(time.process_time() - began, 2)}


if __name__ == "__main__":
    receipt(), targets.wait()
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + ROOM, used + ROOM))
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
    for name, (words, read) in CASES.items():
        print(json.dumps({"name": name, "words": words, **outcome(read)}), flush=True)
