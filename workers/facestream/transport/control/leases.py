"""Who works on which partition, camera or sink.

Leases only spread the work. Two workers may briefly believe that they hold the same one, and the guards of
their commits let only one through. So the table is simply read and written; an even one is left alone by all.
"""

from collections.abc import Collection, Mapping

import msgspec

from facestream.transport.connection.link import Link
from facestream.transport.control.records import pack

Owners = dict[str, str]
Pool = tuple[
    Mapping[str, int], Collection[str]
]  # items with their weights, and the workers that can take them

_KEPT_SECONDS = 60
_unpack = msgspec.msgpack.Decoder(Owners).decode


def balance(owners: Mapping[str, str], weights: Mapping[str, int], workers: Collection[str]) -> Owners:
    """Give each item to one of `workers`, evenly by weight. An item moves only to even the spread."""
    if not workers:
        return {}
    loads = dict.fromkeys(sorted(workers), 0)
    table = {item: owners[item] for item in weights if owners.get(item) in loads}
    for item, worker in table.items():
        loads[worker] += weights[item]
    heaviest_first = sorted(weights, key=lambda item: (-weights[item], item))
    for item in heaviest_first:
        if item not in table:
            table[item] = min(loads, key=loads.__getitem__)
            loads[table[item]] += weights[item]
    while True:
        lightest = min(loads, key=loads.__getitem__)
        movable = (item for item in heaviest_first if weights[item] < loads[table[item]] - loads[lightest])
        if (moved := max(movable, key=lambda item: loads[table[item]], default=None)) is None:
            return table
        loads[table[moved]] -= weights[moved]
        loads[lightest] += weights[moved]
        table[moved] = lightest


class Leases:
    """One group's table."""

    def __init__(self, link: Link, group: str) -> None:
        self._link = link
        self._key = link.keys.control("leases", group)

    def owners(self) -> Owners:
        packed = self._link.call(self._key, "GETEX", self._key, "EX", _KEPT_SECONDS)
        return _unpack(packed) if packed else {}

    def claim(self, worker: str, *pools: Pool) -> set[str]:
        """Spread each pool's items over its workers, and return this worker's."""
        before = self.owners()
        owners: Owners = {}
        for weights, workers in pools:
            owners |= balance(before, weights, workers)
        if owners != before:
            # A full server refuses this, and the others then work the same table out for themselves.
            self._link.gather([("SET", self._key, pack(owners), "EX", _KEPT_SECONDS)], lenient=True)
        return {item for item, owner in owners.items() if owner == worker}
