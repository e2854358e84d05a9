"""The settings of a pipeline, as `pipeline.yaml` gives them."""

from facestream.config.camera import Camera, Polygon
from facestream.config.file import ConfigFile, load
from facestream.config.pipeline import Config
from facestream.config.section import Section
from facestream.config.sinks import JsonlSink, MqttSink, Sink, Snapshots, WebhookSink
from facestream.config.urls import redact
from facestream.names import check_name
from facestream.validation import validated

__all__ = [
    "Camera",
    "Config",
    "ConfigFile",
    "JsonlSink",
    "MqttSink",
    "Polygon",
    "Section",
    "Sink",
    "Snapshots",
    "WebhookSink",
    "check_name",
    "load",
    "redact",
    "validated",
]
