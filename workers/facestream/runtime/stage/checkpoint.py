"""What arbitrate knows of one camera. It is stored in the same commit as the results that it explains."""

from dataclasses import dataclass

import msgspec
from msgspec import Struct, field

from facestream.detector.grey import Image
from facestream.stages.arbitrate import CameraState
from facestream.stages.order import Order
from facestream.transport.control.records import ArbitrateRecord
from facestream.transport.queues.routing import Envelope


class Checkpoint(Struct, array_like=True):
    """The part that only the partition's next holder reads."""

    order: Order[Envelope] = field(default_factory=Order)
    state: CameraState = field(default_factory=CameraState)
    heard_at: float = 0.0
    dropped_since_end: int = 0
    has_snapshots: bool = False  # by the settings of its last frame

    @property
    def is_open(self) -> bool:
        """Whether an end event is owed."""
        return self.state.up or bool(self.state.tracks)

    def overdue(self, now: float) -> int:
        """Missing live frames below this number are given up: one behind them has become too old."""
        if not (self.order.waiting or self.order.markers):
            return 0
        held = [*self.order.waiting.values(), *(marker for _, marker in self.order.markers)]
        return max((envelope.number for envelope in held if envelope.is_stale(now)), default=0)


unpack_checkpoint = msgspec.msgpack.Decoder(Checkpoint).decode


@dataclass(slots=True)
class HeldCamera:
    name: str
    checkpoint: Checkpoint
    record: ArbitrateRecord
    #: If its feeder sends only what changed: the picture that those changes add up to. It is never stored.
    canvas: Image | None = None
