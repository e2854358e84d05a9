"""Asking an ONVIF camera for the URL of its most suitable stream."""

from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from facestream.config import Camera
from facestream.errors import SourceError
from facestream.sources import causes
from facestream.sources.shot import LoginError

#: Enough for the smallest face that is sought by default in a larger picture.
MIN_LINES = 360
_MEDIA = "http://www.onvif.org/ver10/media/wsdl"
_MEDIA_2 = "http://www.onvif.org/ver20/media/wsdl"
#: Rough cost of decoding a pixel.
_COSTS = {"H265": 1.5, "JPEG": 2.0}


class Profile(NamedTuple):
    token: str
    name: str
    channel: str  # a recorder has one for each camera
    width: int
    height: int
    cost: float

    def __str__(self) -> str:
        return f"{self.name!r} ({self.width}x{self.height})"


def choose(profiles: list[Profile], name: str | None) -> Profile | None:
    """The one named; else, of the first channel's, the cheapest that is high enough, or the highest."""
    if name is not None:
        return next((each for each in profiles if name in (each.name, each.token)), None)
    own = [each for each in profiles if each.channel == profiles[0].channel]
    return min(own, key=lambda each: (-min(each.height, MIN_LINES), each.cost), default=None)


def stream_url(url: str, camera: Camera, label: str) -> str:
    """From onvif://user:password@host to that stream's own URL, with the same login and host."""
    try:
        import onvif  # noqa: F401
        import requests
        from zeep.exceptions import Fault
    except ImportError:
        raise SourceError(f"{label}: ONVIF needs a library: install the `onvif` extra") from None
    try:
        with requests.Session() as session:
            return _Device(url, camera, label, session).stream_url()
    except SourceError:
        raise
    except Fault as fault:
        reported = SourceError(f"{label}: the camera's ONVIF service reported a fault")
        error = _refusal(fault, label) or (reported if fault.code else _not_onvif(label))
    except requests.Timeout:
        error = SourceError(f"{label}: {causes.silence(camera.silence_seconds)}")
    except requests.ConnectionError as failure:
        is_unknown = "NameResolutionError" in str(failure)
        cause = (
            causes.UNKNOWN_HOST
            if is_unknown
            else "no connection: check its ONVIF port, often 80, 8000 or 2020"
        )
        error = SourceError(f"{label}: {cause}")
    except Exception:  # an answer that is not what the specification says can raise anything
        error = _not_onvif(label)
    raise error  # out here, so that the library's error is not even its context


