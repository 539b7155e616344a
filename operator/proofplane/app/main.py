"""The operator process. kopf watches and only enqueues; the controllers read live state and do the rest."""

import asyncio
import logging
import os
import sys
from contextlib import aclosing
from typing import Any

import kopf

from proofplane.adapters.git.service import GitService
from proofplane.adapters.kube import keys
from proofplane.adapters.kube.client import Kube
from proofplane.adapters.tasks import first_of
from proofplane.api.base import GROUP, VERSION
from proofplane.api.errors import InputError
from proofplane.api.profile import SandboxProfile
from proofplane.api.proofrun import ProofRun
from proofplane.api.settings import Settings
from proofplane.app import logs, metrics
from proofplane.app.endpoints import Endpoints
from proofplane.app.queue import Key, Queue
from proofplane.app.resync import UNFINISHED, Resync
from proofplane.controllers.profile import ProfileController
from proofplane.controllers.proofrun.cluster import ProofRunController
from proofplane.controllers.proofrun.sources import Sources


def _handlers(resync: Resync) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry)(kopf.login_with_service_account)

    @kopf.index(GROUP, VERSION, ProofRun.plural, id="unfinished", registry=registry)
    async def unfinished(namespace: str | None, name: str | None, **_: Any) -> dict[Key, bool]:
        return {(namespace or "", name or ""): True}

    @kopf.on.event(GROUP, VERSION, ProofRun.plural, registry=registry)
    async def run_changed(namespace: str | None, name: str | None, **indexes: Any) -> None:
        resync.is_watched = indexes["unfinished"].__contains__
        resync.runs.add((namespace or "", name or ""))

    @kopf.on.event(GROUP, VERSION, SandboxProfile.plural, registry=registry)
    async def profile_changed(name: str | None, **_: Any) -> None:
        resync.profiles.add(("", name or ""))

    return registry


def _watch_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.watching.server_timeout = 240
    settings.watching.client_timeout = 270
    settings.watching.field_selectors[GROUP, ProofRun.plural] = UNFINISHED
    return settings


async def serve(settings: Settings, address: str) -> None:
    async with aclosing(Kube.in_cluster()) as kube, aclosing(GitService()) as git:
        key = await keys.signing_key(kube, settings.namespace, settings.signing_secret, generate=settings.generate_key)
        profiles = ProfileController(kube, settings, address)
        runs = ProofRunController(kube, settings, key, profiles, Sources(kube, git, settings), metrics.count_run)
        resync = Resync(
            kube,
            settings.sandbox_namespaces,
            runs=Queue("ProofRun", runs.reconcile),
            profiles=Queue("SandboxProfile", lambda _, name, __: profiles.reconcile(name)),
            probing=profiles.probing,
        )
        ready = asyncio.Event()
        endpoints = Endpoints(runs, ready.is_set, lambda: resync.blind)
        async with endpoints.listening(), aclosing(resync.runs), aclosing(resync.profiles):
            watching = kopf.operator(
                registry=_handlers(resync),
                settings=_watch_settings(),
                clusterwide=True,
                standalone=True,
                ready_flag=ready,
            )
            await first_of(watching, resync.forever())


def main() -> None:
    settings = Settings.model_validate_json(os.environ["PROOFPLANE_SETTINGS"])
    logs.configure(settings.log_level)
    try:
        asyncio.run(serve(settings, os.environ["POD_IP"]))
    except InputError as error:
        logging.critical(error)
        sys.exit(2)


if __name__ == "__main__":
    main()
