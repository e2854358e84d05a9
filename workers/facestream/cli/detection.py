"""The options that `detect` and `eval` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from facestream.errors import SettingError

if TYPE_CHECKING:
    from facestream.config import Config

_PANEL = "The paper's systems"

MinFace = Annotated[
    float | None, typer.Option(metavar="PX", help="Side of the smallest face sought.", show_default="24")
]
Threshold = Annotated[
    float | None,
    typer.Option(
        metavar="P", help="The least score of a face, from 0 to 1.", show_default="0.5; in video 0.6"
    ),
]
Start = Annotated[
    str | None, typer.Option(metavar="TIME", help="When the recording began, as in 2025-06-01T21:30:00.")
]
StartPattern = Annotated[
    str | None,
    typer.Option(metavar="PATTERN", help="Read that time from each file's name, as in %Y%m%d_%H%M%S."),
]
ModelFolder = Annotated[Path | None, typer.Option(help="A folder written by `facestream train`.")]
ScanMode = Annotated[
    str | None,
    typer.Option(metavar="MODE", help="guided (default), region or exhaustive.", rich_help_panel=_PANEL),
]
ArbitrationRule = Annotated[
    str | None,
    typer.Option(
        metavar="RULE", help="Of the verifiers: and (default), or, first, second.", rich_help_panel=_PANEL
    ),
]
MergeDistance = Annotated[int | None, typer.Option(help="d of threshold(d, n).", rich_help_panel=_PANEL)]
MergeCount = Annotated[int | None, typer.Option(help="n of threshold(d, n).", rich_help_panel=_PANEL)]
OverlapElimination = Annotated[
    bool | None, typer.Option(help="Keep only the best of overlapping faces.", rich_help_panel=_PANEL)
]
OverlapSkipping = Annotated[
    bool | None, typer.Option(help="Skip what lies inside a larger face.", rich_help_panel=_PANEL)
]


def settings_from(file: Path | None, camera: str | None, options: dict[str, Any]) -> "Config":
    """The file's settings, under the options that were given. Those of `camera` become the defaults."""
    from facestream.config import Camera, Config, load, validated
    from facestream.detector.settings import Method

    config = load(file) if file else Config.model_construct()
    if camera is not None and camera not in config.cameras:
        raise SettingError(
            f"--camera: no camera is called {camera!r} in {file or 'the settings; give --config'}"
        )
    given = {key: value for key, value in options.items() if value is not None}
    seen = config.camera(camera) if camera is not None else config.defaults
    defaults = dict(seen) | {"source": None, "loop": False} | _known(given, Camera)
    method = dict(config.detector) | _known(given, Method)
    return config.model_copy(
        update={"defaults": validated(Camera, **defaults), "detector": validated(Method, **method)}
    )


def _known(options: dict[str, Any], section: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key in section.model_fields}
