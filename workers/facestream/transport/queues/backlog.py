"""How much is waiting. Committed entries are deleted, so a stream's length is its backlog."""

from collections.abc import Collection, Sequence

from facestream.transport.connection.keys import STAGES, Layout
from facestream.transport.connection.link import Link, pairs


def backlogs(link: Link, layout: Layout) -> dict[str, int]:
    streams = [(stage, stream) for stage in STAGES[1:] for stream in layout.streams(stage)]
    totals = dict.fromkeys(STAGES[1:], 0)
    for (stage, _), length in zip(streams, link.gather([("XLEN", key) for _, key in streams]), strict=True):
        totals[stage] += length
    return totals


def is_drained(link: Link, layout: Layout, partition: int, stages: Sequence[str] = STAGES[1:]) -> bool:
    """Whether nothing that entered the partition before this call is still on its way.

    Entries only move forwards, so looking at the streams in their order cannot miss one.
    """
    shard = layout.shard(partition)
    return not any(link.batch(shard.key, [("XLEN", shard.stream(stage, partition)) for stage in stages]))


def others_frame_bytes(link: Link, feeder: str, own_bytes: int, feeders: Collection[str]) -> int:
    """Tell the other feeders what this one has in flight, and return what they have."""
    key = link.keys.control("frame-bytes")
    *_, flat = link.gather(
        [("HSET", key, feeder, own_bytes), ("EXPIRE", key, 60), ("HGETALL", key)], lenient=True
    )
    others = {name.decode(): int(size) for name, size in pairs(flat).items() if name.decode() != feeder}
    link.gather([("HDEL", key, name) for name in others if name not in feeders])
    return sum(size for name, size in others.items() if name in feeders)


def memory_bytes(link: Link) -> list[tuple[int, int]]:
    """Each master's memory in use, and its limit, which is 0 for none. Empty if the user may not ask."""
    infos = [link.info(node, "memory") for node in link.nodes()]
    return [(int(info["used_memory"]), int(info.get("maxmemory", 0))) for info in infos if info]
