"""Reading `pipeline.yaml`, and noticing when it changes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from facestream.config.camera import Camera, accept_source, check_url, source_kind
from facestream.config.document import MAX_BYTES, Document, Place
from facestream.config.pipeline import Config
from facestream.config.secrets import VARIABLE, conceal, conceal_url, expand, expand_url
from facestream.config.section import suggestion
from facestream.config.sinks import SINK_SCHEMES, History, Sink, check_sink_url
from facestream.config.urls import is_url, split_url
from facestream.errors import SettingError
from facestream.validation import explain

_SINKS: dict[str, type[BaseModel]] = {
    get_args(sink.model_fields["type"].annotation)[0]: sink for sink in get_args(get_args(Sink)[0])
}
_PATHS = {("cameras", "background"), ("defaults", "background"), ("detector", "model"), ("sinks", "path")}
_PATHS |= {("snapshots", "folder"), ("cameras", "ca_file"), ("defaults", "ca_file")}
_PATHS |= {("sinks", "ca_file"), ("history", "path")}


def load(path: Path | str, *, local: bool = False) -> Config:
    """Read a configuration file. Secrets typed in it move to this process's environment.

    `local` also requires the variables and files that the settings name to exist on this host.
    """
    reader = _Reader(Path(path), _content(Path(path)), local)
    config = reader.config()
    os.environ.update(reader.secrets)
    return config


def load_sections(path: Path, *sections: str) -> Config:
    """Only these, so that a mistake elsewhere in the file does not stop `status` or `report`."""
    reader = _Reader(path, _content(path))
    if isinstance(data := reader.document.data, dict):
        reader.document.data = {section: data.get(section) for section in sections}
    return reader.config()


class ConfigFile:
    """A configuration file that may be edited while the pipeline runs."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        #: The file as it is now has been refused, and `config` is an earlier one.
        self.is_refused = False
        self._seen = self._read = _content(self.path), _modified(self.path)
        self._take(self._read[0], lambda _: None)

    def poll(self, accept: Callable[[Config], None] = lambda _: None) -> bool:
        """Take an edit, and say whether there was one.

        An edit that is wrong, or on which `accept` raises, changes nothing, and raises once each time that
        it is saved.
        """
        try:
            now = _content(self.path), _modified(self.path)
        except SettingError:
            now = b"", 0
        # An editor may be halfway through saving, so an edit counts when two polls in a row see it.
        settled, self._seen = now == self._seen, now
        if not settled or (now == self._read if self.is_refused else now[0] == self._read[0]):
            return False
        self._read, self.is_refused = now, True
        self._take(now[0] or _content(self.path), accept)
        self.is_refused = False
        return True

    def _take(self, content: bytes, accept: Callable[[Config], None]) -> None:
        reader = _Reader(self.path, content)
        accept(config := reader.config())
        os.environ.update(reader.secrets)
        #: The passwords that are typed in the file, by the variables that stand for them in `config`.
        self.secrets = reader.secrets
        self.config = config


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SettingError(f"{path}: {error.strerror}") from None


