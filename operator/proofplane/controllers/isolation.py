"""Opens the routes that a SandboxProfile lists, and proves that the cluster closes all others."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any

from proofplane.adapters import shim
from proofplane.adapters.kube.client import ENDPOINT_SLICES, POLICIES
from proofplane.adapters.kube.job_sandbox import JobSandbox
from proofplane.adapters.kube.pod_watch import PodWatch
from proofplane.adapters.tasks import together
from proofplane.api.base import Json
from proofplane.api.errors import NoEvidenceError, QuotaFullError
from proofplane.api.profile import Egress, SandboxProfile
from proofplane.api.result import Isolation
from proofplane.api.settings import CLOSED_PROBE_PORT, OPEN_PROBE_PORT, Settings
from proofplane.controllers.slots import Slots
from proofplane.rules import pods
from proofplane.rules.slots import Ask, Rank
from proofplane.workloads import routes, sandbox
from proofplane.workloads.step import Limits, Step

_TRUST_SECONDS, _RETRY_SECONDS = 900, 10
_PROBE_SECONDS, _QUOTA_SECONDS = 60, 2
_PROBE_TRIES = 3


@dataclass(frozen=True)
class _Probed:
    about: object  # The profile and the policies that it holds for.
    made: float
    refusal: tuple[str, str] | None
    waived: bool


class Isolator:
    def __init__(
        self,
        watch: PodWatch,
        settings: Settings,
        address: str,
        slots: Slots,
        probing: set[str],
        read: Callable[[str], Awaitable[SandboxProfile]],
    ) -> None:
        self._kube, self._watch, self._settings, self._address = watch.kube, watch, settings, address
        self._slots, self._probing, self._read = slots, probing, read
        self._probed: dict[str, _Probed] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @property
    def enforced(self) -> dict[str, bool]:
        return {name: finding.refusal is None for name, finding in self._probed.items() if not finding.waived}

    def forget(self, name: str) -> None:
        self._probed.pop(name, None)

    async def check(self, profile: SandboxProfile, fresh_seconds: int = _TRUST_SECONDS) -> Isolation:
        """How sandboxes of a profile that was just read are confined.

        Raises unless a probe saw that hold, or an admin opted out.
        """
        known = self._standing(profile, await self._policies(profile), fresh_seconds)
        return await self._isolation(profile, known, fresh_seconds)

    async def recheck(self, profile: SandboxProfile) -> Isolation:
        """The same for an older copy. Raises if the profile's network has changed since."""
        known = self._standing(*await self._read_live(profile), _TRUST_SECONDS)
        return await self._isolation(profile, known, _TRUST_SECONDS)

    async def await_room(self, profile: SandboxProfile) -> Isolation:
        """For a caller that has given its sandboxes back, so that a full quota can make room for the probe."""
        while True:
            with suppress(QuotaFullError):
                return await self.recheck(profile)
            await asyncio.sleep(_QUOTA_SECONDS)

    async def _isolation(self, profile: SandboxProfile, known: _Probed | None, fresh_seconds: int) -> Isolation:
        name, spec = profile.metadata.name, profile.spec
        if known is None or spec.network.api_server:
            async with self._locks[name]:
                known = await self._establish(profile, fresh_seconds)
        if known.refusal:
            raise NoEvidenceError(*known.refusal)
        return Isolation(
            executor="Job",
            network="Waived" if spec.network.allow_unisolated else "Enforced",
            profile=name,
            namespace=spec.namespace,
            egress=spec.network.egress,
            dns=spec.network.dns,
            api_server=spec.network.api_server or None,
            runtime_class_name=spec.runtime_class_name,
            service_account_name=spec.service_account_name,
        )

    async def _policies(self, profile: SandboxProfile) -> dict[str, Json]:
        found = await self._kube.list(POLICIES.at(profile.spec.namespace), labelSelector=f"!{sandbox.OWNER_LABEL}")
        return {each["metadata"]["name"]: each for each in found}

    async def _read_live(self, profile: SandboxProfile) -> tuple[SandboxProfile, dict[str, Json]]:
        """With its namespace's policies. A run that holds an older copy must not reopen a route since closed."""
        name, spec = profile.metadata.name, profile.spec
        found: list[Any] = await together(self._read(name), self._policies(profile))
        if (found[0].spec.network, found[0].spec.namespace) != (spec.network, spec.namespace):
            raise NoEvidenceError("Interrupted", f"the network of SandboxProfile {name} changed")
        return found[0], found[1]

    def _standing(self, profile: SandboxProfile, policies: dict[str, Json], fresh_seconds: int) -> _Probed | None:
        known = self._probed.get(profile.metadata.name)
        if known is None or known.about != _about(profile, policies):
            return None
        return known if time.monotonic() - known.made < (_RETRY_SECONDS if known.refusal else fresh_seconds) else None

    async def _establish(self, profile: SandboxProfile, fresh_seconds: int) -> _Probed:
        profile, policies = await self._read_live(profile)
        await self._align_policies(profile, policies)
        if known := self._standing(profile, policies, fresh_seconds):
            return known
        waived = profile.spec.network.allow_unisolated
        refusal = None if waived else await self._probe(profile)
        known = self._probed[profile.metadata.name] = _Probed(
            _about(profile, policies), time.monotonic(), refusal, waived
        )
        return known

    async def _align_policies(self, profile: SandboxProfile, policies: dict[str, Json]) -> None:
        """Makes the profile's own policy match its spec, on the cluster and in `policies`."""
        namespace, name = profile.spec.namespace, routes.egress_policy_name(profile)
        api_server = await self._api_server() if profile.spec.network.api_server else []
        wanted, present = routes.egress_policy(profile, api_server), policies.pop(name, None)
        if not wanted["spec"]["egress"]:
            if present:
                await self._kube.delete(POLICIES.at(namespace, name))
        elif present is None:
            policies[name] = await self._kube.create(POLICIES.at(namespace), wanted)
        elif present["spec"] != wanted["spec"] or _owners(present) != _owners(wanted):
            policies[name] = await self._kube.replace(POLICIES.at(namespace, name), wanted)
        else:
            policies[name] = present

    async def _api_server(self) -> list[Egress]:
        """A policy sees the addresses behind a Service, not the Service's own."""
        found = await self._kube.get(ENDPOINT_SLICES.at("default", "kubernetes"))
        addresses = sorted(address for endpoint in found["endpoints"] for address in endpoint["addresses"])
        return [
            Egress(cidr=str(ip_network(each)), ports=[port["port"] for port in found["ports"]]) for each in addresses
        ]

    async def _probe(self, profile: SandboxProfile) -> tuple[str, str] | None:
        """One that was evicted or cut off has found nothing, and its refusal would end every run of the profile."""
        for _ in range(_PROBE_TRIES):
            try:
                return _refusal(profile, await self._ask_probe(profile))
            except NoEvidenceError as error:
                cause = error
            if cause.reason not in pods.VOIDING | pods.DISRUPTIONS:
                break
        return "IsolationUnproven", f"the isolation probe did not run: {cause}"

    async def _ask_probe(self, profile: SandboxProfile) -> str:
        owner = secrets.token_hex(8)
        labels = {sandbox.PROBE_LABEL: "true", sandbox.OWNER_LABEL: owner}
        name = sandbox.job_name(owner)
        bare = profile.model_copy(update={"spec": profile.spec.model_copy(update={"secrets": []})})
        manifest = sandbox.job(name, bare, self._settings.image, shim.script(), labels, _PROBE_SECONDS)
        command = f'python3 "$PROOFPLANE_PROBE" {self._address} {OPEN_PROBE_PORT} {CLOSED_PROBE_PORT}'
        step = Step(command, Limits(_PROBE_SECONDS, _PROBE_SECONDS, 1024), verifiers=["isolation"])
        self._probing.add(owner)
        # It waits for no turn, because those who have one wait for it.
        hold = self._slots.ask(Ask("", profile.spec.namespace, 1, Rank.GATE), owner, started=True)
        try:
            probe = await JobSandbox.create(self._watch, manifest, profile.spec.start_timeout_seconds)
            try:
                output = await probe.run("probe", step)
            finally:
                await probe.discard()
        except QuotaFullError:
            self._slots.quota_full(hold)
            raise
        finally:
            self._probing.discard(owner)
            self._slots.release(hold)
        return output.last_line


