"""A check in a GitHub Actions job, from the event to the exit code.

One process judges, reports and exits, so no later step of ours meets a job that the change's code has altered.
"""

import importlib
import os
import re
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import click

from proofplane.adapters import local_store, self_defence
from proofplane.adapters.git.checkout import Checkout
from proofplane.adapters.github.comment import StickyComment
from proofplane.adapters.github.job import PRIVILEGED_EVENTS, Job, annotate, commands_stopped, withhold_variables
from proofplane.api.errors import InputError, NoEvidenceError, VerificationError
from proofplane.api.proofrun import ProofRun
from proofplane.api.result import Detail, Result
from proofplane.cli import check, options, terminal
from proofplane.cli.views import note
from proofplane.receipts import envelope, statement
from proofplane.receipts.keyring import Keyring
from proofplane.receipts.proofrun import Proof, issue
from proofplane.receipts.statement import Receipt
from proofplane.rules.gate import unmet_demands

# In git's settings: a header, the login of a remote or of a URL's rewriting, or the checkout action's ssh key.
_STORED_TOKEN = re.compile(r"\.extraheader=|^(remote\..*url=|url\.)https?://[^/\s]+@|^core\.sshcommand=.*\s-i\s", re.M)


@dataclass(frozen=True)
class Request:
    repo: Path
    fields: dict[str, Any]
    memory: int | None
    cluster: options.Connection | None
    kubeconfig: str


class _Proved(NamedTuple):
    run: ProofRun
    detail: Detail
    bundle: str
    key: str


def answer(job: Job, request: Request, sticky: StickyComment | None) -> int:
    """The exit code. Only the verified receipt decides it."""
    with commands_stopped():
        try:
            proved = _prove(job, request)
            receipt = _verified(proved)
            proof = receipt.statement.predicate
            unmet = list(unmet_demands(request.fields["gate"], proof.spec, proof.result))
            text, outputs = note.render(receipt, proved.detail, job.run_url), _outputs(job, proof.result, proved)
            outputs |= {"gate": "Failed"} if unmet else {}
            code, problem = (1, f"The gate failed: {'; '.join(unmet)}") if unmet else (0, "")
        except Exception as error:  # Whatever went wrong, neither an old note nor a planted output may stand.
            if not isinstance(error, InputError | NoEvidenceError | VerificationError | OSError | click.UsageError):
                click.echo("\n".join(terminal.lines(traceback.format_exc())))
            # The log has secrets masked and a comment does not, and an error can quote a kubeconfig.
            cause = "the job's log gives the cause" if request.cluster else str(error)
            text = note.render_error(cause, request.fields["head"], job.run_url)
            outputs = {"verdict": "Inconclusive", "gate": "Failed"}
            code, problem = 1 if isinstance(error, VerificationError) else 2, f"No result: {error}"
        click.echo(text)
    # Before the comment too, which can take minutes, in case the job is cut short.
    job.conclude(outputs, text)
    outcome, why = sticky.keep(text) if sticky else ("Off", "")
    job.conclude(outputs | {"comment": outcome}, text)
    if why:
        annotate("warning" if outcome == "Failed" else "notice", terminal.line(f"No comment: {why}. See the summary."))
    if problem:
        annotate("error", terminal.line(problem))
    return code


def _prove(job: Job, request: Request) -> _Proved:
    checkout = Checkout.open(request.repo)
    run = check.proof_run(checkout, request.cluster is not None, request.fields)
    if request.cluster:
        return _on_cluster(run, checkout, request.cluster, request.kubeconfig)
    _refuse_exposure(job, request, checkout)
    withhold_variables()
    with local_store.apart() as key:
        _load_everything(run, key)
        self_defence.seal()
        with self_defence.no_survivors():
            run, detail = check.locally(run, checkout, request.memory)
        return _Proved(run, detail, local_store.load(run.kind, run.metadata.name)[0], envelope.public_pem(key))


def _refuse_exposure(job: Job, request: Request, checkout: Checkout) -> None:
    if job.event in PRIVILEGED_EVENTS:
        raise InputError(f"{job.event} would run the change's code beside secrets: use pull_request, or a cluster")
    if request.kubeconfig.strip():
        raise InputError("a kubeconfig was given for a run outside the cluster: set cluster to true, or drop it")
    if _STORED_TOKEN.search(checkout.git.text("config", "--list")):
        raise InputError("the checkout holds a token that the tests could read: set persist-credentials to false")


def _load_everything(run: ProofRun, key: envelope.PrivateKey) -> None:
    """The libraries import parts of themselves on first use, so a receipt is made and verified once in advance."""
    for name in ("proofplane.controllers.proofrun.local", "yaml"):
        importlib.import_module(name)
    rehearsal, _ = issue(run, Result(), Detail(), key)
    statement.verify(rehearsal.bundle, Keyring.parse(envelope.public_pem(key)), Proof)


def _on_cluster(run: ProofRun, checkout: Checkout, connection: options.Connection, kubeconfig: str) -> _Proved:
    """None of the change's code runs on this machine."""
    with tempfile.NamedTemporaryFile("w", prefix="kubeconfig-") as file:
        if kubeconfig.strip():
            print(kubeconfig, file=file, flush=True)
            os.environ["KUBECONFIG"] = file.name
        run, detail = check.on_cluster(run, checkout, connection)
        bundle = connection.call(lambda session: session.bundle(run.kind, run.metadata.name))
        return _Proved(run, detail, bundle, connection.call(lambda session: session.keyring()).pem)


def _verified(proved: _Proved) -> Receipt[Proof]:
    run = proved.run
    receipt = statement.verify(proved.bundle, Keyring.parse(proved.key), Proof)
    proof = receipt.statement.predicate
    if (proof.run.uid, proof.spec.base, proof.spec.head) != (run.metadata.uid, run.spec.base, run.spec.head):
        raise VerificationError(f"the stored receipt is not that of {run.reference}")
    return receipt


def _outputs(job: Job, result: Result, proved: _Proved) -> dict[str, str]:
    folder = Path(tempfile.mkdtemp(prefix="proofplane-receipt-", dir=job.temporary))
    (folder / "receipt.json").write_text(proved.bundle)
    (folder / "key.pem").write_text(proved.key)
    return {
        "verdict": str(result.verdict),
        "reason": terminal.line(result.reason or ""),
        "integrity": result.integrity.status if result.integrity else "",
        "gate": result.gate.status if result.gate else "Failed",
        "receipt": str(folder / "receipt.json"),
        "key": str(folder / "key.pem"),
    }
