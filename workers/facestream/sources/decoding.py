"""From packets to frames, through damage."""

from collections import deque

import av
from av.video.codeccontext import VideoCodecContext

from facestream.config import Camera
from facestream.sources.frames import Player, VideoShot
from facestream.sources.packets import Packet, Video
from facestream.sources.shot import MAX_PIXELS, OnDamage

#: A packet's stamp travels through the decoder, which reorders frames, as a whole number of these.
_TICK_SECONDS = 1e-9
_MAX_TICKS = 2**62


class Decoder:
    """Whatever one packet does costs only its frame."""

    _player: Player
    _needed: bool
    _previous: int | None  # the ticks of the last frame, since the last restart

    def __init__(self, video: Video, camera: Camera, on_damage: OnDamage, live: bool = False) -> None:
        self.video, self.count = video, 0
        self._camera, self._on_damage, self._live = camera, on_damage, live
        # The H.265 decoder skips a bad packet in silence, which shows as a timestamp that never comes out.
        self._sent: deque[int] = deque(maxlen=16 if video.context.name == "hevc" else 0)
        self._use(video.context, has_loop_filter=True)

    def decode(self, packet: Packet | None, needed: bool = True) -> list[tuple[VideoShot, float | None]]:
        """The frames that come out, each with its stamp. None asks for those that the decoder holds back.

        A packet that is not `needed` is decoded only if later frames are predicted from it.
        """
        if needed != self._needed:
            self._needed, self._context.skip_frame = needed, "DEFAULT" if needed else "NONREF"
        ticks = None
        if packet is not None:
            if packet.stamp is not None and abs(packet.stamp / _TICK_SECONDS) < _MAX_TICKS:
                ticks = round(packet.stamp / _TICK_SECONDS)
            packet.data.pts, packet.data.dts = ticks, None
        try:
            frames = self._context.decode(None if packet is None else packet.data)
            shots = [self._player.shot(frame) for frame in frames]
        except Exception:
            # A live stream is joined between key frames, and what comes before the first is no fault.
            if self._previous is not None or not self._live:
                self._on_damage(f"{self.video.label}: skipped a damaged packet near frame {self.count}")
            return []
        if needed and ticks is not None:
            self._sent.append(ticks)
        stamped = []
        for frame, shot in zip(frames, shots, strict=True):
            pts = frame.pts
            if frame.is_corrupt or (self._sent and self._has_skipped(pts)):
                self._on_damage(f"{self.video.label}: damage near frame {self.count}")
            shot.index, self.count, self._previous = self.count, self.count + 1, pts or 0
            own = ticks if self.video.stamped_in_order else pts
            stamped.append((shot, None if own is None else own * _TICK_SECONDS))
        return stamped

    def restart(self) -> None:
        """Forget all frames. The next packet should be a key frame."""
        self._context.flush_buffers()
        self._sent.clear()
        self._previous = None

    def set_loop_filter(self, is_on: bool) -> None:
        """Call this before a key frame."""
        old = self._context
        if is_on == self._has_loop_filter or old.name not in ("h264", "hevc"):
            return
        # FFmpeg takes this option only as a decoder opens. A new one needs the stream's parameters, and would
        # not know that the container turns the picture.
        if old.extradata and "display_matrix" not in old.coded_side_data:
            context = av.CodecContext.create(old.name, "r")
            assert isinstance(context, VideoCodecContext)
            context.extradata, context.reorder_depth = old.extradata, old.reorder_depth
            self._use(context, is_on)

    def _has_skipped(self, pts: int | None) -> bool:
        previous = self._previous
        return pts is not None and previous is not None and any(previous < sent < pts for sent in self._sent)

    def _use(self, context: VideoCodecContext, has_loop_filter: bool) -> None:
        # Cameras and replicas are the unit of parallelism; decoder threads would only add delay and overhead.
        context.thread_count = 1
        context.options = {
            "max_pixels": str(MAX_PIXELS),
            "skip_loop_filter": "default" if has_loop_filter else "all",
        }
        self._context, self._has_loop_filter, self._needed = context, has_loop_filter, True
        self._player = Player(context, self.video.label, self._camera, self.video.pixel_aspect)
        self._sent.clear()
        self._previous = None
