"""docs/tasks/home-assistant.md, in a real Home Assistant."""

import contextlib
import os
import re
import time

import pytest

from tests.support import manual
from tests.support.history import event, visit
from tests.support.needs import lacking
from tests.support.receivers import Mosquitto
from tests.support.sinks import emit
from tests.support.waiting import until


@pytest.mark.soak
def test_home_assistant_shows_the_pages_entities_and_forgets_what_is_removed(
    facestream, link, redis_url, tmp_path
):
    def start(text):
        (facestream.folder / "pipeline.yaml").write_text(
            text.replace("192.168.1.5", f"127.0.0.1:{broker.port}").replace("//facestream:", "//home:")
        )
        arguments = "worker", "sink", "--config", "pipeline.yaml", "--redis", redis_url
        return facestream(*arguments, env={"MQTT_PASSWORD": "secret"})

    def comes_to_show(*states):
        expected = {entity: state for entity, state in zip(entities, states, strict=True) if state}
        with contextlib.suppress(AssertionError):
            until(lambda: not home.running or shown() == expected, 60)
        assert shown() == expected, home.stderr

    def shown():
        return next((line["states"] for line in reversed(home.lines())), None)

    python = os.environ.get("HOME_ASSISTANT_PYTHON") or lacking("HOME_ASSISTANT_PYTHON")
    entities = re.findall(r"^\| `(\w*sensor\.\w+)`", manual.text("home-assistant"), re.MULTILINE)
    settings, now, off = manual.settings("home-assistant", "demo"), time.time(), "unavailable"
    first, second = (
        [*visit(now, 2, "Front door", n), *visit(now, 1, "Front door", n, zone="mat")] for n in (1, 2)
    )
    with Mosquitto(tmp_path, "secret") as broker:
        (tmp_path / "configuration.yaml").touch()
        script = manual.ROOT / "tests/support/home_assistant.py"
        home = facestream(script, tmp_path, broker.port, "secret", command=[python, "-I"])
        worker = start(settings)
        comes_to_show(off, off, off, off, "off")
        assert home.lines()[-1]["devices"] == ["Front door"]
        emit(link, event("camera_up", now, "Front door"), *first[::2], *second[::2])
        comes_to_show("on", "2", "on", "2", "on")
        emit(link, first[3], first[1])
        comes_to_show("on", "1", "on", "1", "on")
        emit(link, second[3])
        comes_to_show("on", "1", "off", "0", "on")
        worker.stop()
        comes_to_show(off, off, off, off, off)
        worker = start(re.sub(r" +zones:\n.*\n", "", settings))
        comes_to_show("on", "1", None, None, "on")
        worker.stop()
        start(settings.replace("home_assistant: true", "home_assistant: false"))
        comes_to_show(None, None, None, None, None)
        until(lambda: home.lines()[-1]["devices"] == [])
        assert "homeassistant.components.mqtt" not in home.stderr
