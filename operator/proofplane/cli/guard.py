"""`proofplane runbook guard`: a coding agent's pre-tool-use hook."""

import os
import sys
from typing import TYPE_CHECKING

import click

from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.adapters.kube.runbook_session import Runbooks
    from proofplane.rules.tools import ToolCall

# Agents let a call through when its hook times out, so the guard must give up first.
_SECONDS = 20


@click.command()
@options.runbook_run
@options.connection
def guard(name: str, connection: options.Connection) -> None:
    """Read a tool call on stdin. Unless the run allows it now, record that, say why, and exit 2."""
    try:
        refusal = _refusal(name, connection)
    except Exception as error:  # Agents take any exit code but 2 for leave to go on.
        refusal = f"Denied, because the guard could not decide: {str(error) or type(error).__name__}"
    if refusal:
        click.echo(terminal.line(refusal), err=True)
        sys.exit(2)


def _refusal(name: str, connection: options.Connection) -> str | None:
    from proofplane.api import limits
    from proofplane.rules import tools

    call = tools.parse_call(
        sys.stdin.buffer.read(limits.HOOK_PAYLOAD_BYTES + 1), root=os.environ.get("CLAUDE_PROJECT_DIR")
    )
    if tools.denial(call, []) is None:
        return None
    return connection.runbooks(lambda runbooks: _ask(runbooks, name, call), seconds=_SECONDS)


async def _ask(runbooks: "Runbooks", name: str, call: "ToolCall") -> str | None:
    from proofplane.rules import tools

    run = await runbooks.get(name)
    status, denied = run.status, tools.denial(call, run.status.allowed_tools)
    if denied is None:
        return None
    if not status.receipt:
        await runbooks.claim(run, {"intent": "ToolDenied", "tool": denied})
    if status.mode == "Shadow":
        return None
    if status.receipt:
        return f"Denied: {run.reference} has ended {status.verdict}, and allows no more tools."
    allowed = ", ".join(status.allowed_tools) or "only `proofplane runbook status|claim|watch`"
    return (
        f"Denied ({denied}): {run.reference} does not allow this call now. Allowed: {allowed}. Next: {status.message}"
    )
