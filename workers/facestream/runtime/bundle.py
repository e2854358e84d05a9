"""A configuration together with the files that it names, ready to travel through Redis."""

import stat
from pathlib import Path

from facestream.config import Config
from facestream.errors import SettingError, SourceError
from facestream.transport.control.records import pack
from facestream.transport.control.settings import Settings

_MAX_BACKGROUND_MB = 64


def bundle(config: Config) -> Settings:
    """Refuses a model or a background that would fail in every worker."""
    folder = config.detector.model
    paths = {camera.background for camera in (config.defaults, *config.cameras.values())}
    backgrounds = {path: _read_background(Path(path)) for path in sorted(filter(None, paths))}
    return Settings(config.model_dump_json(), _read_model(folder) if folder else None, backgrounds)


def _read_model(folder: Path) -> bytes:
    from facestream.detector.model import Model

    model = Model(folder)
    model.load_all()
    return pack(model.files())


def _read_background(path: Path) -> bytes:
    from facestream.sources.pictures import Picture

    try:
        # Reading a pipe or a device might never end.
        if not stat.S_ISREG((facts := path.stat()).st_mode) or facts.st_size > _MAX_BACKGROUND_MB << 20:
            raise SettingError(f"{path}: a background is a picture file of at most {_MAX_BACKGROUND_MB} MB")
        Picture(content := path.read_bytes()).grey()
    except OSError as error:
        raise SettingError(f"{path}: {error.strerror}") from None
    except SourceError as error:
        raise SettingError(f"{path} cannot be a background: {error}") from None
    return content
