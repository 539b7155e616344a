"""The target's objects: which part of each is its revision, and how an edit reads and writes it."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from math import ceil
from typing import Any

from proofplane.api.base import GROUP, Json
from proofplane.api.errors import NoEvidenceError
from proofplane.api.tool import Target
from proofplane.receipts import chain
from proofplane.receipts.tool import Edit, ObjectKind, Pinned

MARKER, CANARY = f"{GROUP}/capability", f"{GROUP}/canary"
_VOIDED = f"{GROUP}/voided"
Objects = Mapping[ObjectKind, Json]


def named(target: Target) -> dict[ObjectKind, str]:
    found: dict[ObjectKind, str | None] = {
        "Deployment": target.deployment,
        "Service": target.service,
        "HTTPRoute": target.http_route,
    }
    return {kind: name for kind, name in found.items() if name}


def marker(body: Json) -> str:
    """The nonce of the last capability that changed it, and after a space who used that."""
    return str(body["metadata"].get("annotations", {}).get(MARKER, ""))


def nonce(body: Json) -> str:
    return marker(body).partition(" ")[0]


def guarded(kind: ObjectKind, body: Json) -> Any:
    spec = body["spec"]
    if kind == "Deployment":
        return {"template": spec["template"], "paused": spec.get("paused", False)}
    return spec.get("selector") if kind == "Service" else spec


def revision(kind: ObjectKind, body: Json) -> str:
    """With the marker, a revision that a capability has left never comes back."""
    return chain.digest([body["metadata"]["uid"], nonce(body), guarded(kind, body)])


def pin(objects: Objects) -> list[Pinned]:
    return [
        Pinned(kind=kind, name=body["metadata"]["name"], uid=body["metadata"]["uid"], revision=revision(kind, body))
        for kind, body in objects.items()
    ]


def container(deployment: Json, name: str | None) -> Json:
    for each in _containers(deployment):
        if name in (None, each["name"]):
            return each
    raise NoEvidenceError("NoSuchContainer", f"deployment/{deployment['metadata']['name']} has no container {name}")


def read(body: Json, edit: Edit) -> Any:
    spec = body["spec"]
    if edit.part == "weights":
        return [[each.get("weight", 1) for each in rule.get("backendRefs", [])] for rule in spec.get("rules", [])]
    if edit.part in ("selector", "paused"):
        return spec.get(edit.part) or None
    found = next((each for each in _containers(body) if each["name"] == edit.key), None)
    if edit.part == "env" and found:
        # Only the variables that it sets: an edit goes into the receipt, and the others may be secrets.
        present = {each["name"]: each for each in found.get("env", [])}
        return [present[each["name"]] for each in edit.after if each["name"] in present]
    return found if edit.part == "adapter" or found is None else found.get(edit.part)


def edited(body: Json, edits: Iterable[Edit], mark: str, *, back: bool = False) -> Json:
    body = deepcopy(body)
    for edit in edits:
        _write(body, edit, deepcopy(edit.before if back else edit.after))
    body["metadata"].setdefault("annotations", {})[MARKER] = mark
    return body


def voided(capability: str, body: Json) -> Json | None:
    """With a note that the capability with this nonce was cut off before it got here. None if it did get here."""
    if nonce(body) == capability:
        return None
    body = deepcopy(body)
    body["metadata"].setdefault("annotations", {})[_VOIDED] = capability
    return body


def rolled_out(deployment: Json) -> bool:
    """As `kubectl rollout status` has it. A Deployment with no replicas shows nothing, and is not."""
    status, wanted = deployment.get("status", {}), deployment["spec"]["replicas"]
    seen = status.get("observedGeneration", 0) >= deployment["metadata"]["generation"]
    updated, running, available = (status.get(key, 0) for key in ("updatedReplicas", "replicas", "availableReplicas"))
    return bool(seen and 0 < wanted <= updated == running <= available)


def canary_name(deployment: str, nonce: str) -> str:
    return f"{deployment[:40].rstrip('-.')}-canary-{nonce[:8]}"


def canary(edited_deployment: Json, percent: int) -> Json:
    """A second Deployment whose pods the same Services select: at least one, and at least that share of all."""
    metadata, spec, id_ = edited_deployment["metadata"], edited_deployment["spec"], nonce(edited_deployment)
    template, selector = deepcopy(spec["template"]), deepcopy(spec["selector"])
    template["metadata"]["labels"][CANARY] = selector.setdefault("matchLabels", {})[CANARY] = id_
    template["metadata"]["labels"][f"{GROUP}/track"] = "canary"
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": metadata["name"], "uid": metadata["uid"]}
    replicas = max(1, ceil(spec["replicas"] * percent / (100 - percent)))
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": canary_name(metadata["name"], id_), "labels": {CANARY: id_}, "ownerReferences": [owner]},
        "spec": {"replicas": replicas, "selector": selector, "template": template},
    }


def canary_health(pods: Sequence[Json], replicas: int) -> tuple[bool, str | None]:
    """Whether all are ready, and what shows that waiting will not help."""
    ready = 0
    for pod in pods:
        status = pod.get("status", {})
        for each in status.get("containerStatuses", []):
            if each.get("restartCount") or "terminated" in each.get("state", {}):
                return False, f"container {each['name']} of pod {pod['metadata']['name']} has ended"
        ready += any((each["type"], each["status"]) == ("Ready", "True") for each in status.get("conditions", []))
    return ready >= replicas, None


def _containers(deployment: Json) -> list[Json]:
    containers: list[Json] = deployment["spec"]["template"]["spec"]["containers"]
    return containers


def _write(body: Json, edit: Edit, value: Any) -> None:
    if edit.part == "weights":
        for rule, weights in zip(body["spec"]["rules"], value, strict=True):
            for backend, weight in zip(rule.get("backendRefs", []), weights, strict=True):
                backend["weight"] = weight
    elif edit.part == "adapter":
        others = [each for each in _containers(body) if each["name"] != edit.key]
        _containers(body)[:] = [*others, value] if value else others
    else:
        if edit.part == "env":
            value = _merged(container(body, edit.key).get("env", []), value, {each["name"] for each in edit.after})
        holder = body["spec"] if edit.part in ("selector", "paused") else container(body, edit.key)
        holder.pop(edit.part, None)
        holder |= {edit.part: value} if value else {}


def _merged(variables: list[Json], given: list[Json], names: set[str]) -> list[Json]:
    """Each keeps its place, since later ones can refer to earlier ones. Those of `names` that are not given go."""
    new, old = {each["name"]: each for each in given}, {each["name"] for each in variables}
    kept = [new.get(each["name"], each) for each in variables if each["name"] in new or each["name"] not in names]
    return [*kept, *(each for each in given if each["name"] not in old)]
