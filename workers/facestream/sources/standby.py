"""When a camera may decode only its key frames, and when it must decode everything again."""

import cv2
import numpy as np

from facestream.config import Camera
from facestream.detector.grey import Image, analysis_scale
from facestream.sources.packets import Packet
from facestream.sources.shot import Shot
from facestream.stages import tiles
from facestream.stages.areas import unmasked_tiles

#: With key frames further apart, standby would delay a face too long, and the camera would seem silent.
MAX_KEY_INTERVAL_SECONDS = 5.0
#: The smallest face covers 3x3 tiles. Fewer changed ones than this, among nine, are the encoder's noise.
_MIN_CHANGED_TILES = 4
#: Packets have swollen when two in a row are this many times the size of a large one of the quiet scene.
_SWELL = 2.5
#: In a perfectly still scene packets are nearly empty, and any flicker would multiply their size.
_MIN_SWELL_BYTES = 150
#: A small spot that differs in this many key frames in a row, with no face in view, is a clock or a lamp.
_RESTLESS_KEY_FRAMES = 6
_MAX_RESTLESS_SHARE = 0.004
#: Such a spot is ignored with this many tiles above and beside it, which hold the clock's slower digits.
_RESTLESS_SPREAD = np.ones((5, 11), np.uint8)


class Standby:
    """Holds the packets since the last key frame, and judges whether anything has happened in them."""

    def __init__(self) -> None:
        self.is_asleep = False
        #: The last key frame showed no change.
        self.is_at_rest = False
        self.packets: list[Packet] = []
        self._swollen_bytes = float("inf")
        self._last_interval: list[Packet] = []
        self._at_rest: Image | None = None  # tile means of the scene as it was when standby began
        self._before: Image | None = None  # and of the last key frame
        self._streaks = self._ignored = np.zeros(0, np.uint8)

    def keep(self, packet: Packet) -> None:
        if packet.data.is_keyframe:
            self._last_interval, self.packets, self.is_at_rest = self.packets, [packet], False
        elif self.packets:
            self.packets.append(packet)
            if not self.is_asleep and _span_seconds(self.packets) > MAX_KEY_INTERVAL_SECONDS:
                self.packets = []

    def is_swollen(self, packet: Packet) -> bool:
        return packet.data.size > self._swollen_bytes and not packet.data.is_keyframe

    @property
    def must_wake(self) -> bool:
        """The packets have swollen, or the next key frame is overdue."""
        return (
            all(map(self.is_swollen, self.packets[-2:]))
            or _span_seconds(self.packets) > MAX_KEY_INTERVAL_SECONDS
        )

    def judge(self, key_frame: Shot, camera: Camera, busy: bool) -> bool:
        """Whether the scene is at rest. Asleep, it is compared with how it began, so slow change adds up."""
        scale = analysis_scale(camera.min_face_px(key_frame.size[1], live=True))
        now = tiles.means(key_frame.grey(scale)).copy()
        if self._before is None or self._before.shape != now.shape:
            self._at_rest, self._before = None, now
            self._streaks = self._ignored = np.zeros_like(now)
            return False
        watched = unmasked_tiles(camera.masks, (now.shape[0], now.shape[1]))
        moved = tiles.changed(now, self._before) & watched
        watched &= ~self._ignored
        as_it_was = self._at_rest is not None and not _is_change(tiles.changed(now, self._at_rest) & watched)
        if self.is_asleep and not as_it_was:
            return False  # this frame is judged again when its turn comes
        self._before = now
        if not busy:
            self._learn(moved)
        if not as_it_was and (busy or _is_change(moved & watched)):
            return False
        self._at_rest = self._at_rest if as_it_was else now
        return True

    def sleep(self) -> None:
        """With the scene at rest, enter or stay in standby, unless key frames are too far apart."""
        sizes = sorted(packet.data.size for packet in self._last_interval[1:])
        self.is_asleep = bool(sizes and self.packets)
        if self.is_asleep:
            self._swollen_bytes = _SWELL * sizes[len(sizes) * 3 // 4] + _MIN_SWELL_BYTES

    def wake(self) -> list[Packet]:
        """Leave standby. Returns the packets to decode, from the last key frame on."""
        packets, self.packets = self.packets, []
        self.is_asleep = self.is_at_rest = False
        return packets

    def _learn(self, moved: Image) -> None:
        near = cv2.dilate(moved, np.ones((3, 3), np.uint8))
        self._streaks = np.minimum(self._streaks + 1, _RESTLESS_KEY_FRAMES) * (near > 0)
        restless = np.where(self._streaks == _RESTLESS_KEY_FRAMES, moved, 0).astype(np.uint8)
        is_small = tiles.marked_share(restless) <= _MAX_RESTLESS_SHARE
        self._ignored = np.asarray(cv2.dilate(restless, _RESTLESS_SPREAD), np.uint8) * np.uint8(is_small)


def _is_change(changed: Image) -> bool:
    return bool(cv2.boxFilter(changed & 1, -1, (3, 3), normalize=False).max() >= _MIN_CHANGED_TILES)


def _span_seconds(packets: list[Packet]) -> float:
    first, last = packets[0], packets[-1]
    by_stamps = 0 if first.stamp is None or last.stamp is None else last.stamp - first.stamp
    return max(by_stamps, last.arrived - first.arrived)
