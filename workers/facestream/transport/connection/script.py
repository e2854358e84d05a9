"""Lua scripts, kept in the .lua files beside this one."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from redis.exceptions import NoScriptError

from facestream.transport.connection.link import Ask, Command, Link


class Script:
    def __init__(self, name: str) -> None:
        self._text = Path(__file__).with_name(f"{name}.lua").read_bytes()
        self._sha = hashlib.sha1(self._text, usedforsecurity=False).hexdigest()

    def __call__(
        self,
        link: Link,
        keys: Sequence[str],
        args: Sequence[Any],
        before: Sequence[Command] = (),
        after: Sequence[Command] = (),
        ask: Ask | None = None,
    ) -> list[Any]:
        """The script's reply, then those to `after`. It and `before` must be safe to repeat."""
        try:
            commands = [*before, ("EVALSHA", self._sha, len(keys), *keys, *args), *after]
            replies = ask(commands) if ask else link.batch(keys[0], commands)
        except NoScriptError:
            replies = link.batch(keys[0], [*before, ("EVAL", self._text, len(keys), *keys, *args), *after])
        return replies[len(before) :]
