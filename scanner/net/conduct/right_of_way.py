"""Let the replies of the hosts that bound a scan go first. trio runs whatever is ready in no order."""

import select
from collections.abc import Collection

import trio

MOST_YIELDS = 3  # two are enough for one reply, and a host that never pauses must not hold up the others


class RightOfWay:
    def __init__(self) -> None:
        self.hosts: Collection[str] = ()
        self._awaited: list[int] = []  # their descriptors

    async def wait_readable(self, host: str, descriptor: int) -> None:
        if host not in self.hosts:
            await trio.lowlevel.wait_readable(descriptor)
            await self.give()
            return
        self._awaited.append(descriptor)
        try:
            await trio.lowlevel.wait_readable(descriptor)
        finally:
            self._awaited.remove(descriptor)

    async def give(self) -> None:
        for _ in range(MOST_YIELDS):
            poll = select.poll()
            for descriptor in self._awaited:
                poll.register(descriptor, select.POLLIN)
            if not (self._awaited and poll.poll(0)):
                return
            await trio.lowlevel.checkpoint()
