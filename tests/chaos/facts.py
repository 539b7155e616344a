"""Gathers what the checker needs, as plain JSON: from the audit log, the receipts, the store and the live objects."""

import json
import zlib
from collections import defaultdict

from chaos.people import is_released, page
from chaos.tenant import LETTERS, SUBJECTS, insist
from support.kube import SANDBOXES, SYSTEM

from proofplane.adapters.kube import receipt_store
from proofplane.adapters.kube.client import CONFIG_MAPS, JOBS, SECRETS
from proofplane.adapters.kube.target import KINDS


async def leftovers(kube, stage):
    jobs = await insist(kube.versions, JOBS.at(SANDBOXES), labelSelector=f"proofplane.dev/profile={stage.name}")
    secrets = [name for site in stage.sites for name in await insist(kube.versions, SECRETS.at(site))]
    ledgers = await insist(kube.list, CONFIG_MAPS.at(SYSTEM), labelSelector="proofplane.dev/open")
    about = (each["data"]["about"].split() for each in ledgers)
    return {
        "jobs": list(jobs),
        "secrets": secrets,
        "openLedgers": [name for namespace, name in about if namespace == stage.name],
    }


async def gather(kube, stage, lives):
    async def listed(kinds):
        return [each for kind in kinds for each in await insist(kube.list, kind.at(stage.name))]

    statuses = {each["metadata"]["uid"]: _brief(each["status"]) for each in await listed(SUBJECTS.values())}
    letters, config_maps, log = await listed(LETTERS.values()), await listed([CONFIG_MAPS]), _AuditLog(stage)
    targets = [each for site in stage.sites for each in await insist(kube.list, KINDS["Deployment"].at(site))]
    released, subjects = {each["metadata"]["name"] for each in targets if is_released(each)}, {}
    for life in lives:
        name, case = life.name, life.case
        history = {"ledger": log.ledgers[name], "changes": log.changes[name], "released": name in released}
        history |= {"lives": [], "letters": [], "receipts": []}
        found = {"uid": life.uid, "case": case.name, "truth": case.truth, "status": statuses.get(life.uid)}
        posts = await insist(kube.get, page(life.id)) if case.kind == "RunbookRun" else []
        found |= {"writes": log.statuses[life.uid], "effects": list(map(json.loads, posts))}
        subjects.setdefault(name, {"kind": case.kind, "name": name, **history})["lives"].append(found)
    for each in letters:
        name = each["metadata"]["name"]
        answer = {"kind": each["kind"], "name": name, "uid": each["metadata"]["uid"], "phase": each["status"]["phase"]}
        subjects[name.rpartition("-")[0]]["letters"].append(answer)
    for each in config_maps:
        name, labels = each["metadata"]["name"], each["metadata"].get("labels", {})
        for subject in (subjects[value] for value in labels.values() if value in subjects):
            stored = {"name": name, "bundle": receipt_store.bundle_of(each), "writes": log.config_maps[name]}
            subject["receipts"].append(stored)
    key = stage.kubectl.cli("receipt", "key").stdout
    return {"key": key, "subjects": list(subjects.values()), **await leftovers(kube, stage)}


def _brief(status):
    entries = status.get("record", {}).get("entries", [])
    return {
        **{name: status.get(name) for name in ("phase", "verdict", "reason", "message", "receipt")},
        "ready": any((each["type"], each["status"]) == ("Ready", "True") for each in status.get("conditions", [])),
        "steps": {each["name"]: each["state"] for each in status.get("steps", [])},
        "record": [zlib.crc32(each.encode()) for each in entries],
    }


def audit_folder(cluster):
    folder = cluster.home.state / "audit"
    assert folder.is_dir(), "this cluster keeps no audit log: run `proofplane cluster down`, then try again"
    return folder


class _AuditLog:
    """The writes that succeeded. Conditional ones are put in the order of the versions that they replaced."""

    def __init__(self, stage):
        self.statuses, self.ledgers, self.changes, self.config_maps = (defaultdict(list) for _ in range(4))
        for path in sorted(audit_folder(stage.kubectl.cluster).iterdir()):
            with path.open() as lines:
                for event in (json.loads(each) for each in lines if stage.name in each and each.endswith("}\n")):
                    if event["responseStatus"]["code"] < 300 and "dryRun" not in event["requestURI"]:
                        self._note(event)
        for writes in (*self.statuses.values(), *self.ledgers.values()):
            writes.sort(key=lambda each: each["version"])
        first = f"{stage.evidence['fix']['name']}-receipt"
        assert any(name.startswith(first) for name in self.config_maps), "the audit log has lost the trial's start"

    def _note(self, event):
        about, body, at = event["objectRef"], event.get("requestObject", {}), event["requestReceivedTimestamp"]
        version = int(body.get("metadata", {}).get("resourceVersion", 0))
        if about.get("subresource") == "status":
            self.statuses[body["metadata"]["uid"]].append(_brief(body["status"]) | {"version": version, "at": at})
        elif about["resource"] == "deployments":
            if is_released(event["responseObject"]) and ":kube-system:" not in event["user"]["username"]:
                self.changes[about["name"]].append({"by": event["impersonatedUser"]["username"], "at": at})
        elif about["namespace"] != SYSTEM:
            self.config_maps[about.get("name", "")].append({"verb": event["verb"], "at": at})
        elif body["metadata"].get("labels", {}).get("proofplane.dev/memory") == "tool":
            ledger = json.loads(body["data"]["value"])
            claim = (ledger.get("claim") or {}).get("source")
            entry = {"uid": ledger["tool"]["uid"], "step": ledger["step"], "claim": claim, "version": version}
            self.ledgers[ledger["tool"]["name"]].append(entry)
