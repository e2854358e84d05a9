"""Times as users see them, and stream ids, which begin with a time."""

from datetime import UTC, datetime

#: Before every entry of a stream.
START = "0-0"


def utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def order(stream_id: str) -> int:
    milliseconds, _, sequence = stream_id.partition("-")
    return int(milliseconds) << 64 | int(sequence or 0)


def seconds(stream_id: str) -> float:
    """When Redis took the entry, in UTC."""
    return int(stream_id.partition("-")[0]) / 1000
