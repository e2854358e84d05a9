"""When a recording was made: as a user types it, or as its file's name says."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from facestream.errors import SettingError

#: What each field of a pattern matches. They mean what they do to `strptime`; %s is Unix time.
_FIELDS = {"Y": r"\d{4}", "f": r"\d{1,6}", "s": r"\d{10}", "z": r"Z|[+-]\d\d:?\d\d", "p": "[AaPp][Mm]"}
_FIELDS |= dict.fromkeys("ymdHIMS", r"\d\d")
_EXAMPLE = "%Y%m%d_%H%M%S"


def parse_start(value: object) -> datetime:
    """An ISO 8601 time. One with no offset is this host's local time."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
        if moment.timestamp() >= 0:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        pass
    raise SettingError(
        "should be a time such as 2025-06-01T21:30:00, which is local unless it ends in +02:00 or Z"
    )


def check_pattern(pattern: str) -> str:
    fields = re.findall(r"%(.?)", pattern)
    if unknown := [field for field in fields if field not in _FIELDS]:
        raise SettingError(f"%{unknown[0]} is not one of {' '.join('%' + field for field in _FIELDS)}")
    if len(set(fields)) < len(fields):
        raise SettingError("has a field twice: give only the recording's start")
    if "s" not in fields and not all({*each} & {*fields} for each in ("Yy", "m", "d", "HI")):
        raise SettingError(f"needs a year, month, day and hour, as in {_EXAMPLE}")
    if ("I" in fields) != ("p" in fields):
        raise SettingError("%I and %p go together; for a 24-hour clock write %H")
    return pattern


def time_in_name(path: Path | str, pattern: str) -> float | None:
    """UTC seconds, from the first match in the file's name. With slashes, the pattern spans its folders."""
    name = "/".join(Path(path).absolute().parts[-pattern.count("/") - 1 :])
    for match in _expression(pattern).finditer(name):
        found = match.groupdict()
        if "s" in found:
            return float(f"{found['s']}.{found.get('f', 0)}")
        try:
            layout = " ".join(f"%{field}" for field in found)
            return datetime.strptime(" ".join(found.values()), layout).timestamp()
        except (ValueError, OverflowError, OSError):  # digits that are no time, such as a serial number
            continue
    return None


@lru_cache(256)
def _expression(pattern: str) -> re.Pattern[str]:
    def translate(part: str) -> str:
        if part.startswith("%"):
            return f"(?P<{part[1]}>{_FIELDS[part[1]]})"
        return "[^/]*?" if part == "*" else re.escape(part)

    # A match never starts in the middle of a number. It only looks ahead, so matches may overlap.
    parts = re.findall(r"%.|.", re.sub(r"\*+", "*", pattern), re.DOTALL)
    return re.compile(rf"(?!(?<=\d)\d)(?={''.join(map(translate, parts))})", re.ASCII)
