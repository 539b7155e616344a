"""Doing once what many ask for at the same time, and only so much at once."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class Turns:
    """So many at once, and never all for one namespace, whose work may be slow on purpose."""

    def __init__(self, width: int) -> None:
        self._width, self._all = width, asyncio.Semaphore(width)
        self._own: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, namespace: str) -> AsyncIterator[None]:
        async with self._own.setdefault(namespace, asyncio.Semaphore(self._width - 1)), self._all:
            yield


@dataclass
class _Batch(Generic[T]):
    items: set[str]
    task: asyncio.Task[T]
    begun: bool = False


class Batches(Generic[T]):
    """One batch of a key runs at a time. Nobody joins one that has begun, so no answer is older than its question."""

    def __init__(self, width: int) -> None:
        self._turns = Turns(width)
        self._last: dict[Hashable, _Batch[T]] = {}

    async def join(
        self, namespace: str, key: Hashable, items: Iterable[str], work: Callable[[set[str]], Awaitable[T]]
    ) -> T:
        """`work` gets the items of all who joined, and must be the same for one key."""
        batch = self._last.get(key)
        if batch is None or batch.begun:
            batch = self._last[key] = self._after(batch, namespace, key, work)
        batch.items.update(items)
        return await asyncio.shield(batch.task)

    def _after(
        self, before: _Batch[T] | None, namespace: str, key: Hashable, work: Callable[[set[str]], Awaitable[T]]
    ) -> _Batch[T]:
        async def run(earlier: list[asyncio.Task[T]]) -> T:
            try:
                if earlier:
                    await asyncio.wait([earlier.pop()])
                async with self._turns.take(namespace):
                    batch.begun = True
                    return await work(batch.items)
            finally:
                if self._last.get(key) is batch:
                    del self._last[key]

        batch = _Batch(set(), asyncio.create_task(run([before.task] if before else [])))
        return batch


class Recent:
    """Answers of the last `seconds`, up to `size` bytes in all. Failures are not kept."""

    def __init__(self, size: int, seconds: float) -> None:
        self._room, self._seconds = size, seconds
        self._kept: OrderedDict[Hashable, tuple[float, bytes]] = OrderedDict()
        self._making: dict[Hashable, asyncio.Task[bytes]] = {}

    async def get(self, key: Hashable, make: Callable[[], Awaitable[bytes]]) -> bytes:
        self._trim()
        if key in self._kept:
            return self._kept[key][1]
        if key not in self._making:
            self._making[key] = asyncio.create_task(self._keep(key, make))
        return await asyncio.shield(self._making[key])

    async def _keep(self, key: Hashable, make: Callable[[], Awaitable[bytes]]) -> bytes:
        try:
            answer = await make()
        finally:
            del self._making[key]
        self._kept[key] = (time.monotonic() + self._seconds, answer)
        self._room -= len(answer)
        self._trim()
        return answer

    def _trim(self) -> None:
        while self._kept and (self._room < 0 or next(iter(self._kept.values()))[0] <= time.monotonic()):
            self._room += len(self._kept.popitem(last=False)[1][1])
