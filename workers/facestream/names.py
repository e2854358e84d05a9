"""Names of pipelines, cameras, zones and sinks: apart from the settings, which `Client` does not load."""

import re

from facestream.errors import SettingError

#: Starts every key in Redis.
DEFAULT_PREFIX = "facestream"
MAX_NAME_CHARACTERS = 100
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def check_name(name: str) -> str:
    """Return the name, if it is one."""
    if not name.strip() or len(name) > MAX_NAME_CHARACTERS or UNPRINTABLE.search(name):
        raise SettingError(f"a name has 1 to {MAX_NAME_CHARACTERS} printable characters")
    return name
