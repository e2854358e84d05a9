"""A live camera: one thread receives its packets, and whoever calls `take` decodes them."""

import threading
import time
from typing import TYPE_CHECKING

from facestream.config import Camera
from facestream.errors import SourceError, describe
from facestream.sources.connecting import reconnecting
from facestream.sources.packets import Packet, Video
from facestream.sources.shot import OnDamage, Shot, Skipped

if TYPE_CHECKING:
    from facestream.sources.sampling import LiveDecoder

#: What may wait for `take`. A frame that is already decoded counts as three bytes a pixel.
_MAX_WAITING_BYTES = 32 * 2**20
_MAX_WAITING_ITEMS = 2000

Taken = Shot | Skipped | SourceError


class LiveSource:
    """It connects, and after any failure connects again, until it is closed.

    `camera` may be given new settings that have the same `source_key`.
    """

    def __init__(self, camera: Camera, on_damage: OnDamage) -> None:
        self.camera, self._on_damage = camera, on_damage
        self._stop, self._lock = threading.Event(), threading.Lock()
        # The thread fills these and `take` empties them, both under the lock.
        self._items: list[Packet | Taken | LiveDecoder] = []
        self._bytes = 0
        self._urgent: tuple[float, float] | None = None
        #: Of the connection that `take` has got to.
        self._decoder: LiveDecoder | None = None
        self._thread = threading.Thread(target=self._receive, name="camera", daemon=True)
        self._thread.start()

    def waiting(self) -> tuple[float, float] | None:
        """When the oldest and the newest thing that calls for `take` arrived; None if nothing does."""
        decoder, urgent = self._decoder, self._urgent
        behind = decoder.behind if decoder else None
        return (behind[0], (urgent or behind)[1]) if behind else urgent

    def take(self, not_before: float = float("-inf"), busy: bool = False) -> list[Taken]:
        """The frames that have arrived, sampled to `fps`, and each failure. It never waits or raises.

        Frames that arrived before `not_before` are skipped. A camera that is `busy` stays out of standby.
        """
        with self._lock:
            items, self._items, self._bytes, self._urgent = self._items, [], 0, None
        out: list[Taken] = []
        for item in items:
            if isinstance(item, Packet):
                if self._decoder:
                    self._decoder.packets.append(item)
            elif isinstance(item, Shot):
                out.append(item if item.arrived >= not_before else Skipped(1))
            elif isinstance(item, Skipped):
                if self._decoder:
                    self._decoder.skip_to_key_frame()
                out.append(item)
            elif isinstance(item, SourceError):
                out += [*self._decode(not_before, busy, is_last=True), item]
                self._decoder = None
            else:
                self._decoder = item
        return out + self._decode(not_before, busy)

    def close(self) -> None:
        self._stop.set()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _decode(self, not_before: float, busy: bool, is_last: bool = False) -> list[Taken]:
        if (decoder := self._decoder) is None:
            return []
        decoder.camera = self.camera
        try:
            return [*decoder.finish(not_before)] if is_last else [*decoder.take(not_before, busy)]
        except SourceError as error:
            return [SourceError(str(error))]
        except Exception as error:
            decoder.skip_to_key_frame()
            self._on_damage(f"decoding failed with {describe(error)}")
            return []

    def _receive(self) -> None:
        decoder = None
        for item in reconnecting(self.camera, self._stop, self._on_damage):
            if isinstance(item, Packet):
                self._put(item, item.arrived, item.data.size, decoder is None or decoder.is_urgent(item))
            elif isinstance(item, Shot):
                item.arrived = time.monotonic()
                self._put(item, item.arrived, 3 * item.size[0] * item.size[1])
            elif isinstance(item, Video):
                from facestream.sources.sampling import LiveDecoder

                self._put(decoder := LiveDecoder(item, self.camera, self._on_damage), 0, is_urgent=False)
            else:
                decoder = None
                self._put(item, time.monotonic())

    def _put(
        self,
        item: "Packet | Taken | LiveDecoder",
        arrived: float,
        size_bytes: int = 0,
        is_urgent: bool = True,
    ) -> None:
        with self._lock:
            if len(self._items) > 2 and (
                self._bytes > _MAX_WAITING_BYTES or len(self._items) > _MAX_WAITING_ITEMS
            ):
                self._overflow()
            self._items.append(item)
            self._bytes += size_bytes
            if is_urgent:
                self._urgent = (self._urgent[0] if self._urgent else arrived), arrived

    def _overflow(self) -> None:
        """Nobody is taking: keep only a count of the frames, the last failure and the last connection."""
        times = [item.arrived for item in self._items if isinstance(item, Packet | Shot)] or [0]
        frames = min(len(times), round((times[-1] - times[0]) * self.camera.fps) + 1) if times[0] else 0
        frames += sum(item.frames for item in self._items if isinstance(item, Skipped))
        others = [item for item in self._items if not isinstance(item, Packet | Shot | Skipped)]
        self._items, self._bytes = [*others[-2:], Skipped(frames)], 0
