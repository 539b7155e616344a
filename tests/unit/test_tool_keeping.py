"""What a tool's reconcile does when the API server's answers are lost, or come late."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from support.earned import Desk, candidate

from proofplane.api.submissions import Answer, ToolCall
from proofplane.controllers import inbox
from proofplane.controllers.tool.keeping import Keeping
from proofplane.rules.reading import Fault
from proofplane.rules.tool.ledger import Step, in_doubt, unused


def claimed():
    return Keeping(SimpleNamespace(context=None), None, Desk(candidate()).mint().claim().ledger, asyncio.Event())


def test_a_lost_connection_does_not_cut_short_a_change_that_is_being_made():
    async def cut_off():
        raise ConnectionError

    async def drive():
        keeping = claimed()
        keeping.execution, keeping._round = asyncio.create_task(asyncio.sleep(0.01)), cut_off
        with pytest.raises(ConnectionError):
            await keeping.drive(resumed=False)
        return keeping.execution.done()

    assert asyncio.run(drive())


def test_what_holds_up_an_undoing_stays_on_show_through_the_next_try():
    async def turn():
        keeping = claimed()
        keeping.ledger.advance(Step.UNDOING)
        keeping.execution, keeping.obstacle = asyncio.Future(), Fault("UndoRefused", "it is refused")
        return await keeping._take_turn()

    assert asyncio.run(turn()).reason == "UndoRefused"


def test_a_refused_call_that_a_late_list_shows_as_unanswered_is_not_heard_again(monkeypatch):
    monkeypatch.setattr(inbox, "write_status", AsyncMock())
    metadata = {"namespace": "shop", "name": "call", "uid": "call-uid", "resourceVersion": "1", "generation": 1}
    body = {"kind": "ToolCall", "metadata": metadata, "spec": {"tool": "checkout", "user": "pipeline"}}

    async def hear_twice():
        calls = inbox.Inbox(None, "EarnedTool", (ToolCall,))
        key = await calls.put(body)
        await calls.answer(key, lambda _: Answer(phase="Refused", reason="Unresolved", message="try again"))
        await calls.put(body)
        return key, calls.waiting(key)

    assert asyncio.run(hear_twice()) == (("shop", "checkout"), [])


def test_a_doubt_keeps_why_the_tool_ended():
    found = in_doubt(unused("Revoked", "TargetMissing", "it is gone"))
    assert (found.phase, found.verdict, found.reason) == ("Revoked", "OutcomeUnknown", "TargetMissing")
    assert found.message.startswith("it may have been used")
