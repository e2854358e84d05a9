"""Where events and results go."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from facestream.config.secrets import expand_url
from facestream.config.section import Name, Section
from facestream.config.urls import Url, split_url
from facestream.errors import SettingError
from facestream.names import EventType

_TOPIC = r"^[^#+$\x00][^#+\x00]*$"
_EVENTS_ONLY = ("types", "zones", "min_down_seconds", "home_assistant")


class _Sink(Section):
    send: Literal["events", "results"] = Field(default="events", description="Which stream to deliver.")
    cameras: tuple[Name, ...] = Field(default=(), description="Only these cameras; by default all.")
    types: tuple[EventType, ...] = Field(
        default=(), description="Only events of these types. By default all, or with `zones` those of zones."
    )
    zones: tuple[Name, ...] = Field(default=(), description="Of the zones' events, only these zones'.")
    min_down_seconds: float = Field(
        default=0, ge=0, le=604_800, description="Say nothing of a camera that is down for less than this."
    )

    @model_validator(mode="after")
    def _fit_the_stream(self) -> Self:
        for key in _EVENTS_ONLY if self.send == "results" else ():
            if getattr(self, key, None):
                raise ValueError(f"`{key}` needs `send: events`")
        return self

    def takes_camera(self, camera: str) -> bool:
        return not self.cameras or camera in self.cameras

    def takes_event(self, kind: str, zone: str) -> bool:
        if self.types and kind not in self.types:
            return False
        return self.takes_zone(zone) if zone else bool(self.types or not self.zones)

    def takes_zone(self, zone: str) -> bool:
        return not self.zones or zone in self.zones


class JsonlSink(_Sink):
    """Appends one line of JSON for each entry to a file."""

    type: Literal["jsonl"] = Field(description="A JSON Lines file.")
    path: Path = Field(description="The file to append to.")


class _RemoteSink(_Sink):
    ca_file: Path | None = Field(
        default=None, description="A PEM file of the authorities to trust for TLS, in place of the system's."
    )


class WebhookSink(_RemoteSink):
    """Posts each entry as JSON, at least once, and in order unless the receiver refuses one."""

    type: Literal["webhook"] = Field(description="An HTTP POST for each entry.")
    url: str = Field(min_length=1, description="An http or https URL.")
    secret: str | None = Field(default=None, min_length=1, description="Signs each request with HMAC-SHA256.")


class MqttSink(_RemoteSink):
    """Publishes each entry to an MQTT broker, at least once."""

    type: Literal["mqtt"] = Field(description="An MQTT message for each entry.")
    url: str = Field(min_length=1, description="mqtt://user:password@host:port, or mqtts:// for TLS.")
    topic: str = Field(default="facestream", pattern=_TOPIC, description="The root of all topics.")
    home_assistant: bool = Field(default=False, description="Announce each camera to Home Assistant.")
    discovery_prefix: str = Field(
        default="homeassistant", pattern=_TOPIC, description="Where Home Assistant looks for devices."
    )


Sink = Annotated[JsonlSink | WebhookSink | MqttSink, Field(discriminator="type")]
SINK_SCHEMES = {"webhook": ("http", "https"), "mqtt": ("mqtt", "mqtts")}


class Snapshots(Section):
    """Where the pictures of cameras with `snapshots: true` are kept, and for how long."""

    folder: Path = Field(default=Path("snapshots"), description="Holds one folder for each camera.")
    keep_days: float = Field(default=7, gt=0, le=3650, description="Older snapshots are deleted.")
    max_files: int = Field(default=10_000, ge=1, le=1_000_000, description="Beyond this many, the oldest go.")


class History(Section):
    """The file of past events, from which sinks resume and reports are made. It holds no pictures."""

    enabled: bool = Field(default=True, description="Keep a history.")
    path: Path | None = Field(
        default=None, description="The SQLite file. By default it is in the user's folder for data."
    )
    keep_days: float = Field(default=400, gt=0, le=3650, description="Older events and counts are deleted.")
    pipeline: str = Field(
        default="",
        description="Keeps apart the undelivered events of pipelines that share the file. By default the "
        "path of this pipeline.yaml.",
    )


def check_sink_url(kind: str, text: str) -> Url:
    """No error repeats the URL."""
    url = split_url(text)
    if url is None or url.scheme not in SINK_SCHEMES[kind]:
        raise SettingError(f"should look like {SINK_SCHEMES[kind][0]}://host:port")
    if kind == "mqtt" and url.rest not in ("", "/"):
        raise SettingError("an MQTT URL takes no path or options: set `topic` or `ca_file` beside it")
    return url


def sink_url(sink: WebhookSink | MqttSink) -> Url:
    """The address with its secrets in place, and its login escaped."""
    text = expand_url(sink.url)[0]
    try:
        return check_sink_url(sink.type, text)
    except SettingError as error:
        raise SettingError(f"url: {error}") from None
