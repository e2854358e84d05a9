"""Every change to a shard goes through one script: guards, then writes that happen only if they hold.

A full Redis refuses a script at its first write if that could take memory, and lets it finish otherwise.
Feed's transactions start with such a write, and so are refused whole; the others' start by freeing an entry.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from facestream.transport.connection.keys import Shard
from facestream.transport.connection.link import Ask, Command, Link
from facestream.transport.connection.script import Script
from facestream.transport.queues.outbox import relay

#: How the script spells a nil reply.
ABSENT = "false"

_COMMIT = Script("commit")


class Transaction:
    """Writes that happen together or not at all."""

    __slots__ = ("applied", "guards", "on_applied", "shard", "uses_outbox", "writes")

    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self.guards: list[Any] = []
        self.writes: list[Any] = []
        self.on_applied: list[Callable[[], object]] = []
        self.applied = self.uses_outbox = False

    def guard(self, expected: bytes | str | int, *command: Any) -> None:
        self.guards += (len(command), expected, *command)

    def do(self, *command: Any) -> None:
        self.writes += (len(command), "", *command)

    def force(self) -> None:
        """Make a full server accept it, by starting with a write that takes no memory."""
        self.guards[:0] = 2, "", "DEL", self.shard.key

    def publish(self, link: Link, stream: str, kept: int, camera: str, json: bytes, *more: Any) -> None:
        """Add to a public stream: on a cluster, where that is in another slot, by way of the outbox."""
        fields = "camera", camera, "json", json, *more
        if link.clustered:
            self.do("XADD", self.shard.outbox, "*", "to", stream, "kept", kept, *fields)
            self.uses_outbox = True
        else:
            self.do("XADD", stream, "MAXLEN", "~", kept, "*", *fields)


def commit(link: Link, transactions: Sequence[Transaction], ask: Ask | None = None) -> bool:
    """Apply transactions, in one round trip for each shard, and say whether every guard held."""
    shards = defaultdict(list)
    for transaction in transactions:
        shards[transaction.shard].append(transaction)
    for shard, own in shards.items():
        commit_shard(link, shard, own, ask=ask if len(shards) == 1 else None)
    return all(transaction.applied for transaction in transactions)


def commit_shard(
    link: Link,
    shard: Shard,
    transactions: Sequence[Transaction],
    before: Sequence[Command] = (),
    after: Sequence[Command] = (),
    ask: Ask | None = None,
) -> list[Any]:
    """`before` and `after` share the round trip, whatever the guards say. Returns the replies to `after`."""
    args: list[Any] = []
    for transaction in transactions:
        args.append(len(transaction.guards) + len(transaction.writes))
        args += transaction.guards
        args += transaction.writes
    answers, *replies = _COMMIT(link, [shard.key], args, before, after, ask)
    for transaction, applied in zip(transactions, answers, strict=True):
        transaction.applied = bool(applied)
    if any(transaction.uses_outbox for transaction in transactions):
        relay(link, shard)
    for transaction in transactions:
        for action in transaction.on_applied if transaction.applied else ():
            action()
    return replies
