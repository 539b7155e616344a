"""The operator's and the CLI's end of sandboxes/shim.sh. Every request can be repeated safely."""

import asyncio
import hashlib
import io
import secrets
import tempfile
from functools import cache
from pathlib import Path
from typing import BinaryIO, Protocol

from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError
from proofplane.assets import ASSETS
from proofplane.rules.events import StepOutput, parse_output
from proofplane.workloads.step import Step, archive
from proofplane.workloads.vm import Scripts

_MARKER = b"\n@proofplane "
_LONGEST_LINE = 1024
_LARGEST_FRAME = limits.EVENT_BYTES + 3 * limits.OUTPUT_TAIL_BYTES


class ChannelLostError(Exception):
    """The stream ended or was damaged. Connecting again may mend it."""


class Channel(Protocol):
    async def send(self, data: bytes) -> None: ...

    async def receive(self) -> bytes:
        """Some bytes; none at the end of the stream."""


class Sandbox(Protocol):
    async def store(self, name: str, file: Path) -> None: ...

    async def run(self, name: str, step: Step) -> StepOutput: ...


@cache
def script() -> str:
    return (ASSETS / "sandboxes/shim.sh").read_text()


@cache
def vm_scripts() -> Scripts:
    return Scripts(*((ASSETS / "sandboxes/vm" / name).read_text() for name in ("launch.sh", "guest.sh")))


@cache
def _shipped(verifiers: tuple[str, ...]) -> dict[str, bytes]:
    files = [path for name in verifiers for path in (ASSETS / "verifiers" / name).iterdir() if path.is_file()]
    shipped = {str(path.relative_to(ASSETS)): path.read_bytes() for path in files}
    return {"step.sh": (ASSETS / "sandboxes/step.sh").read_bytes(), **shipped}


class Shim:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._buffer = bytearray()

    async def greet(self) -> None:
        """Skips whatever an earlier connection left unread. An answer given while attaching can be lost: ask again."""
        nonce = secrets.token_hex(8)
        while True:
            await self._channel.send(f"\nhello {nonce}\n".encode())
            try:
                _, *missing = await asyncio.wait_for(self._expect(nonce, "ready"), 0.25)
            except TimeoutError:
                continue
            if missing:
                raise NoEvidenceError("ImageUnfit", f"the sandbox lacks {', '.join(missing)}, which the shim needs")
            return

    async def store(self, name: str, file: Path) -> None:
        with file.open("rb") as content:
            await self._put(name, content)

    async def run(self, name: str, step: Step) -> StepOutput:
        await self.prepare(name, step)
        return await self.release(name)

    async def prepare(self, name: str, step: Step) -> None:
        await self._put(name, io.BytesIO(archive(step, _shipped(tuple(step.verifiers)))))

    async def release(self, name: str) -> StepOutput:
        """Runs a prepared step, or waits for it if it was released before. In any other sandbox nothing runs."""
        await self._channel.send(f"run {name}\n".encode())
        await self._expect(name, "done")
        await self._channel.send(f"get {name}\n".encode())
        return parse_output(await self._frame(name))

    async def withdraw(self, name: str) -> bool:
        """True if the step has not begun, and now never will."""
        await self._channel.send(f"withdraw {name}\n".encode())
        return (await self._expect(name, "withdrawn", "begun"))[0] == "withdrawn"

    async def reboot(self, name: str) -> None:
        """For a guest. The shim reads nothing more once it has agreed, so the next answer comes from the next boot."""
        answer, *boots = await self._ask_reboot(name)
        if answer == "rebooting":
            await self.greet()
            answer, *boots = await self._ask_reboot(name)
        if answer != "rebooted":
            raise NoEvidenceError("GuestLostState", "the guest's /var/lib/proofplane did not outlast its reboot")
        if len(set(boots)) != 2:
            raise NoEvidenceError("GuestNotRebooted", "the guest's boot id is the same as before its reboot")

    async def dismiss(self) -> None:
        await self._channel.send(b"\nexit\n")

    async def _ask_reboot(self, name: str) -> list[str]:
        await self._channel.send(f"reboot {name}\n".encode())
        return await self._expect(name, "rebooting", "rebooted")

    async def _put(self, name: str, content: BinaryIO) -> None:
        digest = (await asyncio.to_thread(hashlib.file_digest, content, "sha256")).hexdigest()  # type: ignore[arg-type]
        await self._channel.send(f"put {name} {content.seek(0, io.SEEK_END)} {digest}\n".encode())
        answer, *_ = await self._expect(name, "want", "stored")
        if answer == "want":
            # Nothing may follow the content until the shim answers: some `head`s read past their count.
            content.seek(0)
            while chunk := content.read(256 * limits.KIB):
                await self._channel.send(chunk)
            answer, *_ = await self._expect(name, "stored", "damaged")
        if answer != "stored":
            raise NoEvidenceError("Interrupted", f"{name} did not reach the sandbox intact; its disk may be full")

    async def _frame(self, name: str) -> bytes:
        _, size, digest, *_ = (*await self._expect(name, "frame"), "", "")
        if not (size.isascii() and size.isdigit()) or int(size) > _LARGEST_FRAME:
            raise NoEvidenceError("BadResult", f"the sandbox announced a result of {size!r} bytes")
        # On disk until it is whole: every sandbox may be sending one, as slowly as it likes.
        with tempfile.SpooledTemporaryFile(limits.MIB) as spool:
            while left := int(size) - spool.tell():
                if not self._buffer:
                    await self._fill()
                spool.write(self._buffer[:left])
                del self._buffer[:left]
            spool.seek(0)
            frame = spool.read()
        if hashlib.sha256(frame).hexdigest() != digest:
            raise ChannelLostError("the result was damaged on its way")
        return frame

    async def _expect(self, name: str, *verbs: str) -> list[str]:
        """The next of these answers about `name`, without the name."""
        while True:
            start = self._buffer.find(_MARKER)
            del self._buffer[: start if start >= 0 else -len(_MARKER)]
            end = self._buffer.find(b"\n", 1, _LONGEST_LINE) if start >= 0 else -1
            if end >= 0:
                words = self._buffer[len(_MARKER) : end].decode(errors="replace").split()
                wanted = words[1:2] == [name] and words[0] in verbs
                del self._buffer[: end + wanted]
                if wanted:
                    return [words[0], *words[2:]]
            elif len(self._buffer) >= _LONGEST_LINE:
                del self._buffer[:1]
            else:
                await self._fill()

    async def _fill(self) -> None:
        data = await self._channel.receive()
        if not data:
            raise ChannelLostError("the sandbox's stream ended")
        self._buffer += data
