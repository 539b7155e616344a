"""A live copy of one kind of resource, kept by list and watch."""

import http.client
import json
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import closing

from proofplane.adapters.devcluster.node import layout
from proofplane.adapters.devcluster.policy.translation import Resource

_WATCH_SECONDS = 600
_ONLY_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


class Mirror:
    def __init__(self, path: str, changed: Callable[[], None], *, only_labels: bool) -> None:
        self._path = path
        self._changed = changed
        self._only_labels = only_labels
        self._lock = threading.Lock()
        self._resources: dict[str, Resource] | None = None

    def snapshot(self) -> dict[str, Resource] | None:
        """The resources by UID, or None while they may be out of date."""
        with self._lock:
            return None if self._resources is None else dict(self._resources)

    def follow(self) -> None:
        while True:
            try:
                self._list_and_watch()
            except (OSError, ValueError, http.client.HTTPException) as error:
                print(f"Watching {self._path} failed: {error}", flush=True)
                self._resources = None
                time.sleep(0.5)

    def _list_and_watch(self) -> None:
        context = ssl.create_default_context(cafile=layout.STATE / "pki" / "ca.crt")
        context.load_cert_chain(layout.STATE / "pki" / "admin.pem")
        api = http.client.HTTPSConnection("127.0.0.1", layout.API_PORT, context=context, timeout=_WATCH_SECONDS + 30)
        with closing(api):
            listing = json.load(self._get(api, "", "List"))
            resources = self._resources = {item["metadata"]["uid"]: item for item in listing["items"] or []}
            self._changed()
            version = listing["metadata"]["resourceVersion"]
            for line in self._get(api, f"?watch=true&timeoutSeconds={_WATCH_SECONDS}&resourceVersion={version}", ""):
                self._record(resources, json.loads(line))
        self._resources = None

    def _get(self, api: http.client.HTTPSConnection, query: str, suffix: str) -> http.client.HTTPResponse:
        accept = _ONLY_METADATA.format(suffix) if self._only_labels else "application/json"
        api.request("GET", self._path + query, headers={"Accept": accept})
        response = api.getresponse()
        if response.status != http.HTTPStatus.OK:
            raise http.client.HTTPException(f"HTTP {response.status}")
        return response

    def _record(self, resources: dict[str, Resource], event: Resource) -> None:
        if event["type"] == "ERROR":
            raise http.client.HTTPException(event["object"].get("message"))
        resource = event["object"]
        uid = resource["metadata"]["uid"]
        with self._lock:
            before = resources.pop(uid, None)
            if event["type"] != "DELETED":
                resources[uid] = resource
        if before is None or event["type"] == "DELETED" or _essence(before) != _essence(resource):
            self._changed()


def _essence(resource: Resource) -> object:
    return resource["metadata"].get("labels"), resource.get("spec")