def _refusal(profile: SandboxProfile, answer: str) -> tuple[str, str] | None:
    where = f"SandboxProfile {profile.metadata.name}"
    if answer == "isolated":
        return None
    if answer == "open":
        advice = "use a network plugin that enforces NetworkPolicy, or set network.allowUnisolated"
        return "IsolationNotEnforced", f"a sandbox of {where} reached a port that should be closed to it: {advice}"
    advice = f"the operator's own namespace must let it in to the ports {OPEN_PROBE_PORT} and {CLOSED_PROBE_PORT}"
    return (
        "IsolationUnproven",
        f"the probe of {where} could not tell a closed port from a dead network ({answer}): {advice}",
    )


def _about(profile: SandboxProfile, policies: dict[str, Json]) -> object:
    """The versions of the profile, and of every policy that could apply to its sandboxes."""
    relevant = (each for each in policies.values() if _selected_profile(each) in (None, profile.metadata.name))
    return sandbox.profile_version(profile), {
        (each["metadata"]["uid"], each["metadata"]["generation"]) for each in relevant
    }


def _owners(policy: Json) -> list[str]:
    return [owner["uid"] for owner in policy["metadata"].get("ownerReferences", [])]


def _selected_profile(policy: Json) -> str | None:
    name: str | None = policy["spec"].get("podSelector", {}).get("matchLabels", {}).get(sandbox.PROFILE_LABEL)
    return name
