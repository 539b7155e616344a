"""The operator process. kopf watches and only enqueues; the controllers read live state and do the rest."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial
from typing import Any

import kopf

from proofplane.adapters.git.service import GitService
from proofplane.adapters.kube.client import CALLS, PROFILES, REPLAYS, RUNBOOK_RUNS, RUNBOOKS, RUNS, TOOLS, Kind, Kube
from proofplane.adapters.kube.keys import Keys
from proofplane.adapters.kube.leadership import DeposedError, Leadership
from proofplane.adapters.tasks import first_of
from proofplane.api.errors import InputError
from proofplane.api.settings import Settings
from proofplane.app import logs, metrics, watches
from proofplane.app.admission import Admission
from proofplane.app.endpoints import Duty, Endpoints
from proofplane.app.queue import Queue
from proofplane.app.redemption import Redemption
from proofplane.app.resync import Resync
from proofplane.app.runbook_metrics import RunbookMeter
from proofplane.app.tool_metrics import ToolMeter
from proofplane.controllers.conduct import Bench
from proofplane.controllers.context import Context
from proofplane.controllers.examiner import Examiner
from proofplane.controllers.inbox import Inbox
from proofplane.controllers.lifecycle import Lifecycles
from proofplane.controllers.profile import ProfileController
from proofplane.controllers.proofrun import cluster as proofs
from proofplane.controllers.replay import cluster as replays
from proofplane.controllers.runbook.runbooks import RunbookController
from proofplane.controllers.runbook.runs import RunbookRunController
from proofplane.controllers.slots import Slots
from proofplane.controllers.sources import Sources
from proofplane.controllers.tool.desk import Desk
from proofplane.controllers.tool.guard import Guard
from proofplane.controllers.tool.tools import ToolController
from proofplane.controllers.tool.using import CallController


async def serve(settings: Settings, pod: str, address: str) -> None:
    """A replica that does not lead only answers its probes."""
    async with aclosing(Kube.in_cluster()) as kube:
        leadership = Leadership(kube, settings.namespace, pod)
        endpoints = Endpoints(lambda: leadership.standing_by)
        async with endpoints.listening():
            await Keys(kube, settings).check()
            await leadership.acquire()
            try:
                fenced = kube.behind(leadership.fence)
                await first_of(_keep(leadership), _lead(fenced, settings, address, endpoints, leadership.route_here))
            finally:
                await leadership.release()


async def _keep(leadership: Leadership) -> None:
    try:
        await leadership.keep()
    except DeposedError as error:
        # Work that is cancelled cleans up through the fence, which would never open again.
        logging.critical(error)
        os._exit(2)


async def _lead(
    kube: Kube, settings: Settings, address: str, endpoints: Endpoints, route_here: Callable[[], Awaitable[None]]
) -> None:
    async with aclosing(GitService()) as git, AsyncExitStack() as stack:
        keys = Keys(kube, settings)
        key, published = await keys.take_up()
        slots, meter, sources = Slots(settings.concurrency), RunbookMeter(), Sources(kube, git, settings)
        profiles = await stack.enter_async_context(aclosing(ProfileController(kube, settings, address, slots)))
        lifecycles = Lifecycles(kube, settings, key, sources)
        bench = Bench(kube, settings, key, published.ring, profiles, sources, lifecycles, metrics.count_run)
        examiner = Examiner(kube, settings.namespace, published.ring, lifecycles)
        context = Context(kube, settings, key, published.ring, profiles, examiner, meter)
        desk = Desk(context, ToolMeter(), lambda key: queues[TOOLS].add(key))
        runs, tools, calls = RunbookRunController(context), ToolController(desk), CallController(desk)
        admission = Admission(kube, settings.namespace, Guard(desk))
        queues: dict[Kind, Queue] = {
            RUNS: Queue("ProofRun", partial(proofs.reconcile, bench)),
            REPLAYS: Queue("CausalReplay", partial(replays.reconcile, bench)),
            RUNBOOK_RUNS: Queue("RunbookRun", runs.reconcile),
            RUNBOOKS: Queue("Runbook", RunbookController(context, published.revoked).reconcile),
            TOOLS: Queue("EarnedTool", tools.reconcile),
            CALLS: Queue("ToolCall", calls.reconcile),
            PROFILES: Queue("SandboxProfile", lambda _, name, __: profiles.reconcile(name)),
        }
        inboxes: dict[Kind, Inbox[Any]] = {RUNBOOK_RUNS: runs.inbox, TOOLS: tools.inbox, CALLS: calls.inbox}

        async def tend() -> None:
            meter.retire()
            for name in profiles.pool.ready:  # The watch may have missed its deletion.
                queues[PROFILES].add(("", name))
            for tool in await desk.ledgers.list_open():
                queues[TOOLS].add(tool)
            for kind, inbox in inboxes.items():
                for addressee in await inbox.collect():
                    queues[kind].add(addressee)

        def other_owners() -> set[str]:
            return profiles.probing | {profiles.pool.owner} | {each.tool.uid for each in desk.ledgers.open}

        def before_scrape() -> None:
            meter.refresh(runs.active.values())
            metrics.refresh(profiles)

        resync = Resync(
            kube, settings.sandbox_namespaces, queues, other_owners, slots, [tend, admission.publish, route_here]
        )
        await resync.inherit()
        await stack.enter_async_context(admission.listening())
        await stack.enter_async_context(Redemption(desk).listening())
        for queue in queues.values():
            stack.push_async_callback(queue.aclose)
        await route_here()
        endpoints.duty = Duty(sources, lambda: resync.blind, before_scrape)
        # kopf.operator would keep the Lease for 5 s after a signal, waiting for tasks that are not its own.
        watching = await kopf.spawn_tasks(
            registry=watches.handlers(resync, inboxes),
            settings=watches.settings(),
            clusterwide=True,
            standalone=True,
            ready_flag=endpoints.watching,
        )
        await first_of(*watching, resync.forever(), lifecycles.forever(), keys.watch(published))


def main() -> None:
    settings = Settings.model_validate_json(os.environ["PROOFPLANE_SETTINGS"])
    logs.configure(settings.log_level)
    # The first process of a container ignores a signal that has no handler. Once it leads, kopf takes this over.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(serve(settings, os.environ["POD_NAME"], os.environ["POD_IP"]))
    except InputError as error:
        logging.critical(error)
        sys.exit(2)


if __name__ == "__main__":
    main()
