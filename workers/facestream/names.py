"""Names of pipelines, cameras, zones and sinks: apart from the settings, which `Client` does not load."""

import hashlib
import re
from typing import Literal
from urllib.parse import quote

from facestream.errors import SettingError

#: Starts every key in Redis.
DEFAULT_PREFIX = "facestream"
MAX_NAME_CHARACTERS = 100
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
#: Retention deletes only files with this ending, so a folder that holds other pictures loses none of them.
SNAPSHOT_SUFFIX = ".face.jpg"

EventType = Literal["face_entered", "face_left", "zone_entered", "zone_left", "camera_up", "camera_down"]


def check_name(name: str) -> str:
    """Return the name, if it is one."""
    if not name.strip() or len(name) > MAX_NAME_CHARACTERS or UNPRINTABLE.search(name):
        raise SettingError(f"a name has 1 to {MAX_NAME_CHARACTERS} printable characters")
    return name


def snapshot_name(camera: str, track_id: str) -> str:
    """Within the snapshots' folder: track door:17:3 is door/17-3.face.jpg."""
    track = track_id.removeprefix(f"{camera}:").replace(":", "-")
    return f"{_file_name(camera)}/{_file_name(track)}{SNAPSHOT_SUFFIX}"


def _file_name(name: str) -> str:
    """One path component for any name: what a file system would misread is percent-encoded."""
    safe = re.sub(r"^\.|[%/\\:*?\"<>|]", lambda mark: quote(mark[0], safe="").replace(".", "%2E"), name)
    if len(safe.encode()) <= 200:
        return safe
    return safe.encode()[:180].decode(errors="ignore") + hashlib.sha256(name.encode()).hexdigest()[:16]
