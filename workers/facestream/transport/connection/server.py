"""Whether a Redis server's settings suit the pipeline."""

import logging
from typing import NamedTuple

import redis

from facestream.errors import RedisError
from facestream.transport.connection.link import TROUBLE, Link, Node, pairs

log = logging.getLogger(__name__)

_ALLOW = "or set `redis: {allow_persistence: true}` in the configuration"


class Finding(NamedTuple):
    fatal: bool
    text: str  # says what is wrong, and the fix


def review(link: Link, allow_persistence: bool) -> list[Finding]:
    try:
        found = [finding for node in link.nodes() for finding in _review(link, node, allow_persistence)]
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


def _review(link: Link, node: Node, allow_persistence: bool) -> list[Finding]:
    info, reply = link.info(node, "default"), link.ask(node, [("CONFIG", "GET", "save")], lenient=True)[0]
    # CONFIG may be denied to this user, or renamed away.
    save = None if isinstance(reply, Exception) else pairs(reply).get(b"save")
    findings = []
    version = info.get("redis_version", "7")
    if int(version.partition(".")[0]) < 7:
        findings.append(Finding(True, f"is version {version}; 7.0 or later is needed"))
    if not allow_persistence:
        if save or info.get("aof_enabled") == "1":
            text = f"would write camera frames to its disk: start it with --save '' --appendonly no, {_ALLOW}"
            findings.append(Finding(True, text))
        elif save is None:
            text = (
                f"denies CONFIG GET, so it may write camera frames to its disk: allow `+config|get`, {_ALLOW}"
            )
            findings.append(Finding(True, text))
    if info.get("maxmemory", "0") != "0" and (policy := info.get("maxmemory_policy")) != "noeviction":
        text = (
            f"evicts keys when full ({policy}), which loses frames uncounted: set maxmemory-policy noeviction"
        )
        findings.append(Finding(False, text))
    return findings
