"""Errors that a user can act on, and words for those that nobody expected. Each is one line."""

import os
import re
import traceback
from pathlib import Path
from urllib.parse import quote

_PACKAGE = Path(__file__).parent
_URL = re.compile(r"(?<=://)\S+")
#: The settings can take a password from any variable, so only these are known to hold none.
_PLAIN_VARIABLES = re.compile(
    r"_|CI|HOME|HOSTNAME|LANG|LOGNAME|(OLD)?PWD|SHELL|TERM|TMPDIR|USER|VIRTUAL_ENV|(PYTHON)?PATH|FACESTREAM_PREFIX"
)
_SHORTEST_SECRET = 4


class FacestreamError(Exception):
    """The root of every error that names its cause to the user."""

    exit_code = 1


class SettingError(FacestreamError, ValueError):
    """An option, a configuration file or a model folder is wrong."""

    exit_code = 2


class SourceError(FacestreamError):
    """A picture, a video or a camera cannot be read."""

    exit_code = 3


class RedisError(FacestreamError):
    """Redis cannot be reached, or does not suit the pipeline."""

    exit_code = 4


def describe(error: BaseException) -> str:
    """An unexpected error, without secrets: `KeyError: 'fps' (sources/video.py:41, in read_url)`."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(_PACKAGE)]
    message = " ".join(without_secrets(str(error)).split())
    text = f"{type(error).__name__}: {message:.300}" if message else type(error).__name__
    if not ours:
        return text
    return f"{text} ({Path(ours[-1].filename).relative_to(_PACKAGE)}:{ours[-1].lineno}, in {ours[-1].name})"


def without_secrets(text: str) -> str:
    """Remove every URL and every environment variable's value, which is where all secrets are."""
    values = [value for name, value in os.environ.items() if not _PLAIN_VARIABLES.fullmatch(name)]
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST_SECRET:
            for form in value, repr(value)[1:-1], quote(os.fsencode(value), safe=""):
                text = text.replace(form, "...")
    return _URL.sub("...", text)
