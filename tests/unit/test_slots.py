"""Limits, fair turns and priorities."""

import asyncio
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofplane.api.base import Priority
from proofplane.api.errors import NoEvidenceError
from proofplane.api.settings import Concurrency
from proofplane.controllers.slots import Slots
from proofplane.rules import pods
from proofplane.rules.slots import TOTAL, Ask, Rank, Room, next_turn


def slots(sandboxes, **more):
    return Slots(Concurrency(sandboxes=sandboxes, **more))


def ask(of, namespace="a", rank=Rank.NORMAL, size=2, place="p", **more):
    return of.ask(Ask(namespace, place, size, rank), f"{namespace}-{len(of.busy)}", **more)


def granted(*holds):
    return [hold.granted.is_set() for hold in holds]


def order(of, waiting):
    """In which the waiting get their turns, each ending before the next."""
    found = []
    while of.busy:
        of.release(next(iter(of.busy)))
        found += [name for name, hold in waiting.items() if hold.granted.is_set() and name not in found]
    return " ".join(found)


def test_a_farm_leaves_room_for_other_runs_and_those_leave_room_for_gates():
    of = slots(20, reserved_percent=10)
    assert sum(granted(*(ask(of, rank=Rank.LOW) for _ in range(50)))) == 8
    assert granted(ask(of), ask(of, rank=Rank.HIGH)) == [True, False]
    assert granted(ask(of, rank=Rank.GATE), ask(of, rank=Rank.GATE)) == [True, False]


def test_the_reserve_holds_within_a_namespace_too():
    of = slots(100, namespaces={"a": 6}, reserved_percent=10)
    farm = [ask(of, rank=Rank.LOW) for _ in range(3)]
    assert granted(*farm, ask(of, rank=Rank.GATE)) == [True, True, False, True]


def test_namespaces_take_turns_and_high_counts_only_at_home():
    of = slots(2)
    ask(of, "a")
    ranks = {"a1": Rank.NORMAL, "a2": Rank.HIGH, "a3": Rank.HIGH, "c1": Rank.LOW, "b1": Rank.NORMAL, "b2": Rank.NORMAL}
    waiting = {name: ask(of, name[0], rank) for name, rank in (ranks | {"a4": Rank.GATE}).items()}
    assert order(of, waiting) == "a4 b1 a2 b2 a3 a1 c1"


def test_the_older_goes_first_in_whatever_order_they_were_seen():
    of = slots(2)
    ask(of)
    assert order(of, {"new": ask(of, since=20), "old": ask(of, since=10, size=1)}) == "old new"


def test_a_namespace_at_its_limit_holds_up_no_other():
    of = slots(6, per_namespace=2)
    assert granted(ask(of, "a"), ask(of, "a", Rank.GATE), ask(of, "b", Rank.LOW)) == [True, False, True]


def test_the_namespace_with_fewer_sandboxes_goes_first_though_it_was_served_last():
    of = slots(3)
    ask(of, "a"), (last := ask(of, "b", size=1))
    waiting = ask(of, "a", size=1), ask(of, "b", size=1)
    of.release(last)
    assert granted(*waiting) == [False, True]


@pytest.mark.parametrize("held_by", [{"namespaces": {"a": 2}}, {"caps": {"p": 2}}])
def test_a_run_that_its_own_limit_or_quota_holds_back_has_no_claim_on_the_last_sandbox(held_by):
    busy = Counter({TOTAL: 2, ("namespace", "a"): 2, ("place", "p"): 2})
    settings = Concurrency(sandboxes=3, reserved_percent=0, namespaces=held_by.get("namespaces", {}))
    held, other = Ask("a", "p", 2, Rank.GATE), Ask("b", "q" if "caps" in held_by else "p", 1, Rank.LOW)
    assert next_turn([held, other], Room(settings, busy, caps=held_by.get("caps", {})), {}) == other


def test_all_of_a_quota_is_used_and_a_runs_rank_is_its_priority():
    room = Room(Concurrency(sandboxes=50, reserved_percent=30), Counter({("place", "p"): 2}), caps={"p": 4})
    assert not any(room.lacking(Ask("a", "p", 2, Rank.LOW)))
    assert [Rank.of(each) for each in (None, Priority.HIGH, Priority.LOW)] == [Rank.NORMAL, Rank.HIGH, Rank.LOW]


def test_small_runs_do_not_starve_a_large_one():
    of = slots(4)
    first, large, small = ask(of), ask(of, size=4), ask(of, size=1)
    assert granted(large, small) == [False, False]
    of.release(first)
    assert granted(large, small) == [True, False]


def test_a_run_that_could_never_fit_is_refused():
    with pytest.raises(NoEvidenceError, match="needs 3 sandboxes at once, and namespace a may have 2"):
        ask(slots(10, per_namespace=2), size=3)


def test_a_spare_gives_way_and_one_in_use_does_not():
    of, evicted = slots(3), []
    spares = [of.spare(Ask("a", "p", 1, Rank.GATE), "run", lambda n=n: evicted.append(n)) for n in range(4)]
    of.use(spares[2], Rank.GATE)
    assert granted(*spares) == [True, True, True, False]
    assert (granted(ask(of, rank=Rank.LOW), ask(of, size=1)), evicted) == ([True, False], [1, 0])


