"""A stream before it is decoded."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:  # loading FFmpeg would slow every command that reads only pictures
    import av
    from av.video.codeccontext import VideoCodecContext


class Video(NamedTuple):
    """What decoding needs to know of a stream. It outlives the stream's container."""

    label: str  # for results and errors: never holds a secret
    context: "VideoCodecContext"
    period_seconds: float = 0.04  # between frames, as far as the container knows
    pixel_aspect: float = 0  # if the container overrules the codec's
    #: Its packets' stamps are in the order of decoding, and do not belong to the frames inside them.
    stamped_in_order: bool = False


class Packet(NamedTuple):
    data: "av.Packet[Any]"
    stamp: float | None  # seconds, by the stream's own clock
    arrived: float  # by `time.monotonic`
    lead_seconds: float = 0  # how long before `stamp` it is decoded, in a stream that reorders its frames

    @property
    def send_stamp(self) -> float | None:
        """When a camera would send it."""
        return None if self.stamp is None else self.stamp - self.lead_seconds
