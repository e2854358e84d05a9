import re
from pathlib import Path

import pytest
import redis
from typer.testing import CliRunner

from facestream.cli import COMMANDS, build
from facestream.errors import RedisError
from facestream.transport.connection.server import require_fit, review
from tests.support.cameras import Mediamtx, publishing
from tests.support.links import ClientLink
from tests.support.media import scene, write_video

ROOT = Path(__file__).parents[2]


def test_the_shipped_file_is_valid_and_a_mistake_is_one_line(facestream, tmp_path):
    good = facestream("check", cwd=ROOT)
    (tmp_path / "a.yaml").write_text("cameras:\n  door:\n    sorce: demo\n")
    bad = facestream("check", "a.yaml", cwd=tmp_path)
    assert (good.wait(60), good.stdout) == (0, "pipeline.yaml is valid: 1 camera, 0 sinks\n")
    assert bad.wait(60) == 2
    (line,) = bad.stderr.splitlines()
    assert line.endswith("a.yaml:3: cameras.door.sorce: unknown key; did you mean 'source'?")


def test_probe_reports_each_camera_and_the_server(facestream, server, tmp_path):
    video = write_video(tmp_path / "a.mp4", [scene()] * 30)
    with Mediamtx(tmp_path, {"me": "hunter2"}) as rtsp, publishing(rtsp.url(), video):
        (tmp_path / "pipeline.yaml").write_text(f"""
cameras:
  door: {rtsp.url(login="me:hunter2")}
  locked: {rtsp.url(login="me:hunter3")}
  file: a.mp4
  uploads:
""")
        redis.Redis.from_url(server.url).config_set("save", "60 1")
        process = facestream("check", "--probe", "--redis", server.url, cwd=tmp_path)
        assert process.wait(90) == 3
    _, door, locked, file, uploads, total, findings = re.split(r"\n(?!  )", process.stdout.strip())
    cost = re.match(
        r"door: h264 320x240 at 25 fps, a key frame every 0.4 s; .* 24 px; ([\d.]+)% of a core .*",
        door,
    )
    assert cost, door
    assert float(cost[1]) > 0
    assert locked == f"locked: {rtsp.url()}: the user name or password was refused (401)"
    assert file.startswith("file: h264 320x240 at 25 fps; 25 a second analysed")
    assert uploads == "uploads: takes its pictures from Redis"
    assert total.startswith("Live cameras need about")
    assert "--save ''" in findings
    assert "hunter" not in process.stdout + process.stderr


@pytest.mark.parametrize("setting", [("save", "3600 1"), ("appendonly", "yes")])
def test_a_server_that_persists_is_refused_with_the_fix_unless_allowed(facestream, server, setting, tmp_path):
    link = ClientLink(server.url)
    assert review(link, allow_persistence=False) == []
    link.client.config_set(*setting)
    require_fit(link, allow_persistence=True)
    for command in (("run", "demo"), ("feed", "demo")):
        process = facestream(*command, "--redis", server.url, cwd=tmp_path)
        assert process.wait(60) == 4
        assert "--save '' --appendonly no" in process.stderr
        assert "allow_persistence" in process.stderr
    assert not link.client.keys("*pixels*")


def test_a_server_that_hides_its_settings_is_not_trusted_and_eviction_is_pointed_out(server):
    link = ClientLink(server.url)
    link.client.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    link.client.execute_command("ACL", "SETUSER", "default", "-config")
    with pytest.raises(RedisError, match="denies CONFIG GET"):
        require_fit(link, allow_persistence=False)
    (finding,) = review(link, allow_persistence=True)
    assert not finding.fatal
    assert "noeviction" in finding.text


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_s_help_shows_no_python_type(command):
    shown = CliRunner().invoke(build([command]), [command, "--help"])
    assert shown.exit_code == 0
    assert "Usage:" in shown.output
    assert "list[" not in shown.output
