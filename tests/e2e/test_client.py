"""The API client against the real server: credentials that lapse, pages, watches and lost answers."""

import asyncio
import json
import secrets
from contextlib import aclosing
from datetime import timedelta

import kopf
import pytest
import yaml
from chaos.node import Node
from support.kube import resource

from proofplane.adapters.kube import client
from proofplane.adapters.kube.client import CONFIG_MAPS, EVENTS, RUNBOOK_RUNS, ApiError, Kind, Kube
from proofplane.adapters.tasks import first_of
from proofplane.api.settings import Concurrency
from proofplane.api.submissions import Answer, ToolCall
from proofplane.app import watches
from proofplane.app.queue import Queue
from proofplane.app.resync import Resync
from proofplane.controllers.inbox import Inbox
from proofplane.controllers.slots import Slots

WHO = Kind("authentication.k8s.io/v1", "selfsubjectreviews").at()
MAPS = CONFIG_MAPS.at("default")


@pytest.fixture
def as_user(cluster, tmp_path):
    """Runs a scenario with the cluster's kubeconfig, its user changed."""

    def run(scenario, change=lambda user: user):
        config = yaml.safe_load(cluster.kubeconfig.read_text())
        config["users"][0]["user"] = change(config["users"][0]["user"])
        (tmp_path / "config").write_text(json.dumps(config))

        async def connected():
            async with aclosing(await Kube.for_user(file=str(tmp_path / "config"))) as kube, asyncio.timeout(60):
                return await scenario(kube)

        return asyncio.run(connected())

    return run


@pytest.fixture
def label(kubectl):
    yield (name := f"test-{secrets.token_hex(4)}")
    kubectl("delete", "configmaps,events", "-n", "default", "-l", name)


@pytest.fixture
def token(kubectl):
    return kubectl("create", "token", "proofplane", "-n", "proofplane-system").strip()


async def who(kube):
    return (await kube.create(WHO, {}))["status"]["userInfo"]


def config_map(label, number):
    return {"metadata": {"name": f"{label}-{number}", "labels": {label: ""}}}


@pytest.mark.parametrize("renewed", [True, False])
def test_a_plugin_is_run_again_once_when_its_token_is_refused(as_user, token, tmp_path, monkeypatch, renewed):
    (tmp_path / "netrc").write_text("default login someone password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    version = "client.authentication.k8s.io/v1"
    plugin = {"apiVersion": version, "command": "sh", "args": ["-c", f"cd {tmp_path}; echo >>calls; cat answer"]}

    def answer(token):
        credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}
        (tmp_path / "answer").write_text(json.dumps(credential))

    async def scenario(kube):
        answer(token if renewed else "lapsed")
        return await asyncio.gather(*(who(kube) for _ in range(5)), return_exceptions=True)

    answer("lapsed")
    for each in as_user(scenario, lambda _: {"exec": plugin}):
        assert each["username"].endswith(":proofplane") if renewed else isinstance(each, ApiError)
    assert (tmp_path / "calls").read_text() == "\n\n"


def test_a_kubeconfig_that_impersonates_does_not_act_as_its_owner(as_user):
    found = as_user(who, lambda user: user | {"as": "ann", "as-groups": ["ops"], "as-user-extra": {"a/b": ["c"]}})
    assert (found["username"], found["groups"][0], found["extra"]) == ("ann", "ops", {"a/b": ["c"]})


def test_a_watch_lists_once_in_pages_and_goes_on_where_it_ended(as_user, label, monkeypatch):
    monkeypatch.setattr(client, "_PAGE", 2)
    monkeypatch.setattr(client, "_WATCH_SECONDS", 2)

    async def scenario(kube):
        for number in range(3):
            await kube.create(MAPS, config_map(label, number))
        async with aclosing(kube.changes(MAPS, labelSelector=label)) as changes:
            first, later = await anext(changes), asyncio.ensure_future(anext(changes))
            await asyncio.sleep(2.5)
            await kube.create(MAPS, config_map(label, 3))
            return [(kind, len(items)) for kind, items in (first, await later)]

    assert as_user(scenario) == [("LISTED", 3), ("ADDED", 1)]


