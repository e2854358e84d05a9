"""Stream entries and their ids."""

from typing import NamedTuple


class Entry(NamedTuple):
    id: bytes
    fields: list[bytes]
    partition: int  # for a stream that a shard's partitions share, the first of them
    #: Times that the entry has been tried on its own, this one included; 0 in an ordinary batch.
    attempts: int = 0


def ordinal(entry_id: bytes) -> tuple[int, int]:
    milliseconds, _, sequence = entry_id.partition(b"-")
    return int(milliseconds), int(sequence or 0)


def following(entry_id: bytes) -> str:
    """The least id after this one: `XTRIM MINID` of it removes everything up to and including the entry."""
    milliseconds, sequence = ordinal(entry_id)
    return f"{milliseconds}-{sequence + 1}" if sequence < 2**64 - 1 else f"{milliseconds + 1}-0"
