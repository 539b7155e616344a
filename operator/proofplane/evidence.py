"""The completion gate for Python callers. `proofplane evidence` is a thin layer over it."""

import getpass
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO

from proofplane.adapters import durable
from proofplane.adapters.git.workspace import Workspace
from proofplane.adapters.journal import Journal, storable
from proofplane.adapters.recorder import Recorder
from proofplane.api import contract as contracts
from proofplane.api import limits
from proofplane.api.base import Json
from proofplane.api.contract import Contract
from proofplane.api.errors import InputError, VerificationError
from proofplane.api.journal import (
    Action,
    Decision,
    Entry,
    Observation,
    Review,
    Scope,
    Stage,
    Start,
    Statement,
    Step,
    Trace,
)
from proofplane.rules.completion import assessment
from proofplane.rules.completion.content import Content
from proofplane.rules.completion.results import Assessment, Code, Finding, Gap
from proofplane.rules.completion.runs import outcome

__all__ = ["Assessment", "Code", "Contract", "Entry", "Evidence", "Finding", "Gap", "Step", "Trace", "outcome"]

CONTRACT = "evidence.yaml"
Where = str | os.PathLike[str]


class Evidence:
    """One worktree's evidence. Relative paths are from its root. The contract is read anew by each call."""

    def __init__(self, repo: Where = ".", contract: Where = CONTRACT) -> None:
        self._workspace = Workspace(Path(repo))
        self._journal = Journal(self._workspace.folder)
        self.contract_path = self._workspace.root / contract

    def contract(self) -> Contract:
        if not self.contract_path.exists():
            raise InputError(f"{self.contract_path} does not exist: run `proofplane evidence init --command CMD`")
        with self.contract_path.open("rb") as file:
            return contracts.parse(file.read(limits.MANIFEST_BYTES + 1), str(self.contract_path))

    def init(self, command: str | None = None, task: str = "task") -> Entry:
        """Records the task's starting state, once. With a command, writes a contract first."""
        if command is not None:
            if self.contract_path.exists():
                raise InputError(f"{self.contract_path} exists: edit it, and leave out the command")
            text = _TEMPLATE.format(task=json.dumps(task), command=json.dumps(command)).encode()
            contracts.parse(text, "the new contract")
            self.contract_path.write_bytes(text)
        task = self.contract().task
        if started := _start(task, self._journal.read().entries):
            return started
        now = self._workspace.snapshot().content
        durable.replace(self._workspace.folder / f"start-{now.state.content}", json.dumps(now.files).encode())
        return self._journal.append(task, Start(now.state))[0]

    def run(
        self,
        stage: Stage,
        verifier: str | None = None,
        scope: Scope | None = None,
        show: Callable[[str], None] = lambda _: None,
    ) -> list[Entry]:
        """Runs one verifier, or all that the stage needs. `show` is given the end of each one's output."""
        contract = self.contract()
        needed = [each for each in contract.verifiers if stage == "final" or each.baseline]
        chosen = [each for each in contract.verifiers if each.name == verifier] if verifier else needed
        if not chosen:
            raise InputError(f"{self.contract_path} has no verifier {verifier or 'that says `baseline: true`'}")
        self._journal.read()
        recorder, entries = Recorder(self._workspace, self._journal), []
        for each in chosen:
            # Shown only once it is recorded, so that a closed pipe cannot lose a failure.
            output: list[str] = []
            try:
                entries += recorder.run(contract.task, each, stage, scope or each.scope, output.append)
            finally:
                for text in output:
                    show(text)
        return entries

    def observe(self, action: Action, *paths: Where) -> list[Entry]:
        """Records the caller's word, with each file's present version."""
        task, files = self.contract().task, self._workspace.snapshot().content.files
        events = []
        for path in paths:
            name = self._workspace.relative(Path(path))
            if name is None or (action == "read" and name not in files):
                raise InputError(f"{path} is not a file of the workspace: it is absent, ignored, a folder or outside")
            events.append(Observation(action, storable(name), files.get(name)))
        return self._journal.append(task, *events)

    def review(self, decision: Decision, note: str = "", reviewer: str = "", state: str | None = None) -> Entry:
        """With `state`, the start of the content digest that was reviewed, a workspace that has moved on is refused."""
        task, now = self.contract().task, self._workspace.snapshot().content.state
        if state is not None and (len(state) < 12 or not now.content.startswith(state)):
            raise InputError(f"the workspace is at {now.content[:12]}, not {state}: review it as it is now")
        review = Review(decision, storable(reviewer or getpass.getuser()), storable(note), now)
        return self._journal.append(task, review)[0]

    def statement(self, revision: str = "HEAD") -> Entry:
        """Keeps a commit's message. It closes no gap."""
        task, git = self.contract().task, self._workspace.git
        if not (commit := git.commit(revision)):
            raise InputError(f"{revision} names no commit")
        message = git.text("log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%B", commit, "--")
        return self._journal.append(task, Statement(commit, storable(message)))[0]

    def trace(self, source: Where | IO[bytes]) -> Entry:
        """Records the structure of a Pi or Codex trace, once. It closes no gap."""
        from proofplane.rules.traces import structure  # Here, so that a gate does not wait for it to load.

        if isinstance(source, (str, os.PathLike)):
            with (self._workspace.root / source).open("rb") as file:
                return self.trace(file)
        task, trace = self.contract().task, structure.read(source, str(getattr(source, "name", "the trace")))
        known = (each for each in self._journal.read().entries if each.task == task and each.event == trace)
        return next(known, None) or self._journal.append(task, trace)[0]

    def assess(self, pin: str | None = None) -> Assessment:
        """With `pin`, only the contract of that digest can be met."""
        return self._assess(pin)[0]

    def export(self) -> Json:
        """The assessment with every entry that it cites, and the task's statements and traces apart."""
        result, entries = self._assess(None)
        cited = {index for each in [*result.findings, result.recall] if each for index in each.cites}
        own = [each for each in entries if each.task == result.task]
        return asdict(result) | {
            "observations": [asdict(entries[index]) for index in sorted(cited)],
            "statements": [asdict(each) for each in own if isinstance(each.event, Statement)],
            "traces": [asdict(each) for each in own if isinstance(each.event, Trace)],
        }

    def _assess(self, pin: str | None) -> tuple[Assessment, list[Entry]]:
        contract, now = self.contract(), self._workspace.snapshot().content
        try:
            entries = self._journal.read().entries
            start = self._starting_files(contract, entries)
        except VerificationError as error:
            return assessment.broken(contract, now, str(error), str(self._workspace.folder)), []
        return assessment.assess(contract, entries, now, start, pin), entries

    def _starting_files(self, contract: Contract, entries: Sequence[Entry]) -> dict[str, str] | None:
        entry = _start(contract.task, entries) if contract.read_before_edit or contract.context else None
        if entry is None or not isinstance(entry.event, Start):
            return None
        state = entry.event.state
        try:
            start = Content(
                state.checkout, json.loads((self._workspace.folder / f"start-{state.content}").read_bytes())
            )
        except (FileNotFoundError, ValueError, TypeError):
            raise VerificationError("the list of the task's starting files is missing or unreadable") from None
        if start.state != state:
            raise VerificationError("the list of the task's starting files was altered")
        # Filling in the contract after `init` is not part of the task.
        start.files.pop(self._workspace.relative(self.contract_path) or "", None)
        return start.files


def _start(task: str, entries: Sequence[Entry]) -> Entry | None:
    return next((each for each in entries if isinstance(each.event, Start) and each.task == task), None)


_TEMPLATE = """\
task: {task}
verifiers:
  - name: tests
    command: {command}
    # baseline: true   # It must fail before the fix,
    # inputs: [tests]  # with these files as they are at the end.
review: false
readBeforeEdit: false
"""
