"""When H.264 and H.265 may be decoded without their loop filter, which smooths the edges of blocks.

That saves an eighth of the time, but the picture drifts until the next key frame, the more so the fewer its
bits. At 1080p, recall held at 4 Mbit/s and fell at 1 Mbit/s.
"""

from facestream.config import Camera
from facestream.detector.grey import analysis_scale
from facestream.sources.display import Size
from facestream.sources.packets import Packet

#: The picture must be shrunk this far before it is analysed.
_MAX_SCALE = 1 / 3
#: Bits a second for each pixel. The filter goes above the first (3.1 Mbit/s at 1080p), and returns under the
#: second, so that a rate near one of them does not switch it at every key frame.
_OFF_ABOVE, _ON_BELOW = 1.5, 1.2


class LoopFilter:
    def __init__(self) -> None:
        self.is_needed = True
        self._bytes = 0
        self._key_stamp: float | None = None

    def observe(self, packet: Packet, size: Size, camera: Camera) -> None:
        """At each key frame, decide by the bit rate since the one before."""
        if packet.data.is_keyframe:
            if packet.stamp is not None and self._key_stamp is not None and packet.stamp > self._key_stamp:
                rate = 8 * self._bytes / (packet.stamp - self._key_stamp) / max(1, size[0] * size[1])
                is_shrunk = analysis_scale(camera.min_face_px(size[1], live=True)) <= _MAX_SCALE
                is_rich = rate >= (_OFF_ABOVE if self.is_needed else _ON_BELOW)
                # Faces that are cut out are seen at full size.
                self.is_needed = not (is_shrunk and is_rich) or camera.crops or camera.snapshots
            self._bytes, self._key_stamp = 0, packet.stamp
        self._bytes += packet.data.size

    def interrupt(self) -> None:
        """Some packets have gone unobserved."""
        self._key_stamp = None
