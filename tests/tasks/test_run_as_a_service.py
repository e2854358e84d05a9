"""docs/tasks/run-as-a-service.md, as far as it goes without being root."""

import json
import re
import shlex
import subprocess
import urllib.error
import urllib.request

import pytest

from tests.support import manual
from tests.support.needs import program
from tests.support.receivers import webhook_receiver
from tests.support.servers import free_port
from tests.support.waiting import until

PAGE, UNIT = "run-as-a-service", manual.ROOT / "deploy/systemd/facestream.service"


def analyse(*args):
    done = subprocess.run([program("systemd-analyze"), *args, UNIT], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_systemd_accepts_the_unit_and_rates_it_well_confined():
    assert analyse("verify") == (0, "")
    code, findings = analyse("security", "--offline=true", "--threshold=20")  # an exposure of 2.0 out of 10
    assert code == 0, findings


def test_the_units_command_serves_the_page_with_a_token_and_reports_a_dead_camera(facestream):
    def moved(text):
        return re.sub(r"/etc/facestream|/var/lib|/run/facestream", lambda path: f"{root}{path[0]}", text)

    def get(**headers):
        request = urllib.request.Request(f"http://{address}/api/status", headers=headers)
        return json.load(urllib.request.urlopen(request, timeout=30))

    root, address, token = facestream.folder, f"127.0.0.1:{free_port()}", "t" * 32
    for folder in "etc", "var/lib", "run":
        (root / folder / "facestream").mkdir(parents=True)
    settings = manual.settings(PAGE, f"rtsp://viewer:${{DOOR_PASSWORD}}@127.0.0.1:{free_port()}/stream2")
    (root / "etc/facestream/pipeline.yaml").write_text(settings.replace("seconds: 120", "seconds: 1"))
    unit = moved(UNIT.read_text())
    own = dict(re.findall(r"^Environment=(?!PATH)(\w+)=(.*)", unit, re.MULTILINE))
    command = shlex.split(re.search(r"^ExecStart=/usr/bin/env facestream (.*)", unit, re.MULTILINE)[1])
    with webhook_receiver() as webhook:
        secrets = dict(line.split("=") for line in manual.blocks(PAGE, "ini")[0].splitlines())
        secrets |= {"ALERT_URL": f"http://{webhook.address}", "FACESTREAM_WEB": address}
        service = facestream(*command, env=own | secrets | {"FACESTREAM_WEB_TOKEN": token})
        (alert,) = until(lambda: webhook.taken, 120)
        assert (alert["type"], alert["camera"]) == ("camera_down", "door")
        assert "refused" in alert["detail"]
        with pytest.raises(urllib.error.HTTPError, match="401"):
            get()
        assert get(Authorization=f"Bearer {token}")["cameras"][0]["name"] == "door"
        alias = moved(manual.blocks(PAGE, "sh")[-1])
        for line in alias.splitlines()[1:]:
            asked = facestream(
                line.split()[1], env=dict(re.findall(r"([A-Z_]+)=(\S+)", alias)), cwd=root / "etc/facestream"
            )
            assert (asked.wait(), "door" in asked.stdout) == (0, True), asked.stderr
        assert service.stop() == 0
    assert (root / "var/lib/facestream/facestream.sqlite").exists()
