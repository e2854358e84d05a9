"""Every change to a shard goes through one script: a guard, then writes that happen only if it holds.

A full Redis refuses a script at its first write if that could take memory, and lets it finish otherwise.
Feed's units start with such a write, and so are refused whole; the other stages' start by freeing an entry.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Command, Link
from facestream.transport.connection.script import Script
from facestream.transport.queues.outbox import relay

#: How the script spells a nil reply.
ABSENT = "false"

_COMMIT = Script("commit")


class Unit:
    """Writes that happen together or not at all."""

    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self.steps: list[Any] = []
        #: Sent ahead of the script, whatever the guard says. Pixels go here, to stay out of Lua.
        self.before: list[Command] = []
        #: Called once the unit is known to be applied.
        self.after: list[Callable[[], object]] = []
        self.applied = False
        self._relayed = False

    def guard(self, expected: bytes | str | int, *command: Any) -> None:
        self.steps += (len(command), expected, *command)

    def do(self, *command: Any) -> None:
        self.steps += (len(command), "", *command)

    def publish(self, link: Link, stream: str, kept: int, camera: str, json: bytes) -> None:
        """Add to a public stream: on a cluster, where that is in another slot, by way of the outbox."""
        if link.clustered:
            self.do(
                "XADD", self.shard.outbox, "*", "to", stream, "kept", kept, "camera", camera, "json", json
            )
            self._relayed = True
        else:
            self.do("XADD", stream, "MAXLEN", "~", kept, "*", "camera", camera, "json", json)


def commit(link: Link, units: Sequence[Unit]) -> bool:
    """Apply units, in one round trip for each shard, and say whether every guard held."""
    shards = defaultdict(list)
    for unit in units:
        shards[unit.shard].append(unit)
    for shard, own in shards.items():
        args: list[Any] = []
        for unit in own:
            args.append(len(unit.steps))
            args += unit.steps
        answers = _COMMIT(link, [shard.key], args, [command for unit in own for command in unit.before])[-1]
        for unit, applied in zip(own, answers, strict=True):
            unit.applied = bool(applied)
        if any(unit._relayed for unit in own):
            relay(link, shard)
        for unit in own:
            for action in unit.after if unit.applied else ():
                action()
    return all(unit.applied for unit in units)
