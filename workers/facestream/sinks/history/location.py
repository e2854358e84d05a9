"""Which file is a pipeline's history.

The first pipeline.yaml that runs takes the default file, and a link beside that file points back to it.
Any other gets a file of its own, so that two sites' cameras of one name are never added up.
"""

import contextlib
import hashlib
import os
from pathlib import Path

from platformdirs import user_data_path

from facestream.config.sinks import History


def history_file(settings: History, prefix: str, *, claim: bool = False) -> Path | None:
    """On this host; None if the history is off. With `claim`, it takes the default if that is free."""
    if not settings.enabled:
        return None
    if settings.path:
        return settings.path
    default = user_data_path("facestream") / f"{prefix}.sqlite"
    if not settings.pipeline:
        return default
    # The file itself may be a link whose target changes with each edit, as in Kubernetes.
    folder, name = os.path.split(settings.pipeline)
    ours = Path(os.path.realpath(folder), name)
    own = default.with_stem(f"{prefix}-{hashlib.sha256(bytes(ours)).hexdigest()[:8]}")
    owner = default.with_name(f"{default.name}-owner")
    with contextlib.suppress(OSError):  # opening the file names the cause
        if own.exists():
            return own
        # Settings that another host has published name no file here.
        if ours.is_file():
            if claim:
                _claim(owner, ours)
            if owner.exists() and not owner.samefile(ours):
                return own
    return default


def _claim(owner: Path, ours: Path) -> None:
    """A link that leads nowhere is replaced, so a pipeline.yaml that was moved keeps its history."""
    if owner.is_symlink() and not owner.exists():
        owner.unlink(missing_ok=True)
    owner.parent.mkdir(0o700, parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):  # of two that start at once, one wins
        owner.symlink_to(ours)
