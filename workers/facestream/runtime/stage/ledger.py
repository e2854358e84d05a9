"""All that arbitrate knows of one camera. It is stored in the same commit as the results that it explains."""

import msgspec
from msgspec import Struct, field

from facestream.stages.arbitrate import CameraState
from facestream.stages.order import Order
from facestream.transport.control.records import ArbitrateRecord
from facestream.transport.queues.parcels import Dropped, Parcel


class Ledger(Struct, array_like=True):
    order: Order[Parcel] = field(default_factory=Order)
    state: CameraState = field(default_factory=CameraState)
    tally: ArbitrateRecord = field(default_factory=ArbitrateRecord)
    heard_at: float = 0.0
    dropped_since_end: int = 0

    @property
    def is_open(self) -> bool:
        """Whether an end event is owed."""
        return self.state.up or bool(self.state.tracks)

    def overdue(self, now: float) -> int:
        """Live frames below this number are older than one that has itself waited too long."""
        parcels = [*self.order.waiting.items(), *self.order.markers]
        return max((sequence for sequence, parcel in parcels if parcel.ticket.is_stale(now)), default=0)

    def drop(self, cause: Dropped, frames: int = 1) -> None:
        key = f"{cause.stage} {cause.reason}"
        self.tally.dropped[key] = self.tally.dropped.get(key, 0) + frames
        self.dropped_since_end += frames


unpack_ledger = msgspec.msgpack.Decoder(Ledger).decode
