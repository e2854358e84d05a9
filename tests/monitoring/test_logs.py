import json
import subprocess
import sys

FORGED = "door\n12:00:00 feed all is well\x1b[2J"


def logged(as_json):
    script = f"""
import logging
from facestream.runtime.monitoring import logs
logs.configure("feed", json={as_json})
log = logging.getLogger("facestream.test")
log.debug("too fine")
logging.getLogger("library").info("chatter")
log.warning("%s is down", {FORGED!r}, extra={{"camera": {FORGED!r}}})
try:
    1 / 0
except ZeroDivisionError:
    log.exception("crashed")
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout == ""
    return run.stderr.splitlines()


def test_json_logs_are_one_object_a_line_even_with_a_traceback():
    down, crash = map(json.loads, logged(as_json=True))
    assert (down["level"], down["process"], down["camera"]) == ("warning", "feed", FORGED)
    assert down["message"] == f"{FORGED} is down"
    assert down["at"].endswith("+00:00")
    assert crash["traceback"].endswith("ZeroDivisionError: division by zero")


def test_a_camera_s_name_cannot_forge_a_plain_line_or_steer_the_terminal():
    down, crash, *traceback = logged(as_json=False)
    assert down.endswith(r"feed       warning: door\x0a12:00:00 feed all is well\x1b[2J is down")
    assert crash.endswith("error: crashed")
    assert traceback[-1] == "ZeroDivisionError: division by zero"
