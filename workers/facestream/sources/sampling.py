"""Decoding no more of a live stream than its samples need: less in standby, and less when it falls behind."""

from collections import deque

from facestream.config import Camera
from facestream.errors import SourceError
from facestream.sources.decoding import Decoder
from facestream.sources.frames import VideoShot
from facestream.sources.loop_filter import LoopFilter
from facestream.sources.packets import Packet, Video
from facestream.sources.shot import OnDamage, Shot, Skipped
from facestream.sources.standby import MAX_KEY_INTERVAL_SECONDS, Standby
from facestream.sources.timing import Sampler, Timeline

#: After standby, one call gives at most this many frames, so that the other cameras get their turn.
_CATCH_UP_FRAMES = 8
#: Catching up is given up when it is this much further behind than live frames may be.
_MAX_CATCH_UP_SECONDS = 2 * MAX_KEY_INTERVAL_SECONDS
#: Packets that no sample needs yet wait this long at most. It is also how soon standby learns of `busy`.
_MAX_WAIT_SECONDS = 0.5
#: A camera may send a key frame this rarely. A stream that gives no frame for longer cannot be decoded.
_UNDECODABLE_SECONDS = 20.0


class LiveDecoder:
    """One connection's decoder. It has no thread or clock: times come with the packets."""

    def __init__(self, video: Video, camera: Camera, on_damage: OnDamage) -> None:
        self.camera = camera
        self.packets: deque[Packet] = deque()
        #: When the first and the last of the packets that `take` has left for the next call arrived.
        self.behind: tuple[float, float] | None = None
        self._decoder = Decoder(video, camera, on_damage, live=True)
        self._timeline, self._sampler, self._standby = Timeline(), Sampler(camera.fps), Standby()
        self._is_intra_only = video.context.codec.intra_only
        self._loop_filter, self._size, self._count = LoopFilter(), (0, 0), 0
        self._is_catching_up = self._needs_key_frame = False
        # Times of arrival: of the last packet, of the last that gave a frame, and of the first since that.
        self._taken_at = 0.0
        self._decoded_at: float | None = None
        self._fruitless_since: float | None = None
        self._last_stamp = self._repeats_until = float("-inf")

    @property
    def is_asleep(self) -> bool:
        return self._standby.is_asleep

    def is_urgent(self, packet: Packet) -> bool:
        """Whether `take` should follow this packet's arrival. It only reads, so any thread may ask."""
        if packet.arrived - self._taken_at > _MAX_WAIT_SECONDS:
            return True
        if self._standby.is_asleep:
            return packet.data.is_keyframe or self._standby.is_swollen(packet)
        return packet.data.is_keyframe if self._needs_key_frame else self._is_sampled(packet)

    def take(self, not_before: float = float("-inf"), busy: bool = False) -> list[Shot | Skipped]:
        """Decode `packets`, but for no frame that arrived before `not_before`."""
        packets, out = self.packets, list[Shot | Skipped]()
        self._taken_at = packets[-1].arrived if packets else self._taken_at
        if not self.is_asleep and (
            skipped := self._shed(not_before - _MAX_CATCH_UP_SECONDS * self._is_catching_up)
        ):
            out.append(Skipped(skipped))
        while packets and not (self._is_catching_up and len(out) >= _CATCH_UP_FRAMES):
            (self._doze if self.is_asleep else self._decode)(packets.popleft(), busy, out)
        self._is_catching_up &= bool(packets)
        self.behind = (packets[0].arrived, packets[-1].arrived) if packets else None
        limit = max(_UNDECODABLE_SECONDS, self.camera.silence_seconds)
        if self._fruitless_since is not None and not out and self._taken_at - self._fruitless_since > limit:
            self._fruitless_since = None
            raise SourceError(f"{self._decoder.video.label}: its video cannot be decoded; is it encrypted?")
        return out

    def finish(self, not_before: float = float("-inf")) -> list[Shot | Skipped]:
        """All that is left when the stream has ended, with what standby and the decoder hold back."""
        out = self.take(not_before, busy=True)
        if self.is_asleep:
            self._wake()
        while self.packets:
            out += self.take(not_before, busy=True)
        if self._decoded_at is not None and not self._needs_key_frame:
            for shot, stamp in self._decoder.decode(None):
                self._give(shot, stamp, self._taken_at, out)
        return out

    def skip_to_key_frame(self) -> None:
        """Packets have been lost, so nothing can be decoded before the next key frame."""
        self._needs_key_frame, self._fruitless_since = True, None
        self._standby.wake()

    def _shed(self, not_before: float) -> int:
        """If a sample is late, go on from a key frame that is not. Returns how many samples that skips."""
        packets = self.packets
        if not self._needs_key_frame and packets and packets[0].arrived < not_before:
            sampled = next(filter(self._is_sampled, packets), None)
            if sampled and sampled.arrived < not_before:
                self.skip_to_key_frame()
        times = []
        while self._needs_key_frame and packets:
            if packets[0].data.is_keyframe and packets[0].arrived >= not_before:
                self._needs_key_frame = False
                self._restart()
            else:
                times.append(self._predict(packets.popleft()))
        return 0 if self._decoded_at is None else sum(map(self._sampler.takes, sorted(times)))

    def _decode(self, packet: Packet, busy: bool, out: list[Shot | Skipped]) -> None:
        camera, is_sampled = self.camera, self._is_sampled(packet)
        if self._is_intra_only and not is_sampled:
            return
        if is_sampled and self._fruitless_since is None:
            self._fruitless_since = packet.arrived
        self._loop_filter.observe(packet, self._size, camera)
        if packet.data.is_keyframe:
            self._decoder.set_loop_filter(self._loop_filter.is_needed)
        may_sleep = camera.standby and not self._is_intra_only
        if may_sleep:
            self._standby.keep(packet)
        for shot, stamp in self._decoder.decode(packet, needed=is_sampled):
            if stamp is not None and -1e-6 <= self._repeats_until - stamp <= MAX_KEY_INTERVAL_SECONDS:
                continue  # given before standby; one stamped further back is from a clock that was reset
            self._give(shot, stamp, packet.arrived, out)
            if may_sleep and shot.is_key_frame:
                self._standby.is_at_rest = self._standby.judge(shot, camera, busy)
        if may_sleep and self._standby.is_at_rest and not busy:
            self._standby.sleep()

    def _doze(self, packet: Packet, busy: bool, out: list[Shot | Skipped]) -> None:
        """In standby a key frame is decoded by itself, and any other packet is only kept."""
        standby, stays = self._standby, self.camera.standby and not busy
        if not packet.data.is_keyframe:
            standby.keep(packet)
            if not stays or standby.must_wake:
                self._wake()
            return
        self._decoder.restart()
        frames = self._decoder.decode(packet) + self._decoder.decode(None)
        if stays and frames and standby.judge(frames[0][0], self.camera, busy):
            standby.keep(packet)
            standby.sleep()
            self._give(frames[0][0], packet.stamp, packet.arrived, out)
            if not standby.is_asleep:
                self._wake()
        else:
            self.packets.appendleft(packet)
            self._wake()

    def _wake(self) -> None:
        self.packets.extendleft(reversed(self._standby.wake()))
        self._restart()
        # Decoding starts again from a key frame that has been given already.
        self._is_catching_up, self._repeats_until = True, self._last_stamp

    def _restart(self) -> None:
        self._decoder.restart()
        self._loop_filter.interrupt()

    def _give(self, shot: VideoShot, stamp: float | None, arrived: float, out: list[Shot | Skipped]) -> None:
        shot.time = self._timeline.place(stamp, self._since_decoded(arrived), live=True)
        self._decoded_at, self._fruitless_since, self._size = arrived, None, shot.size
        self._last_stamp, self._repeats_until = float("-inf") if stamp is None else stamp, float("-inf")
        if self._sampler.takes(shot.time):
            shot.index, shot.arrived, shot.catching_up = self._count, arrived, self._is_catching_up
            self._count += 1
            out.append(shot)

    def _is_sampled(self, packet: Packet) -> bool:
        """False only if its frame is sure not to be."""
        return self._decoded_at is None or self._sampler.is_due(self._predict(packet))

    def _predict(self, packet: Packet) -> float:
        return self._timeline.predict(packet.stamp, self._since_decoded(packet.arrived), live=True)

    def _since_decoded(self, arrived: float) -> float:
        return 0 if self._decoded_at is None else max(0, arrived - self._decoded_at)
