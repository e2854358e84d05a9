"""The little that `status` needs of the published settings, which may hold a whole model."""

import msgspec
from msgspec import Struct, field

from facestream.transport.connection.link import Link


class Summary(Struct, frozen=True):
    cameras: list[str] = field(default_factory=list)
    wants_sink: bool = False
    wants_difference: bool = True  # else every camera's feeder compares its frames itself


def read_summary(link: Link) -> Summary:
    key = link.keys.control("settings")
    packed = link.call(key, "HGET", key, "summary")
    return msgspec.msgpack.decode(packed, type=Summary) if packed else Summary()
