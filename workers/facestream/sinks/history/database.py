"""Opening the history's file, and refusing one that this release must not touch."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from facestream.errors import FacestreamError

#: Of the tables in schema.sql. A release that changes them raises this, and migrates older files.
VERSION = 1
QUARTER_SECONDS = 900

_APPLICATION_ID = int.from_bytes(b"face")
_BUSY_SECONDS = 2


class HistoryError(FacestreamError):
    """The history cannot be read or written."""


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise HistoryError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def open_to_read(path: Path) -> sqlite3.Connection:
    with explained(path):
        if path.exists():
            if not os.access(path, os.R_OK):  # SQLite does not say why it cannot open a file
                raise HistoryError(f"{path}: only the user who runs the pipeline may read it")
            database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", _BUSY_SECONDS, uri=True)
            if not _is_new(database, path):
                return database
    raise HistoryError(f"there is no history at {path} yet")


def open_to_write(path: Path | None) -> sqlite3.Connection:
    """With no path, in memory. The caller begins transactions, and keeps its threads apart."""
    with explained(path):
        if path:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)
        database = sqlite3.connect(
            path or ":memory:", _BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        if _is_new(database, path):
            tables = Path(__file__).with_name("schema.sql").read_text()
            database.executescript(
                f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {tables} "
                f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT;"
            )
        database.execute("PRAGMA secure_delete = ON")  # what retention deletes cannot be read back
        return database


def _is_new(database: sqlite3.Connection, path: Path | None) -> bool:
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and (application != _APPLICATION_ID or version > VERSION):
        database.close()
        ours = application == _APPLICATION_ID
        cause = "written by a later release of facestream; upgrade" if ours else "another program's database"
        raise HistoryError(f"{path}: {cause}")
    return not tables
