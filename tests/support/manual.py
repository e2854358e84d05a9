"""The examples in the manual's task pages, so that tests run what a reader would copy."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def text(page):
    return (ROOT / "docs/tasks" / f"{page}.md").read_text()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL)


def settings(page, source):
    """The page's pipeline.yaml, with this source in place of its camera's address."""
    return re.sub(r"rtsp://\S+", lambda _: str(source), blocks(page, "yaml")[0])
