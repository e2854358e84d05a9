"""Benchmarks. Whatever they start keeps its history in a temporary folder, and not in the user's."""

import atexit
import os
import shutil
import tempfile

os.environ["XDG_DATA_HOME"] = tempfile.mkdtemp(prefix="facestream-benchmark-")
atexit.register(shutil.rmtree, os.environ["XDG_DATA_HOME"], ignore_errors=True)
