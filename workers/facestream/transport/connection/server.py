"""Whether a Redis server's settings suit the pipeline."""

import logging
from typing import Any, NamedTuple, cast

import redis

from facestream.errors import RedisError
from facestream.transport.connection.link import TROUBLE, Link

log = logging.getLogger(__name__)

_ALLOW = "or set `redis: {allow_persistence: true}` in the configuration"


class Finding(NamedTuple):
    fatal: bool
    text: str  # says what is wrong, and the fix


def review(link: Link, allow_persistence: bool) -> list[Finding]:
    try:
        found = [finding for server in link.masters() for finding in _review(server, allow_persistence)]
    except TROUBLE as error:
        raise link.explain(error) from None
    return list(dict.fromkeys(found))


def require_fit(link: Link, allow_persistence: bool) -> None:
    """Refuse a server that would put frames on a disk, and log what else is amiss."""
    for finding in sorted(review(link, allow_persistence), reverse=True):
        if finding.fatal:
            raise RedisError(f"Redis at {link.address} {finding.text}")
        log.warning("Redis at %s %s", link.address, finding.text)


def answers(link: Link) -> bool:
    try:
        link.call(link.keys.events, "PING")
    except TROUBLE:
        link.recover()
        return False
    return True


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, redis.OutOfMemoryError)


def _review(server: redis.Redis, allow_persistence: bool) -> list[Finding]:
    info, save = _ask(server, "INFO"), _ask(server, "CONFIG GET", "save").get("save")
    findings = []
    version = str(info.get("redis_version", "7"))
    if int(version.partition(".")[0]) < 7:
        findings.append(Finding(True, f"is version {version}; 7.0 or later is needed"))
    if not allow_persistence:
        if save or info.get("aof_enabled"):
            text = f"would write camera frames to its disk: start it with --save '' --appendonly no, {_ALLOW}"
            findings.append(Finding(True, text))
        elif save is None:
            text = (
                f"denies CONFIG GET, so it may write camera frames to its disk: allow `+config|get`, {_ALLOW}"
            )
            findings.append(Finding(True, text))
    if info.get("maxmemory") and (policy := info.get("maxmemory_policy")) != "noeviction":
        text = (
            f"evicts keys when full ({policy}), which loses frames uncounted: set maxmemory-policy noeviction"
        )
        findings.append(Finding(False, text))
    return findings


def _ask(server: redis.Redis, *command: str) -> dict[str, Any]:
    try:
        return cast(dict[str, Any], server.execute_command(*command))  # type: ignore[no-untyped-call]
    except redis.ResponseError:  # denied to this user, or renamed away
        return {}