def test_a_list_and_a_watch_go_on_after_etcd_has_dropped_their_version(as_user, cluster, label):
    """With Events, which no cache answers for. Only a 410 shows what came later: in the pages, or as a new list."""
    events = EVENTS.at("default")

    async def scenario(kube):
        async def create(*numbers):
            for number in numbers:
                await kube.create(events, config_map(label, number) | {"involvedObject": {"namespace": "default"}})

        await create(0, 1)
        pages = kube.each(events, 1, labelSelector=label)
        async with aclosing(kube.changes(events, labelSelector=label)) as changes:
            listed, watched = [await anext(pages)], [await anext(changes)]
            await create(2, 3)
            Node(cluster.home).compact()
            listed += [each async for each in pages]
            watched.append(await anext(changes))
        return [each["metadata"]["name"][-1] for each in listed], [(kind, len(items)) for kind, items in watched]

    assert as_user(scenario) == (list("0123"), [("LISTED", 2), ("LISTED", 4)])


def test_the_resync_wakes_a_run_whose_deletion_no_watch_has_shown(as_user, label):
    async def scenario(kube):
        woken = asyncio.Queue()

        async def drive(_, name, changed):
            if name == label:
                await changed.wait()
                woken.put_nowait(name)

        async with aclosing(Queue("RunbookRun", drive)) as queue, asyncio.timeout(20):
            queue.add(("default", label))
            resync = Resync(kube, [], {RUNBOOK_RUNS: queue}, set, Slots(Concurrency(sandboxes=1)), [])
            return await first_of(woken.get(), resync.forever())

    assert as_user(scenario) == label


def test_an_answer_that_may_have_been_stored_is_not_judged_again(as_user, label):
    faults, judged = [TimeoutError()], []

    async def fail_once():
        if faults:
            raise faults.pop()

    def judge(uid):
        judged.append(uid)
        return Answer(phase="Refused")

    async def scenario(kube):
        inbox = Inbox(kube.behind(fail_once), "EarnedTool", (ToolCall,))
        call = resource("ToolCall", {"user": "ann", "tool": label})
        key = await inbox.put(call | {"metadata": call["metadata"] | {"uid": "gone", "resourceVersion": "1"}})
        with pytest.raises(TimeoutError):
            await inbox.answer(key, judge)
        await inbox.answer(key, judge)
        return inbox.waiting(key)

    assert (as_user(scenario), judged) == ([], ["gone"])


def test_what_etcd_has_no_room_for_is_a_refusal_and_no_outage(as_user, label):
    body = config_map(label, 0) | {"revision": 1, "data": {"text": "é" * 800_000}}
    with pytest.raises(ApiError, match="etcdserver: request is too large") as refusal:
        as_user(lambda kube: kube.create(Kind("apps/v1", "controllerrevisions").at("default"), body))
    assert refusal.value.status == 413


@pytest.mark.full
def test_kopf_goes_on_watching_after_a_refused_token_and_a_lapsed_login(as_user, token):
    async def scenario(kube):
        registry, seen, settings, logins = kopf.OperatorRegistry(), asyncio.Event(), watches.settings(), []
        settings.watching.server_timeout = 1
        log_in = watches.connection(kube.login, timedelta(seconds=2))

        @kopf.on.login(registry=registry)
        async def counted(**_):
            kube.login.configuration.api_key["BearerToken"] = f"Bearer {token if len(logins) > 1 else 'refused'}"
            logins.append(await log_in())
            return logins[-1]

        @kopf.on.event("sandboxprofiles", registry=registry)
        async def changed(**_):
            seen.set()

        stop = asyncio.Event()
        watching = asyncio.create_task(
            kopf.operator(registry=registry, settings=settings, clusterwide=True, standalone=True, stop_flag=stop)
        )
        while len(logins) < 5 and not watching.done():
            await asyncio.sleep(0.1)
        outcome = seen.is_set(), watching.done()
        stop.set()
        await watching
        return outcome

    assert as_user(scenario, lambda _: {"token": token}) == (True, False)
