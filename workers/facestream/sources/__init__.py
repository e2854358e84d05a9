"""Cameras, files and pictures, as upright frames. FFmpeg is loaded only when a source needs it."""

from facestream.sources.live import LiveSource
from facestream.sources.recordings import read
from facestream.sources.shot import Shot, Skipped

__all__ = ["LiveSource", "Shot", "Skipped", "read"]
