"""The package installs and runs outside the checkout, with only the dependencies that it declares."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

from tests.monitoring.pages import page_url
from tests.monitoring.scraping import fetch, values
from tests.support.media import demo_frames, scene, write_video
from tests.support.needs import program
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
EXTRAS = ["embedded", "heic", "mqtt", "onvif"]


def run(*command, **options):
    # Nothing may lead an installed copy back to the checkout, or to a pipeline of the developer's.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "FACESTREAM_"))}
    options.setdefault("env", inherited)
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def requirements(extras):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    return [Requirement(line) for line in project["dependencies"] + optional]


def locked(name):
    lines = (ROOT / "requirements" / name).read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith(("#", "-r "))]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files that a commit of the work tree would hold, in a repository of their own."""
    git = program("git")
    copy = tmp_path_factory.mktemp("repository")
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    for name in run(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run(git, "init", cwd=copy)
    run(git, "add", ".", cwd=copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run(git, *identity, "commit", "--message", "Copy the work tree", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(
        sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=repository
    )
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """The demo camera's first second, in which one visitor stands at the desk."""
    path = tmp_path_factory.mktemp("elsewhere") / "visit.mp4"
    write_video(path, demo_frames(1), rate=10)
    return path


def lowest_versions():
    """Every requirement of the install, held to its lower bound."""
    wanted = requirements(EXTRAS)
    assert all(any(bound.operator in (">=", "==") for bound in each.specifier) for each in wanted)
    return [
        f"{each.name}=={bound.version}"
        for each in wanted
        for bound in each.specifier
        if bound.operator in (">=", "==")
    ]


def assert_works(folder, launcher, clip):
    def facestream(*arguments):
        # With no server on PATH, `run` has only the `embedded` extra's.
        alone = {"PATH": folder, "PYTHONPATH": ""}
        return launcher(*arguments, command=[folder / "facestream"], cwd=clip.parent, env=alone)

    files = facestream("run", clip.name, "--jsonl", "-")
    assert files.wait() == 0, files.stderr
    assert [line["frame"] for line in files.lines() if line["faces"]] == list(range(10))

    animation, drawn = launcher.folder / "wave.gif", launcher.folder / "drawn"
    Image.fromarray(scene()).save(animation)
    detect = facestream("detect", clip.name, animation, "--draw", drawn)
    assert detect.wait() == 0, detect.stderr
    assert [len(line["faces"]) for line in detect.lines()] == [1] * 11
    assert sorted(path.stem for path in drawn.iterdir() if path.stat().st_size) == ["visit", "wave"]

    live = facestream("run", clip.name, "--loop", "--web", "0")
    url = page_url(live)
    until(lambda: any(values(fetch(f"{url}/metrics").text, "facestream_camera_frames_finished_total")), 90)
    assert fetch(f"{url}/").status == 200
    assert live.stop() == 0
    assert "Warning" not in files.stderr + detect.stderr + live.stderr

    schema = facestream("check", "--schema")
    assert schema.wait() == 0, schema.stderr
    assert "cameras" in json.loads(schema.stdout)["properties"]

    mistake = facestream("run", "--jsnol")
    assert mistake.wait() == 2
    (line,) = mistake.stderr.splitlines()
    assert "--jsonl" in line


@pytest.mark.timeout(900)
def test_a_wheel_works_with_the_lowest_versions_that_it_allows(wheel, facestream, clip, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", "--no-compile", f"{wheel}[{','.join(EXTRAS)}]", *lowest_versions())
    assert_works(tmp_path / "bin", facestream, clip)


@pytest.mark.timeout(900)
def test_a_wheel_works_with_the_newest_versions_and_python(wheel, repository, facestream, clip, tmp_path):
    run(os.environ.get("NEWEST_PYTHON", sys.executable), "-m", "venv", tmp_path)
    pip = tmp_path / "bin/pip"
    run(pip, "install", "--no-compile", f"{wheel}[{','.join(EXTRAS)}]")
    assert_works(tmp_path / "bin", facestream, clip)
    assert "torch" not in run(pip, "freeze")

    # The pip that comes with Python 3.11 wants a host in the URL.
    run(pip, "install", "--force-reinstall", "--no-deps", f"facestream @ git+file://localhost{repository}")
    assert "git+file" in run(pip, "freeze")
    assert '"box"' in run(tmp_path / "bin/facestream", "detect", clip)


def test_the_wheel_holds_every_file_of_the_package(repository, wheel):
    source = repository / "workers"
    files = {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()}
    assert {".lua", ".onnx", ".html"} <= {Path(name).suffix for name in files}
    assert files <= set(zipfile.ZipFile(wheel).namelist())


@pytest.mark.parametrize(
    ("lock", "extras"),
    [
        ("image.txt", ["mqtt"]),
        ("run.txt", ["demo", "embedded", "mqtt"]),
        ("test.txt", ["demo", "embedded", "mqtt"]),
    ],
)
def test_a_lock_pins_all_that_the_project_asks_for_and_no_pytorch(lock, extras):
    pins = {canonicalize_name(pin.name): str(pin.specifier) for pin in locked(lock)}

    assert all(re.fullmatch(r"==[\w.]+", pin) for pin in pins.values())
    assert "torch" not in pins
    assert set(locked(lock)) <= set(locked("test.txt"))
    for requirement in requirements(extras):
        assert pins[canonicalize_name(requirement.name)][2:] in requirement.specifier
