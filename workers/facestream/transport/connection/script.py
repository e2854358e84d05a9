"""Lua scripts, kept in the .lua files beside this one."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from redis.exceptions import NoScriptError

from facestream.transport.connection.link import Command, Link


class Script:
    def __init__(self, name: str) -> None:
        self._text = Path(__file__).with_name(f"{name}.lua").read_bytes()
        self._sha = hashlib.sha1(self._text, usedforsecurity=False).hexdigest()

    def __call__(
        self, link: Link, keys: Sequence[str], args: Sequence[Any], before: Sequence[Command] = ()
    ) -> list[Any]:
        """Replies to `before`, which shares the round trip and must be safe to repeat, then the script's."""
        try:
            return link.batch(keys[0], [*before, ("EVALSHA", self._sha, len(keys), *keys, *args)])
        except NoScriptError:
            return link.batch(keys[0], [*before, ("EVAL", self._text, len(keys), *keys, *args)])
