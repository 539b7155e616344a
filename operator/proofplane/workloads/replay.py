"""The steps of a CausalReplay's candidate. They share one working folder, so what one leaves behind the next finds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from shlex import quote

from proofplane.api.frozen import TreeChange
from proofplane.api.intervention import File, Intervention
from proofplane.api.replay import CausalReplaySpec, ReplayOracle
from proofplane.workloads.step import Limits, Step, script

CHANGE = "change"
_LIBRARY = '. "$PROOFPLANE_STEP/verifiers/replay/change.sh"'
_SUM = "sum() { if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi; }"
_OVERLAP = "the set-up changes a file that the patch or commit changes too: make that change in apply"
SERVICE = 'sh "$PROOFPLANE_STEP/verifiers/replay/service.sh"'


@dataclass(frozen=True)
class Steps:
    spec: CausalReplaySpec
    memory_mib: int

    @property
    def oracle(self) -> ReplayOracle:
        assert self.spec.oracle
        return self.spec.oracle

    def setup(self, change: TreeChange | None) -> Step | None:
        environment = self.spec.environment
        if not (environment.files or environment.setup_command):
            return None
        lines = [_LIBRARY, *_puts(environment.files), 'rm -rf "$journal"']
        if environment.setup_command and change:
            # The change is whole files, made from those before the set-up. It must not undo the set-up's work too.
            lines += [f"set -- {' '.join(map(_path, (*change.write, *change.remove)))}", _SUM]
            lines += ['before=$(describe "$@" | sum)', _shell(environment.setup_command)]
            lines += [f'[ "$(describe "$@" | sum)" = "$before" ] || {{ echo {quote(_OVERLAP)} >&2; exit 1; }}']
        elif environment.setup_command:
            lines += [_shell(environment.setup_command)]
        return self._step(lines, environment.env, _numbered(environment.files))

    def apply(self, intervention: Intervention, change: TreeChange | None) -> Step | None:
        environment = self.spec.environment
        if not (change or intervention.paths or intervention.apply):
            return None
        lines = [_LIBRARY, *(["next_second"] if environment.setup_command else [])]
        if change:
            new = '"$PROOFPLANE_STEP/new"'
            lines += [f'mkdir {new} && tar -xmof "$PROOFPLANE_STATE/../in/{CHANGE}" -C {new}']
            lines += [f"take_tracked {_path(path)}" for path in change.remove]
            lines += [f"put {new}/{quote(path)} {_path(path)}" for path in change.write]
        lines += [*(f"take {_path(path)}" for path in intervention.remove), *_puts(intervention.files)]
        lines += ['echo $entries >"$PROOFPLANE_STATE/entries"']
        lines += [_shell(intervention.apply)] if intervention.apply else []
        return self._step(lines, environment.env | intervention.env, _numbered(intervention.files))

    def undo(self, intervention: Intervention, change: TreeChange | None) -> Step | None:
        if not (change or intervention.paths or intervention.undo):
            return None
        lines = [_LIBRARY, "next_second", *([_shell(intervention.undo)] if intervention.undo else []), "restore"]
        return self._step(lines, self.spec.environment.env)

    def serve(self, command: str, variables: Mapping[str, str]) -> Step:
        return self._step([f"{SERVICE} start"], variables, {"serve.sh": command.encode()})

    def stop_serving(self) -> Step:
        return self._step([f"{SERVICE} stop"], {})

    def precondition(self, variables: Mapping[str, str]) -> Step | None:
        if self.oracle.precondition is None:
            return None
        poll = f"until {_shell(self.oracle.precondition)}; do sleep 0.2 2>/dev/null || sleep 1; done"
        return self._judging(poll, variables, self.oracle.precondition_seconds)

    def observe(self, variables: Mapping[str, str]) -> Step:
        return self._judging(f"exec {_shell(self.oracle.command)}", variables, self.oracle.timeout_seconds)

    def _judging(self, command: str, variables: Mapping[str, str], seconds: int) -> Step:
        """A pin that does not hold is reported as an event, apart from whatever the oracle prints."""
        lines = [_SUM]
        for pin in self.oracle.pins:
            broken = f'printf %s {quote(pin.path)} >"$PROOFPLANE_EVENTS"; exit 1'
            lines.append(f'case $(sum <{_path(pin.path)}) in "{pin.sha256} "*) ;; *) {broken} ;; esac')
        files = {f"oracle/{each.path}": each.content.encode() for each in self.oracle.files}
        return self._step([*lines, command], variables, files, seconds)

    def _step(
        self, lines: Iterable[str], variables: Mapping[str, str], files: Mapping[str, bytes] = {}, seconds: int = 0
    ) -> Step:
        limit = seconds or self.spec.timeout_seconds
        limits = Limits(limit, limit, self.memory_mib)
        return Step(script(variables, lines), limits, verifiers=["replay"], files=files, keep=True)


def _shell(command: str) -> str:
    return f"sh -c {quote(command)}"


def _path(path: str) -> str:
    return quote(path if path.startswith("/") else f"./{path}")


def _numbered(files: Sequence[File]) -> dict[str, bytes]:
    return {f"files/{index}": each.content.encode() for index, each in enumerate(files)}


def _puts(files: Sequence[File]) -> list[str]:
    modes = {None: "", True: "a+x", False: "a-x"}
    return [
        f'put_text "$PROOFPLANE_STEP/files/{index}" {_path(each.path)} {modes[each.executable]}'
        for index, each in enumerate(files)
    ]
