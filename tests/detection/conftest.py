import io
import subprocess
import tarfile

import pytest

from tests.support.pipeline import ROOT

#: The release that wrote version 1 of model folders.
VERSION_1 = "a0f2603"


@pytest.fixture(scope="session")
def version_1(tmp_path_factory):
    """The model folder that it shipped."""
    folder = tmp_path_factory.mktemp("version-1")
    command = ["git", "archive", f"{VERSION_1}:workers/facestream/detector/weights"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command, cwd=ROOT))) as archive:
        archive.extractall(folder, filter="data")
    return folder
