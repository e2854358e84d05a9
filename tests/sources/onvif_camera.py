"""A stand-in for an ONVIF camera, written from the Core, Media and Media2 specifications."""

import base64
import hashlib
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from tests.sources.logins import is_logged_in
from tests.support.cameras import http_server, reply

DEVICE = "http://www.onvif.org/ver10/device/wsdl"
MEDIA = "http://www.onvif.org/ver10/media/wsdl"
MEDIA_2 = "http://www.onvif.org/ver20/media/wsdl"
#: The address that the camera believes it has, as behind a router. Nothing listens there.
INNER_HOST = "127.0.0.9"
#: Name, channel, size and codec.
PROFILES = [
    ("main", "first", 1920, 1080, "H264"),
    ("sub", "first", 640, 360, "H264"),
    ("jpeg", "first", 640, 360, "JPEG"),
    ("mobile", "first", 352, 288, "H264"),
    ("other", "second", 480, 360, "H264"),
]


def tags(**children):
    return "".join(f"<tt:{name}>{value}</tt:{name}>" for name, value in children.items())


class OnvifCamera:
    """Its clock is hours ahead, and a token must go by it. `version` 0 predates GetServices."""

    def __init__(self, rtsp_port, password, version):
        self.rtsp_port, self.password, self.version = rtsp_port, password, version
        self.refusals = 0
        #: It asks for HTTP's Digest login in place of a token.
        self.wants_digest = False
        #: Services that it lists, but does not serve.
        self.broken = set()

    @property
    def now(self):
        return datetime.now(UTC) + timedelta(hours=5)

    def respond(self, request):
        envelope = ElementTree.fromstring(request.rfile.read(int(request.headers["Content-Length"])))
        call = envelope.find("{*}Body")[0]
        namespace, name = call.tag[1:].split("}")
        path = {DEVICE: "/onvif/device_service", MEDIA: "/one", MEDIA_2: "/two"}[namespace]
        if self.wants_digest and not is_logged_in(request, ["SHA-256"], self.password):
            return
        if not (self.wants_digest or name == "GetSystemDateAndTime" or self._is_authorized(envelope)):
            self.refusals += 1
            status, body = 400, self._fault("NotAuthorized")
        elif request.path != path or namespace in self.broken or (name == "GetServices" and not self.version):
            status, body = 500, self._fault("ActionNotSupported")
        else:
            content = getattr(self, name)(call, namespace)
            status, body = 200, f'<m:{name}Response xmlns:m="{namespace}">{content}</m:{name}Response>'
        names = 'xmlns:tt="http://www.onvif.org/ver10/schema" xmlns:ter="http://www.onvif.org/ver10/error"'
        text = f'<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" {names}>'
        text += f"<s:Body>{body}</s:Body></s:Envelope>"
        reply(request, text.encode(), status, Content_Type="application/soap+xml; charset=utf-8")

    def _is_authorized(self, envelope):
        if (token := envelope.find(".//{*}UsernameToken")) is None:
            return False
        user, proof, nonce, created = (
            token.findtext(f"{{*}}{each}") for each in ("Username", "Password", "Nonce", "Created")
        )
        digest = hashlib.sha1(base64.b64decode(nonce) + (created + self.password).encode()).digest()
        is_recent = abs(datetime.fromisoformat(created) - self.now) < timedelta(seconds=30)
        return (user, base64.b64decode(proof)) == ("me", digest) and is_recent

    def _fault(self, code):
        subcode = f"<s:Subcode><s:Value>ter:{code}</s:Value></s:Subcode>"
        reason = "<s:Reason><s:Text>No</s:Text></s:Reason>"
        return f"<s:Fault><s:Code><s:Value>s:Sender</s:Value>{subcode}</s:Code>{reason}</s:Fault>"

    def GetSystemDateAndTime(self, *_):
        now = self.now
        clock = tags(
            Time=tags(Hour=now.hour, Minute=now.minute, Second=now.second),
            Date=tags(Year=now.year, Month=now.month, Day=now.day),
        )
        facts = tags(DateTimeType="Manual", DaylightSavings="false", UTCDateTime=clock)
        return f"<m:SystemDateAndTime>{facts}</m:SystemDateAndTime>"

    def GetServices(self, *_):
        return "".join(
            f"<m:Service><m:Namespace>{namespace}</m:Namespace><m:XAddr>http://{INNER_HOST}:9/{path}</m:XAddr>"
            f"<m:Version>{tags(Major=2, Minor=60)}</m:Version></m:Service>"
            for namespace, path in [(MEDIA, "one"), (MEDIA_2, "two")][: self.version]
        )

    def GetCapabilities(self, *_):
        return f"<m:Capabilities>{tags(Media=tags(XAddr=f'http://{INNER_HOST}:9/one'))}</m:Capabilities>"

    def GetProfiles(self, _, namespace):
        return "".join(self._profile(namespace, *profile) for profile in PROFILES)

    def _profile(self, namespace, name, channel, width, height, codec):
        entity = tags(Name=name, UseCount=1)
        source = f'{entity}{tags(SourceToken=channel)}<tt:Bounds x="0" y="0" width="1920" height="1080"/>'
        encoder = entity + tags(Encoding=codec, Resolution=tags(Width=width, Height=height))
        if namespace == MEDIA_2:
            encoder += tags(RateControl=tags(FrameRateLimit=12.5, BitrateLimit=512), Quality=3)
            parts = f'<m:VideoSource token="s">{source}</m:VideoSource>'
            parts += f'<m:VideoEncoder token="e">{encoder}</m:VideoEncoder>'
            inside = f"<m:Name>{name}</m:Name><m:Configurations>{parts}</m:Configurations>"
        else:
            encoder += tags(
                Quality=3, RateControl=tags(FrameRateLimit=25, EncodingInterval=1, BitrateLimit=512)
            )
            inside = tags(Name=name)
            for tag, part in ("VideoSourceConfiguration", source), ("VideoEncoderConfiguration", encoder):
                inside += f'<tt:{tag} token="t">{part}</tt:{tag}>'
        return f'<m:Profiles token="token-{name}" fixed="true">{inside}</m:Profiles>'

    def GetStreamUri(self, call, namespace):
        name = call.findtext("{*}ProfileToken").removeprefix("token-")
        uri = escape(f"rtsp://{INNER_HOST}:{self.rtsp_port}/{name}?proto=Onvif&key=hunter3")
        if namespace == MEDIA_2:
            return f"<m:Uri>{uri}</m:Uri>"
        facts = tags(Uri=uri, InvalidAfterConnect="false", InvalidAfterReboot="false", Timeout="PT0S")
        return f"<m:MediaUri>{facts}</m:MediaUri>"


@contextmanager
def onvif_camera(rtsp_port, password, version=2):
    camera = OnvifCamera(rtsp_port, password, version)
    with http_server(camera.respond) as camera.address:
        yield camera
