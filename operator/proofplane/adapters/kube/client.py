"""One long-lived API client, with dict bodies, strict validation and a time-out on every call."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import aclosing, suppress
from copy import copy
from typing import Any, NamedTuple
from urllib.parse import quote

import aiohttp

from proofplane.adapters.kube.login import Login, impersonating
from proofplane.adapters.kube.readiness import Readiness
from proofplane.api.base import API_VERSION, FINISHED, Json
from proofplane.api.tool_result import ENDED


class Kind(NamedTuple):
    api_version: str
    plural: str

    def at(self, namespace: str = "", name: str = "") -> str:
        group = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{group}{scope}/{self.plural}/{quote(name, safe=':')}".rstrip("/")


CONFIG_MAPS, SECRETS, PODS = Kind("v1", "configmaps"), Kind("v1", "secrets"), Kind("v1", "pods")
EVENTS, SERVICES = Kind("v1", "events"), Kind("v1", "services")
JOBS, POLICIES = Kind("batch/v1", "jobs"), Kind("networking.k8s.io/v1", "networkpolicies")
LEASES = Kind("coordination.k8s.io/v1", "leases")
ENDPOINT_SLICES = Kind("discovery.k8s.io/v1", "endpointslices")
RUNS, PROFILES = Kind(API_VERSION, "proofruns"), Kind(API_VERSION, "sandboxprofiles")
REPLAYS = Kind(API_VERSION, "causalreplays")
RUNBOOKS, RUNBOOK_RUNS = Kind(API_VERSION, "runbooks"), Kind(API_VERSION, "runbookruns")
CLAIMS, APPROVALS = Kind(API_VERSION, "stepclaims"), Kind(API_VERSION, "approvals")
TOOLS, PROPOSALS = Kind(API_VERSION, "earnedtools"), Kind(API_VERSION, "proposals")
CALLS, HOLDOUTS = Kind(API_VERSION, "toolcalls"), Kind(API_VERSION, "holdoutreports")
RUN_KINDS = {"ProofRun": RUNS, "CausalReplay": REPLAYS, "RunbookRun": RUNBOOK_RUNS}
ADMISSION = "admissionregistration.k8s.io/v1"
WEBHOOKS = [
    Kind(ADMISSION, f"{each}webhookconfigurations").at(name="proofplane") for each in ("validating", "mutating")
]
UNFINISHED = ",".join(f"status.phase!={phase}" for phase in FINISHED)
UNENDED = ",".join(f"status.phase!={phase}" for phase in ENDED)
UNANSWERED = "status.phase=Pending"
LISTED, DELETED = "LISTED", "DELETED"
_TOO_LARGE = ("etcdserver: request is too large", "trying to send message larger than max")


class ApiError(Exception):
    def __init__(self, status: int, body: str) -> None:
        self.resume: str | None = None  # For a list whose pages have expired.
        with suppress(ValueError, KeyError, TypeError):
            found = json.loads(body)
            body = str(found["message"])
            self.resume = found["metadata"]["continue"]
        super().__init__(body.strip() or f"HTTP {status}")
        # What etcd has no room for comes as a 500, though nothing was written and no retry can help.
        self.status = 413 if status == 500 and any(each in body for each in _TOO_LARGE) else status


TRANSIENT = (ApiError, aiohttp.ClientError, TimeoutError, ConnectionError)
_CALL = aiohttp.ClientTimeout(total=30)
_WATCH_SECONDS = 120
_TRIES, _LONGEST_PAUSE_SECONDS = 10, 30
_PAGE = 500
_BRIEF = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}


def pause_for(method: str, status: int, retry_after: str | None) -> int | None:
    """Seconds until a refused call may be repeated. A write that got a 5xx may have been carried out."""
    if status != 429 and not (method == "GET" and status >= 500 and retry_after):
        return None
    # A proxy may give a date.
    return min(int(retry_after), _LONGEST_PAUSE_SECONDS) if retry_after and retry_after.isdecimal() else 1


def _unescaped(body: object) -> str:
    """Escaped, text that etcd would store can outgrow the 3 MiB of a request. Only a lone surrogate must be."""
    return json.dumps(body, ensure_ascii=False).encode(errors="backslashreplace").decode()


class Kube:
    def __init__(self, login: Login) -> None:
        self.login, self.namespace = login, login.namespace
        self.server: str = login.configuration.host
        self._impersonation = login.impersonation
        self.fence: Callable[[], Awaitable[None]] | None = None
        # Watches and attached sandboxes each hold a connection, so the pool has no bound of its own.
        # trust_env would add ~/.netrc's passwords, and with one there refuse any call that has a token.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            read_bufsize=2**21,
            middlewares=(Readiness(self.server),),
            json_serialize=_unescaped,
        )

    @classmethod
    def in_cluster(cls) -> "Kube":
        return cls(Login.in_cluster())

    @classmethod
    async def for_user(cls, context: str | None = None, file: str | None = None) -> "Kube":
        return cls(await Login.for_user(context, file))

    def acting_as(self, user: str, groups: Iterable[str] = (), extra: Mapping[str, str] | None = None) -> "Kube":
        """The same connection, impersonating. Only the original is to be closed."""
        other = copy(self)
        other._impersonation = impersonating(user, groups, {key: [value] for key, value in (extra or {}).items()})
        return other

    def behind(self, fence: Callable[[], Awaitable[None]]) -> "Kube":
        """The same connection, with each call held up until `fence` lets it pass."""
        other = copy(self)
        other.fence = fence
        return other

    @property
    def impersonates(self) -> bool:
        return bool(self._impersonation)

    async def aclose(self) -> None:
        await self._session.close()

    async def get(self, path: str, **query: str) -> Json:
        return await self._call("GET", path, query)

    async def find(self, path: str) -> Json | None:
        try:
            return await self.get(path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def list(self, path: str, **query: str) -> list[Json]:
        return [item async for item in self.each(path, _PAGE, brief=False, **query)]

    async def cached(self, path: str, since: str = "0", **query: str) -> Sequence[Json]:
        """From the API server's cache, no older than a version of this kind. Older etcds make any other list a scan."""
        return await self.list(path, resourceVersion=since, resourceVersionMatch="NotOlderThan", **query)

    async def versions(self, path: str, **query: str) -> dict[str, str]:
        """Each object's resourceVersion by name, without its content."""
        return {each["name"]: each["resourceVersion"] async for each in self.metadata(path, **query)}

    async def metadata(self, path: str, **query: str) -> AsyncIterator[Json]:
        """Of each object, with one page in memory at a time."""
        async for each in self.each(path, _PAGE, brief=True, **query):
            yield each["metadata"]

    async def create(self, path: str, body: Json, **query: str) -> Json:
        return await self._call("POST", path, {"fieldValidation": "Strict", **query}, json=body)

    async def create_or_get(self, kind: Kind, body: Json) -> Json:
        """With a fixed name, exactly one of any number of callers creates the object."""
        namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
        for _ in range(5):
            try:
                return await self.create(kind.at(namespace), body)
            except ApiError as error:
                if error.status != 409:
                    raise
            # A quota's own conflict is a 409 too, with nothing created.
            if found := await self.find(kind.at(namespace, name)):
                return found
        return await self.create(kind.at(namespace), body)

    async def replace(self, path: str, body: Json) -> Json:
        return await self._call("PUT", path, {"fieldValidation": "Strict"}, json=body)

    async def patch(self, path: str, body: Json) -> Json:
        merge = {"Content-Type": "application/merge-patch+json"}
        return await self._call("PATCH", path, {"fieldValidation": "Strict"}, merge, json=body)

    async def delete(self, path: str, **query: str) -> None:
        try:
            await self._call("DELETE", path, {"propagationPolicy": "Background", **query})
        except ApiError as error:
            if error.status != 404:
                raise

    async def delete_unchanged(self, path: str, metadata: Json) -> bool:
        """False if it has changed since `metadata` was read, or another has taken its name."""
        same = {name: metadata[name] for name in ("uid", "resourceVersion")}
        try:
            await self._call("DELETE", path, {}, json={"propagationPolicy": "Background", "preconditions": same})
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return error.status == 404
        return True

    async def each(self, path: str, size: int, *, brief: bool = False, **query: str) -> AsyncIterator[Json]:
        """One page in memory at a time. With `brief`, only each object's metadata."""
        async for page in self._pages(path, size, query, _BRIEF if brief else None):
            for item in page["items"] or ():
                yield item

    async def upload(self, path: str, data: Any) -> None:
        await self._call("PUT", path, {}, data=data, timeout=aiohttp.ClientTimeout(total=900))

    async def follow(self, path: str, **query: str) -> AsyncGenerator[dict[str, Json]]:
        """The matching objects by UID, now and after each change."""
        current: dict[str, Json] = {}
        async with aclosing(self.changes(path, **query)) as changes:
            async for kind, items in changes:
                current = {} if kind == LISTED else current
                current.update((item["metadata"]["uid"], item) for item in items)
                yield current
                if kind == DELETED:
                    del current[items[0]["metadata"]["uid"]]
                    yield current

    async def changes(self, path: str, **query: str) -> AsyncGenerator[tuple[str, Sequence[Json]]]:
        """All that match, then each change; and so anew after a watch that was cut or has expired."""
        failures = fruitless = 0
        while True:
            try:
                pages = [page async for page in self._pages(path, _PAGE, query)]
                failures, version = 0, pages[0]["metadata"]["resourceVersion"]
                yield LISTED, [item for page in pages for item in page.pop("items")]
                while True:
                    async for kind, item in self._watch(path, resourceVersion=version, **query):
                        fruitless, version = 0, item["metadata"]["resourceVersion"]
                        if kind != "BOOKMARK":
                            yield kind, [item]
            except TRANSIENT as error:
                failures, fruitless = failures + 1, fruitless + 1
                if failures > 60 or (isinstance(error, ApiError) and error.status in (401, 403, 404) and failures > 2):
                    raise
                await asyncio.sleep(min(0.2 * fruitless, 2))

    async def attach(self, namespace: str, pod: str, container: str) -> "aiohttp.ClientWebSocketResponse[Any]":
        async with asyncio.timeout(_CALL.total):
            return await self._session.ws_connect(
                f"{self.server}{PODS.at(namespace, pod)}/attach",
                params={"container": container, "stdin": "true", "stdout": "true", "stderr": "true"},
                protocols=["v4.channel.k8s.io"],
                headers=await self._headers(),
                timeout=aiohttp.ClientWSTimeout(ws_close=0.5),
                heartbeat=30,
                **self._options,
            )

    async def _pages(self, path: str, size: int, query: Json, headers: Json | None = None) -> AsyncIterator[Json]:
        """If etcd is compacted meanwhile, the rest is read as it is now. What existed throughout is never missed."""
        query = query | {"limit": str(size)}
        while True:
            try:
                page = await self._call("GET", path, query, headers)
            except ApiError as error:
                if error.status != 410 or error.resume in (None, query.get("continue")):
                    raise
                rest = error.resume
            else:
                rest = page["metadata"].get("continue")
                yield page
            if not rest:
                return
            query = {key: value for key, value in query.items() if not key.startswith("resourceVersion")}
            query["continue"] = rest

    async def _watch(self, path: str, **query: str) -> AsyncIterator[tuple[str, Json]]:
        """Ends without an error only when its time is up, and can then go on from the last version seen."""
        query |= {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(_WATCH_SECONDS)}
        began = time.monotonic()
        async with await self._send("GET", path, query, timeout=aiohttp.ClientTimeout(_WATCH_SECONDS + 15)) as response:
            async for line in response.content:
                if not line.endswith(b"\n"):
                    break
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 500), json.dumps(event["object"]))
                yield event["type"], event["object"]
        if time.monotonic() - began < 1:
            raise ConnectionError("the watch was closed at once")

    async def _call(self, method: str, path: str, query: Json, headers: Json | None = None, **options: Any) -> Json:
        async with await self._send(method, path, query, headers, **options) as response:
            body: Json = await response.json()
            return body

    async def _send(
        self, method: str, path: str, query: Json, headers: Json | None = None, **options: Any
    ) -> aiohttp.ClientResponse:
        # A file can be sent only once.
        for _ in range(1 if "data" in options else _TRIES):
            given, renewals = [*await self._headers(), *(headers or {}).items()], self.login.renewals
            settings: Json = {"params": query, "headers": given, "timeout": _CALL, **self._options, **options}
            response = await self._session.request(method, self.server + path, **settings)
            if response.ok:
                return response
            error = ApiError(response.status, await response.text(errors="replace"))
            if (pause := pause_for(method, response.status, response.headers.get("Retry-After"))) is not None:
                await asyncio.sleep(pause)
            elif response.status != 401 or not await self.login.renew(renewals):
                break
        raise error

    @property
    def _options(self) -> Json:
        login = self.login
        return {"ssl": login.tls, "proxy": login.proxy, "server_hostname": login.configuration.tls_server_name}

    async def _headers(self) -> Sequence[tuple[str, str]]:
        if self.fence:
            await self.fence()
        token = await self.login.authorization()
        return [("User-Agent", "proofplane"), *([("Authorization", token)] if token else []), *self._impersonation]
