"""SandboxProfile: says whether it can be used, keeps its pool, and starts its sandboxes."""

import secrets
from contextlib import suppress

from proofplane.adapters import clock, shim
from proofplane.adapters.kube.client import JOBS, PROFILES, Kube
from proofplane.adapters.kube.job_sandbox import JobSandbox
from proofplane.adapters.kube.pod_watch import PodWatch
from proofplane.adapters.kube.status import GoneError, write_status
from proofplane.api.base import Observed
from proofplane.api.errors import NoEvidenceError, QuotaFullError
from proofplane.api.profile import SandboxProfile
from proofplane.api.settings import Settings
from proofplane.api.vm import Accelerator, Guest, Machine
from proofplane.controllers.isolation import Isolator
from proofplane.controllers.machines import Machines
from proofplane.controllers.pool import Pool
from proofplane.controllers.slots import Slots
from proofplane.rules import vm as vm_rules
from proofplane.rules.status import State, conditions
from proofplane.workloads import sandbox
from proofplane.workloads.vm import Boot

_REFRESH_SECONDS = 600


class ProfileController:
    def __init__(self, kube: Kube, settings: Settings, address: str, slots: Slots) -> None:
        self._kube, self._settings = kube, settings
        self.slots, self.watch, self.pool = slots, PodWatch(kube), Pool(slots, self._start_warm)
        self.probing: set[str] = set()
        self.isolator = Isolator(self.watch, settings, address, slots, self.probing, self.read)
        self._machines = Machines(self.watch, self.probing)

    async def read(self, name: str) -> SandboxProfile:
        found = await self._kube.find(PROFILES.at(name=name))
        if found is None:
            self.isolator.forget(name)
            raise NoEvidenceError("ProfileNotFound", f"there is no SandboxProfile {name}: `kubectl get sbp` lists them")
        return SandboxProfile.model_validate(found)

    async def usable(self, name: str) -> SandboxProfile:
        self._check_namespace(profile := await self.read(name))
        return profile

    def _check_namespace(self, profile: SandboxProfile) -> None:
        if profile.spec.namespace not in self._settings.sandbox_namespaces:
            where = f"SandboxProfile {profile.metadata.name} names namespace {profile.spec.namespace}"
            raise NoEvidenceError("NamespaceNotPrepared", f"{where}: add that to the chart's sandboxNamespaces")

    async def reconcile(self, name: str) -> None:
        """Probes ahead of need, so that runs seldom wait for it."""
        try:
            profile = await self.read(name)
        except NoEvidenceError:
            await self.pool.drop(name)
            return
        state: State = "Ready"
        try:
            self._check_namespace(profile)
            vm_rules.settings(profile, None, None)
            reason: str = (await self.isolator.check(profile, _REFRESH_SECONDS)).network
            message = "a probe saw NetworkPolicy hold" if reason == "Enforced" else "allowUnisolated is set"
        except NoEvidenceError as error:
            state, reason, message = "Stalled", error.reason, str(error)
        except QuotaFullError as error:
            state, reason, message = "Reconciling", "QuotaFull", f"the isolation probe waits: {error}"
        await (self.pool.keep(profile) if state == "Ready" else self.pool.drop(name))
        generation, previous = profile.metadata.generation, profile.status.conditions
        found = conditions(state, reason, message, generation=generation, previous=previous, now=clock.now())
        if found != previous:
            with suppress(GoneError):
                await write_status(
                    self._kube, profile, lambda _: Observed(observed_generation=generation, conditions=found)
                )

    async def aclose(self) -> None:
        await self.pool.aclose()
        await self.watch.aclose()

    async def machine(
        self, profile: SandboxProfile, accelerator: Accelerator | None = None, guest: Guest | None = None
    ) -> Machine | None:
        """For a VM profile, what its guests will run on. A run asks once."""
        return await self._machines.choose(profile, accelerator, guest)

    async def launch(
        self,
        profile: SandboxProfile,
        name: str,
        image: str,
        owner: str,
        seconds: int,
        *,
        machine: Machine | None,
        granted: bool = True,
        port: int | None = None,
    ) -> JobSandbox:
        """A container, or with `machine` a guest. `port` is one that an oracle outside must be able to reach."""
        vm, labels = profile.spec.vm, {sandbox.OWNER_LABEL: owner}
        if machine and port and not machine.network:
            where = f"the guests of SandboxProfile {profile.metadata.name}"
            raise NoEvidenceError("GuestHasNoNetwork", f"an oracle cannot call {where}: an admin sets vm.network")
        if machine and not vm:
            raise NoEvidenceError("Interrupted", f"SandboxProfile {profile.metadata.name} no longer has a vm")
        boot = Boot(vm, machine, shim.vm_scripts(), port) if vm and machine else None
        manifest = sandbox.job(name, profile, image, shim.script(), labels, seconds, granted=granted, boot=boot)
        return await JobSandbox.create(self.watch, manifest, profile.spec.start_timeout_seconds)

    async def delete_jobs(self, owner: str) -> None:
        """Wherever they are. It makes the API server read every Job, so prefer their names where those are known."""
        for namespace in self._settings.sandbox_namespaces:
            await self._kube.delete(JOBS.at(namespace), labelSelector=f"{sandbox.OWNER_LABEL}={owner}")

    async def _start_warm(self, profile: SandboxProfile, image: str, owner: str) -> JobSandbox:
        return await self.launch(profile, sandbox.job_name(secrets.token_hex()), image, owner, 0, machine=None)