def test_a_full_quota_is_waited_for_in_order_and_holds_up_no_other_place():
    async def scenario():
        of = slots(20)
        running = ask(of)
        of.quota_full(ask(of))
        low, gate, elsewhere = ask(of, rank=Rank.LOW), ask(of, rank=Rank.GATE), ask(of, rank=Rank.LOW, place="q")
        assert granted(low, gate, elsewhere) == [False, False, True]
        of.release(running)
        assert granted(low, gate) == [False, True]

    asyncio.run(scenario())


@pytest.mark.parametrize(("rank", "kept"), [(Rank.NORMAL, 0), (Rank.SPARE, 1)])
def test_spares_leave_a_quota_that_has_refused_work_until_it_has_room_again(monkeypatch, rank, kept):
    monkeypatch.setattr("proofplane.controllers.slots._QUOTA_SECONDS", 0)

    async def scenario():
        of = slots(20)
        for place in "pq":
            of.spare(Ask("", place, 1, Rank.SPARE), "pool", list)
        of.quota_full(ask(of, rank=rank))
        refill = of.spare(Ask("", "p", 1, Rank.SPARE), "pool", list)
        assert (of.room.idle["place", "p"], of.room.idle["place", "q"], granted(refill)) == (kept, 1, [False])
        await asyncio.wait_for(refill.granted.wait(), 10)

    asyncio.run(scenario())


def test_a_farm_starts_few_at_once_and_others_do_not_wait_for_that():
    async def scenario():
        of = slots(50, starting=4)
        farm = [ask(of, rank=Rank.LOW) for _ in range(3)]
        other = ask(of)
        assert all(granted(other))
        of.started(farm[0])
        assert granted(*farm, other) == [True, True, False, True]
        of.release(other)
        assert all(granted(*farm))

    asyncio.run(scenario())


def test_what_an_earlier_operator_left_running_counts_once():
    async def scenario():
        of = slots(3)
        of.inherit([("run", "p")] * 2)
        new, resumed = ask(of), of.ask(Ask("a", "p", 2, Rank.LOW), "run", started=True)
        assert (granted(new, resumed), of.room.busy[TOTAL]) == ([False, True], 2)

    asyncio.run(scenario())


def test_a_run_whose_jobs_were_made_but_not_recorded_does_not_queue_with_them_running():
    async def scenario():
        of = slots(3)
        of.inherit([("run", "p"), ("run", "p"), ("runbook", "p")])
        older, resumed = ask(of, rank=Rank.HIGH), of.ask(Ask("a", "p", 2, Rank.LOW), "run")
        of.spare(Ask("a", "p", 1, Rank.GATE), "runbook", list)
        assert (granted(older, resumed), of.room.busy[TOTAL]) == ([False, True], 2)

    asyncio.run(scenario())


def test_what_was_left_running_counts_until_its_jobs_are_gone():
    of = slots(4)
    of.inherit([("kept", "p"), ("kept", "p"), ("swept", "p")])
    waiting = ask(of)
    of.forget_all_but({"kept", "swept"})
    assert (granted(waiting), of.owners) == ([False], set())
    of.forget_all_but({"kept"})
    assert (granted(waiting), of.room.busy[TOTAL]) == ([True], 4)


def test_only_a_quota_that_time_can_lift_is_waited_for():
    full = 'pods "sandbox-1" is forbidden: exceeded quota: few, requested: pods=1, used: pods=2, limited: pods=2'
    assert (pods.is_quota(full), pods.quota_name(full)) == (True, "few")
    assert not pods.is_quota('pods "sandbox-1" is forbidden: failed quota: few: must specify limits.cpu')
    assert pods.is_quota('pods "sandbox-1" is forbidden: status unknown for quota: few, resources: pods')
    assert pods.is_refusal(full)


asks = st.builds(Ask, st.sampled_from("abc"), st.just("p"), st.integers(1, 4), st.sampled_from(Rank))


@settings(max_examples=40)
@given(st.lists(asks | st.integers(0, 30), max_size=40), st.integers(0, 40))
def test_no_limit_is_ever_passed_and_everyone_is_served(events, reserve):
    of, holds = slots(8, per_namespace=5, reserved_percent=reserve), []
    for event in events:
        if isinstance(event, Ask):
            holds.append(of.spare(event, "x", list) if event.rank == Rank.SPARE else of.ask(event, "x"))
        elif held := [*of.busy, *of.idle]:
            of.release(held[event % len(held)])
        counts = sum((Counter({hold.ask.namespace: hold.ask.size}) for hold in (*of.busy, *of.idle)), Counter())
        assert counts.total() <= 8
        assert max(counts.values(), default=0) <= 5
    while held := [*of.busy, *of.idle]:
        of.release(held[0])
    assert all(granted(*holds))
    assert not any((of.room.busy, of.room.idle, of.queues))
