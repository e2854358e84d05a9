"""Logging to standard error: plain lines for people, JSON lines for collectors."""

import json as jsonlib
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from facestream.errors import without_secrets


class _Lines(logging.Formatter):
    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process

    def formatException(self, ei: Any) -> str:
        return without_secrets(super().formatException(ei))


class JsonLines(_Lines):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": self._process,
            "pid": record.process,
            "message": record.getMessage(),
        }
        if camera := getattr(record, "camera", None):
            line["camera"] = camera
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return jsonlib.dumps(line)


class PlainLines(_Lines):
    # Camera names come from any Redis client: one must not forge a line or steer the terminal.
    _ESCAPES = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}  # noqa: RUF012

    def formatMessage(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        message = record.message.translate(self._ESCAPES)
        return f"{self.formatTime(record, '%H:%M:%S')} {self._process:<10} {level}{message}"


class _StandardError(logging.Handler):
    """Looks `sys.stderr` up for each line: a progress display replaces it, to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
        except (OSError, ValueError):
            self.handleError(record)


def configure(process: str, json: bool = False) -> None:
    """Send our records and libraries' warnings to standard error."""
    handler = _StandardError()
    handler.setFormatter(JsonLines(process) if json else PlainLines(process))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("facestream").setLevel(logging.INFO)
    logging.captureWarnings(True)
