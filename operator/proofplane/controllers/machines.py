"""What a VM profile's guests run on. /dev/kvm can open and still hang a guest, so only a boot counts."""

import asyncio
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass
from math import inf
from typing import NoReturn

from proofplane.adapters import shim
from proofplane.adapters.kube.job_sandbox import JobSandbox
from proofplane.adapters.kube.pod_watch import PodWatch
from proofplane.adapters.tasks import first_of
from proofplane.api.errors import NoEvidenceError
from proofplane.api.profile import SandboxProfile
from proofplane.api.vm import Accelerator, Guest, Machine, Vm
from proofplane.rules import pods
from proofplane.rules import vm as rules
from proofplane.workloads import sandbox
from proofplane.workloads.vm import Boot

_BOOT_SECONDS = 60
# A refusal stands for ten times as long as it took to get, so that a hanging probe holds up few runs.
_RETRY_FACTOR, _RETRY_SECONDS = 10, 10


@dataclass(frozen=True)
class _Probed:
    version: str
    until: float
    no_kvm: str | None


class Machines:
    def __init__(self, watch: PodWatch, probing: set[str]) -> None:
        self._watch, self._probing = watch, probing
        self._probed: dict[str, _Probed] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def choose(
        self, profile: SandboxProfile, accelerator: Accelerator | None, guest: Guest | None
    ) -> Machine | None:
        vm = rules.settings(profile, accelerator, guest)
        if vm is None:
            return None
        no_kvm = "it was not asked for" if vm.accelerator == "tcg" else await self._no_kvm(profile)
        return rules.choose(profile.metadata.name, vm, no_kvm)

    async def _no_kvm(self, profile: SandboxProfile) -> str | None:
        """Always of the profile's own guest, so that no run's choice decides for another."""
        name, version, vm = profile.metadata.name, sandbox.profile_version(profile), profile.spec.vm
        assert vm
        if obstacle := rules.kvm_obstacle(profile, vm):
            return obstacle
        async with self._locks[name]:
            known, began = self._probed.get(name), time.monotonic()
            if known is None or known.version != version or began > known.until:
                no_kvm, now = await self._probe(profile, vm), time.monotonic()
                until = now + max(_RETRY_SECONDS, _RETRY_FACTOR * (now - began)) if no_kvm else inf
                known = self._probed[name] = _Probed(version, until, no_kvm)
            return known.no_kvm

    async def _probe(self, profile: SandboxProfile, vm: Vm) -> str | None:
        spec, owner = profile.spec, secrets.token_hex(8)
        assert spec.default_image
        brief = vm.model_copy(update={"boot_timeout_seconds": min(vm.boot_timeout_seconds, _BOOT_SECONDS)})
        boot = Boot(brief, rules.machine(vm, "kvm", "a probe"), shim.vm_scripts())
        name, labels = sandbox.job_name(owner), {sandbox.OWNER_LABEL: owner}
        manifest = sandbox.job(
            name, profile, spec.default_image, shim.script(), labels, _BOOT_SECONDS, granted=False, boot=boot
        )
        self._probing.add(owner)
        try:
            probe = await JobSandbox.create(self._watch, manifest, spec.start_timeout_seconds)
            try:
                await first_of(probe.connect(), _no_node(probe, vm))
            finally:
                await probe.discard()
        except NoEvidenceError as error:
            return f"a probe guest did not boot ({error.reason}): {error}"
        finally:
            self._probing.discard(owner)
        return None


async def _no_node(probe: JobSandbox, vm: Vm) -> NoReturn:
    await probe.until(lambda: pods.lacks(probe.pod, str(vm.kvm_resource)))
    raise NoEvidenceError("Unschedulable", f"no node has a free {vm.kvm_resource}")