class _Device:
    def __init__(self, url: str, camera: Camera, label: str, session: Any) -> None:
        from requests.auth import HTTPDigestAuth
        from zeep.transports import Transport

        self._url, self._camera, self._label = urlsplit(url), camera, label
        self._login, _, self._host = self._url.netloc.rpartition("@")
        self._user, self._password = unquote(self._url.username or ""), unquote(self._url.password or "")
        # Older cameras want a token in the message, and newer ones may ask for a Digest login as well.
        session.trust_env, session.auth = False, HTTPDigestAuth(self._user, self._password)
        session.hooks["response"].append(self._check_login)
        self._transport = Transport(session=session, operation_timeout=camera.silence_seconds)
        self._address = f"http://{self._host}{self._url.path.rstrip('/') or '/onvif/device_service'}"
        #: How far the camera's clock is ahead. It refuses a token that is a few seconds off by its own.
        self._ahead: timedelta | None = None

    def stream_url(self) -> str:
        from zeep.exceptions import Error

        self._ahead = self._clock_ahead()
        services = self._services()
        # Only the newer service describes H.265 streams, but a camera may list it without serving it.
        if _MEDIA_2 in services:
            try:
                return self._ask(services[_MEDIA_2], is_newer=True)
            except Error as error:
                if _refusal(error, self._label) or _MEDIA not in services:
                    raise
        if _MEDIA not in services:
            raise SourceError(f"{self._label}: this ONVIF device has no video")
        return self._ask(services[_MEDIA], is_newer=False)

    def _ask(self, address: str, is_newer: bool) -> str:
        media = ("media2", "ver20", address) if is_newer else ("media", "ver10", address)
        if is_newer:
            found = self._service(*media).GetProfiles(Type=["VideoSource", "VideoEncoder"])
            parts = [
                (each, each.Configurations.VideoSource, each.Configurations.VideoEncoder)
                for each in found
                if each.Configurations
            ]
        else:
            found = self._service(*media).GetProfiles()
            parts = [(each, each.VideoSourceConfiguration, each.VideoEncoderConfiguration) for each in found]
        profiles = [_profile(*each) for each in parts if each[2] and each[2].Resolution]
        if (profile := choose(profiles, self._camera.profile)) is None:
            wanted = f"no profile is called {self._camera.profile!r}" if profiles else "no profile has video"
            raise SourceError(f"{self._label}: {wanted}; it has {', '.join(map(str, profiles)) or 'none'}")
        if is_newer:
            uri = self._service(*media).GetStreamUri(Protocol="RTSP", ProfileToken=profile.token)
        else:
            setup = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}
            uri = self._service(*media).GetStreamUri(StreamSetup=setup, ProfileToken=profile.token).Uri
        return self._with_our_host(uri.strip())

    def _check_login(self, response: Any, **_: object) -> None:
        if response.status_code in (401, 403):
            raise causes.refusal(self._label, response.status_code)

    def _clock_ahead(self) -> timedelta:
        """The specification lets anybody ask the time. A camera that does not is taken to be right."""
        from zeep.exceptions import Error

        try:
            clock = self._service("devicemgmt", "ver10", self._address).GetSystemDateAndTime().UTCDateTime
            day, time = clock.Date, clock.Time
            told = datetime(day.Year, day.Month, day.Day, time.Hour, time.Minute, time.Second, tzinfo=UTC)
        except (Error, LoginError, AttributeError, TypeError, ValueError):
            return timedelta()
        return told - datetime.now(UTC)

    def _services(self) -> dict[str, str]:
        """Their addresses by namespace, on the host that the user named, whatever the camera calls itself."""
        from zeep.exceptions import Fault, TransportError

        device = "devicemgmt", "ver10", self._address
        try:
            found = {
                each.Namespace: each.XAddr
                for each in self._service(*device).GetServices(IncludeCapability=False)
            }
        except (Fault, TransportError) as error:
            if _refusal(error, self._label):
                raise
            media = self._service(*device).GetCapabilities(Category=["Media"]).Media  # before ONVIF 2.0
            found = {_MEDIA: media.XAddr} if media else {}
        addresses = {name: urlsplit(address.split()[0]) for name, address in found.items() if address}
        own = "http", self._url.hostname
        return {
            name: f"http://{url.netloc if (url.scheme, url.hostname) == own else self._host}{url.path}"
            for name, url in addresses.items()
        }

    def _with_our_host(self, uri: str) -> str:
        """Behind a router, a camera gives an address that only its own network can reach."""
        stream, host = urlsplit(uri), self._url.hostname or ""
        if stream.scheme not in ("rtsp", "rtsps", "http", "https"):
            raise _not_onvif(self._label)
        place = (f"[{host}]" if ":" in host else host) + (f":{stream.port}" if stream.port else "")
        return stream._replace(netloc=f"{self._login}@{place}" if self._login else place).geturl()

    def _service(self, name: str, version: str, address: str) -> Any:
        """For one call, since its token is dated."""
        from zeep import Client
        from zeep.wsse.username import UsernameToken

        document, binding = _definition(name, version)
        token = None
        if self._user and self._ahead is not None:
            created = datetime.now(UTC) + self._ahead
            token = UsernameToken(
                self._user, self._password, use_digest=True, created=created, zulu_timestamp=True
            )
        client = Client(document, wsse=token, transport=self._transport, settings=document.settings)
        return client.create_service(binding, address)


@cache
def _definition(name: str, version: str) -> tuple[Any, str]:
    """A service's WSDL and binding. The library's own client would parse these again for every connection."""
    from onvif import ONVIFWSDL
    from zeep import Client, Settings

    found = ONVIFWSDL.get_definition(name, version)
    return Client(
        found["path"], settings=Settings(strict=False)
    ).wsdl, f"{{{found['namespace']}}}{found['binding']}"


def _profile(profile: Any, source: Any, encoder: Any) -> Profile:
    width, height = encoder.Resolution.Width, encoder.Resolution.Height
    rate = (encoder.RateControl and encoder.RateControl.FrameRateLimit) or 25
    cost = width * height * rate * _COSTS.get(encoder.Encoding, 1)
    return Profile(
        profile.token,
        profile.Name or profile.token,
        source.SourceToken if source else "",
        width,
        height,
        cost,
    )


def _refusal(fault: Any, label: str) -> LoginError | None:
    words = f"{[str(code) for code in getattr(fault, 'subcodes', None) or ()]} {fault.message}"
    is_refused = any(
        word in words.lower().replace(" ", "") for word in ("notauthorized", "failedauthentication")
    )
    return (
        LoginError(f"{label}: the user name or password was refused; ONVIF may have users of its own")
        if is_refused
        else None
    )


def _not_onvif(label: str) -> SourceError:
    return SourceError(
        f"{label}: no ONVIF service answers here: turn it on in the camera, and check its port"
    )