class _Reader:
    def __init__(self, path: Path, content: bytes, local: bool = False) -> None:
        self.document = Document(path, content)
        self.path = path.absolute()
        self.folder = self.path.parent
        self.local = local
        self.secrets: dict[str, str] = {}

    def config(self) -> Config:
        if self.document.data is None:
            raise self.document.error((), "the file is empty")
        try:
            config = Config.model_validate(self._prepare(self.document.data, ()))
        except ValidationError as invalid:
            # Name the cause first: a later version brings unknown keys, and a misspelt key a missing one.
            first = min(
                invalid.errors(), key=lambda e: (e["loc"] != ("version",), e["type"] != "extra_forbidden")
            )
            raise self._describe(first) from None
        if config.defaults.source is not None:
            raise self.document.error(("defaults", "source"), "belongs to one camera")
        cameras = {
            name: config.defaults.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})
            for name, own in config.cameras.items()
        }
        self._check_sinks_zones(config)
        snapshots = config.snapshots.model_copy(update={"folder": self.folder / config.snapshots.folder})
        history = config.history.model_copy(update={"pipeline": self._pipeline_name(config.history)})
        return config.model_copy(update={"cameras": cameras, "snapshots": snapshots, "history": history})

    def _check_sinks_zones(self, config: Config) -> None:
        """A misspelt zone would silence its sink. A file with no zones may serve cameras set up elsewhere."""
        known = {zone for camera in (config.defaults, *config.cameras.values()) for zone in camera.zones}
        for name, sink in config.sinks.items():
            if known and (unknown := sorted(set(sink.zones) - known)):
                problem = f"no camera has the zone '{unknown[0]}'; {suggestion(unknown[0], sorted(known))}"
                raise self.document.error(("sinks", name, "zones"), problem)

    def _pipeline_name(self, history: History) -> str:
        """Relative to a history that the file names, so that the two can be moved together."""
        if history.pipeline:
            return history.pipeline
        return (
            os.path.relpath(self.path, history.path.parent) if history.path else os.path.normpath(self.path)
        )

    @contextmanager
    def _at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except SettingError as error:
            raise self.document.error(place, str(error)) from None

    def _prepare(self, value: Any, place: Place) -> Any:
        """Expand variables, set secrets aside, anchor paths, and drop keys that have no value."""
        if len(place) == 2 and place[0] == "cameras" and isinstance(value, str | None):
            value = {} if value is None else {"source": value}
        if (
            value is None
            and len(place) == 3
            and place[-1] in ("source", "secret")
            and place[0] in ("cameras", "sinks")
        ):
            raise self.document.error(
                place, "has no value"
            )  # to leave it out would quietly mean something else
        if isinstance(value, list) and place in (("cameras",), ("sinks",)):
            raise self.document.error(place, "should hold `name: settings` lines, not a list")
        if len(place) == 2 and place[0] == "cameras" and is_url(str(place[1])):
            raise self.document.error(place, "a camera needs a name, as in `door: rtsp://...`")
        if isinstance(value, list):
            return [self._prepare(item, (*place, index)) for index, item in enumerate(value)]
        if isinstance(value, dict):
            items = ((key, self._prepare(item, (*place, key))) for key, item in value.items())
            # Keys that start with x- hold anchors, as in a Compose file.
            return {key: item for key, item in items if item is not None and (place or key[:2] != "x-")}
        if value is None or not place or str(place[0]).startswith("x-"):
            return value
        with self._at(place):
            return self._text(value, place)

    def _text(self, text: str, place: Place) -> str:
        if "\0" in text:
            raise SettingError("holds a null character")
        setting = (place[0], place[-1])
        if setting == ("cameras", "source") and len(place) == 3:
            return self._source(text.strip(), str(place[1]))
        if setting in (("sinks", "url"), ("sinks", "secret")):
            return self._sink_secret(text, place)
        if setting == ("redis", "url"):
            return expand_url(text)[0] if split_url(text) else expand(text)
        text = expand(text)
        return (
            self._path(text, must_exist=place[-1] in ("background", "model", "ca_file"))
            if setting in _PATHS
            else text
        )

    def _source(self, text: str, camera: str) -> str:
        settings = self.document.data["cameras"][camera]
        defaults = self.document.data.get("defaults")
        here = self.local and not any(
            isinstance(part, dict) and part.get("site") for part in (settings, defaults)
        )
        if is_url(text):
            if here:
                expand(text)
        elif here or not text.startswith("${") or all(name in os.environ for name in VARIABLE.findall(text)):
            # A variable that holds a URL stays a reference. One that holds a path is no secret.
            expanded = expand(text)
            if is_url(expanded):
                check_url(expanded)
            elif source_kind(expanded) == "path" and expanded:
                if not os.path.exists(self._path(expanded)):  # noqa: PTH110 (never raises)
                    accept_source(expanded, camera, {})
                return self._path(expanded, must_exist=here)
            else:
                return expanded
        return accept_source(text, camera, self.secrets)

    def _sink_secret(self, text: str, place: Place) -> str:
        if self.local:
            expand(text)
        name = ".".join(map(str, place))
        kind = self.document.data["sinks"][place[1]].get("type") if len(place) == 3 else None
        if place[-1] == "url" and isinstance(kind, str) and kind in SINK_SCHEMES:
            if self.local or not text.startswith("${"):
                check_sink_url(kind, text if is_url(text) else expand(text))
            # A webhook's path is often its secret, unless the user has said which part is.
            if is_url(text) and (kind == "mqtt" or VARIABLE.search(text)):
                return conceal_url(text, name, self.secrets)
        return conceal(text, name, self.secrets)

    def _path(self, text: str, must_exist: bool = False) -> str:
        path = self.folder / os.path.expanduser(text)  # noqa: PTH111 (leaves an unknown ~name alone)
        if must_exist and self.local and not os.path.exists(path):  # noqa: PTH110
            raise SettingError(f"{path} does not exist")
        return str(path)

    def _describe(self, error: ErrorDetails) -> SettingError:
        place = tuple(part for part in error["loc"] if part != "[key]")
        kind, problem = error["type"], explain(error)
        section: Any = Config
        if place[:1] == ("sinks",) and len(place) > 2:
            section, place = _SINKS[str(place[2])], (*place[:2], *place[3:])
        elif len(place) > 1:
            section = Camera if place[0] == "cameras" else Config.model_fields[str(place[0])].annotation
        if kind == "extra_forbidden":
            problem = f"unknown key; {suggestion(str(place[-1]), section.model_fields)}"
        elif kind == "literal_error":
            problem = suggestion(str(error["input"]), error["ctx"]["expected"].split("'")[1::2])
        elif kind in ("union_tag_invalid", "union_tag_not_found"):
            place = (*place, "type")
            problem = suggestion(error["ctx"].get("tag", "?"), _SINKS)
        elif place == ("version",) and kind == "less_than_equal":
            problem = "written for a later release of facestream; upgrade"
        return self.document.error(place, problem)
