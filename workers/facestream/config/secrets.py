"""Settings are published to Redis, so their secrets are only `${REFERENCES}` to the environment."""

import hashlib
import os
import re
from collections.abc import Callable, MutableMapping
from urllib.parse import quote, unquote

from facestream.config.urls import PATH_PASSWORD, is_url, split_url
from facestream.errors import SettingError

VARIABLE = re.compile(r"\$\{(\w+)\}")
_TYPED = re.compile(r"\$\{(FACESTREAM_SECRET_[0-9A-F]+)\}")

#: Query parameters with which cameras choose a stream. The value of any other may be a secret.
_HARMLESS = re.compile(
    r"(?i)action|camera|channel|chn|codec|compression|fps|profile|proto|resolution|src|stream|streamprofile"
    r"|subtype|transportmode|unicast|videocodec"
)
#: What stays unescaped in a query's value: first what means the same either way, and then all that can.
_PLAIN_IN_QUERY = "!$'()*,/:;=?@", "!$'()*,/:;=?@%&+"
_VALUE = re.compile(r"(?<=[?&])([^&=#]*)=[^&]*")


def conceal(text: str, place: str, environment: MutableMapping[str, str]) -> str:
    """Move a secret that was typed in full into `environment`, and return a reference to it."""
    if not text or VARIABLE.fullmatch(text):
        return text
    # Named after its place in the settings, so that the name says nothing about the secret.
    name = "FACESTREAM_SECRET_" + hashlib.sha256(place.encode()).hexdigest()[:12].upper()
    environment[name] = text
    return f"${{{name}}}"


def conceal_url(text: str, place: str, environment: MutableMapping[str, str]) -> str:
    """Conceal only the parts that may be secret, so that any feeder can open a URL that has none."""
    url = split_url(text)
    if url is None or "@" in url.rest:
        return conceal(text, place, environment)
    login = url.login
    if login is not None:
        user, colon, password = login.partition(":")
        # With no password, the user name is a token.
        login = (
            f"{user}:{conceal(password, place, environment)}" if colon else conceal(user, place, environment)
        )
    path, mark, query = url.rest.partition("?")
    if found := PATH_PASSWORD.search(path):
        path = path[: found.start(1)] + _conceal_pairs("=" + found[1], f"{place}/", environment)[1:]
    rest = path + mark + _conceal_pairs(query, f"{place}?", environment)
    return str(url._replace(login=login, rest=rest))


def _conceal_pairs(query: str, place: str, environment: MutableMapping[str, str]) -> str:
    pairs = []
    for position, pair in enumerate(query.split("&")):
        key, equals, value = pair.partition("=") if "=" in pair else ("", "", pair)
        hidden = value if _HARMLESS.fullmatch(key) else conceal(value, f"{place}{position}", environment)
        pairs.append(key + equals + hidden)
    return "&".join(pairs)


def expand(text: str) -> str:
    """Replace references by their values."""
    return VARIABLE.sub(_value, _TYPED.sub(_value, text))


def expand_url(text: str) -> list[str]:
    """The URL with its secrets in place and escaped.

    A password such as `a%23b` may be meant as it stands, or as an escaped `a#b`. Then there are two URLs, the
    likelier first: as it stands if it came from a variable, else escaped. Likewise a variable in the query is
    first escaped, and then, for cameras that decode nothing, left as it stands.
    """
    text = _TYPED.sub(_value, text)
    url = split_url(text if is_url(text) else expand(text))
    if url is None:
        raise SettingError("not a URL: write it as scheme://user:password@host:port/path")
    parts = [] if url.login is None else url.login.split(":", 1)
    readings: list[Callable[[str], str]] = [unquote, str]
    rests = [url.rest]
    if is_url(text):
        if VARIABLE.search(url.login or ""):
            readings.reverse()
        parts = [expand(part) for part in parts]
        path, mark, query = url.rest.partition("?")
        rests = [expand(path) + mark + _expand_query(query, plain) for plain in _PLAIN_IN_QUERY]
        url = url._replace(host=expand(url.host))
    if url.scheme.startswith("http"):
        rests = [_VALUE.sub(_escape_hashes, rest) for rest in rests]
    logins = (":".join(quote(read(part), safe="") for part in parts) for read in readings)
    forms = (url._replace(login=login or None, rest=rest) for login in logins for rest in rests)
    return list(dict.fromkeys(map(str, forms)))


def _expand_query(query: str, plain: str) -> str:
    return VARIABLE.sub(lambda name: quote(_value(name), safe=plain), query)


def _escape_hashes(pair: re.Match[str]) -> str:
    """HTTP sends nothing from a # on, which would cut a password short."""
    return pair[0] if _HARMLESS.fullmatch(pair[1]) else pair[0].replace("#", "%23")


def _value(reference: re.Match[str]) -> str:
    if reference[1] in os.environ:
        return os.environ[reference[1]]
    if _TYPED.fullmatch(reference[0]):
        raise SettingError(
            "a secret is written in the configuration file, which this process has not read: "
            "start it with --config, or write the secret as a ${VARIABLE}"
        )
    raise SettingError(f"the environment variable {reference[1]} is not set")
