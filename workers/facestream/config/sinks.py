"""Where events and results go."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from facestream.config.secrets import expand_url
from facestream.config.section import Name, Section
from facestream.config.urls import Url, split_url
from facestream.errors import SettingError


class _Sink(Section):
    send: Literal["events", "results"] = Field(default="events", description="Which stream to deliver.")
    cameras: tuple[Name, ...] = Field(default=(), description="Only these cameras; by default all.")


class JsonlSink(_Sink):
    """Appends one line of JSON for each entry to a file."""

    type: Literal["jsonl"] = Field(description="A JSON Lines file.")
    path: Path = Field(description="The file to append to.")


class WebhookSink(_Sink):
    """Posts each entry as JSON, at least once, and in order unless the receiver refuses one."""

    type: Literal["webhook"] = Field(description="An HTTP POST for each entry.")
    url: str = Field(min_length=1, description="An http or https URL.")
    secret: str | None = Field(default=None, min_length=1, description="Signs each request with HMAC-SHA256.")


class MqttSink(_Sink):
    """Publishes each entry to an MQTT broker, at least once."""

    type: Literal["mqtt"] = Field(description="An MQTT message for each entry.")
    url: str = Field(min_length=1, description="mqtt://user:password@host:port, or mqtts:// for TLS.")
    topic: str = Field(
        default="facestream", pattern=r"^[^#+$\x00][^#+\x00]*$", description="The root of all topics."
    )


Sink = Annotated[JsonlSink | WebhookSink | MqttSink, Field(discriminator="type")]
SINK_SCHEMES = {"webhook": ("http", "https"), "mqtt": ("mqtt", "mqtts")}


class Snapshots(Section):
    """Where the pictures of cameras with `snapshots: true` are kept, and for how long."""

    folder: Path = Field(default=Path("snapshots"), description="Holds one folder for each camera.")
    keep_days: float = Field(default=7, gt=0, le=3650, description="Older snapshots are deleted.")
    max_files: int = Field(default=10_000, ge=1, le=1_000_000, description="Beyond this many, the oldest go.")


def sink_url(sink: WebhookSink | MqttSink) -> Url:
    """The address with its secrets in place, and its login escaped."""
    url = split_url(expand_url(sink.url)[0])
    if url is None or url.scheme not in SINK_SCHEMES[sink.type]:
        raise SettingError(f"url: should look like {SINK_SCHEMES[sink.type][0]}://host:port")
    return url
