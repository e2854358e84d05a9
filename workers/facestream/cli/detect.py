"""`facestream detect`: faces in pictures and videos, in one process."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facestream.cli import detection, options
from facestream.errors import SourceError

if TYPE_CHECKING:
    from facestream.config import Camera, Config
    from facestream.stages.messages import Result


def detect(
    context: typer.Context,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Pictures, folders of them, videos.")],
    min_face: detection.MinFace = None,
    threshold: detection.Threshold = None,
    draw: Annotated[Path | None, typer.Option(metavar="OUT", help="Write annotated copies here.")] = None,
    explain: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw what each stage saw.")] = None,
    config: Annotated[Path | None, typer.Option(help="Take the settings from a pipeline's file.")] = None,
    camera: Annotated[str | None, typer.Option(help="Use the settings of this camera of --config.")] = None,
    model: detection.ModelFolder = None,
    scan: detection.ScanMode = None,
    arbitration: detection.ArbitrationRule = None,
    merge_distance: detection.MergeDistance = None,
    merge_count: detection.MergeCount = None,
    overlap_elimination: detection.OverlapElimination = None,
    overlap_skipping: detection.OverlapSkipping = None,
) -> None:
    """Find faces without Redis, and print a line of JSON for each picture or frame."""
    options.limit_threads()
    import msgspec

    settings = detection.settings_from(config, camera, context.params).with_sources(paths)
    job = _Job(settings, paths, draw, explain)
    for name, source in settings.cameras.items():
        for result in job.results(name, source):
            sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
            sys.stdout.buffer.flush()
    if job.failed:
        raise typer.Exit(SourceError.exit_code)


class _Job:
    """One bad input is reported, and costs the others nothing."""

    def __init__(self, settings: "Config", paths: list[str], draw: Path | None, explain: Path | None) -> None:
        from facestream.detector.cascade import Cascade
        from facestream.offline.annotated import Drawings
        from facestream.offline.explain.explainer import Explainer

        self.failed = False
        self._cascade = Cascade(settings.detector)
        self._drawings = Drawings(draw, paths) if draw else None
        self._explainer = Explainer(explain, paths, self._cascade) if explain else None

    def results(self, name: str, camera: "Camera") -> Iterator["Result"]:
        from facestream.sources.pictures import find_pictures, is_picture

        path = camera.source or ""
        if camera.live:
            self._fail(
                f"{name}: a live camera needs `facestream run`; for a file of this name, write ./{name}"
            )
        elif Path(path).is_dir():
            pictures = find_pictures(path)
            if not pictures:
                self._fail(f"{path}: no pictures in this folder; videos are named one by one")
            for picture in pictures:
                yield from self._guarded(self._picture(str(picture), camera))
        else:
            yield from self._guarded(
                self._picture(path, camera) if is_picture(path) else self._video(name, camera)
            )

    def _picture(self, path: str, camera: "Camera") -> Iterator["Result"]:
        from facestream.offline.replay import search_picture
        from facestream.sources.pictures import Picture

        picture = Picture(path)
        result = search_picture(picture, camera, self._cascade)
        yield result
        if self._drawings:
            self._drawings.picture(path, picture.colour(), result.faces)
        if self._explainer:
            self._explainer.picture(picture, result, camera)

    def _video(self, name: str, camera: "Camera") -> Iterator["Result"]:
        from facestream import sources
        from facestream.offline.replay import replay

        path = camera.source or ""
        shots = sources.read(camera, on_damage=partial(print, file=sys.stderr))
        steps = replay(shots, name, camera, self._cascade)
        if self._explainer:
            steps = self._explainer.video(path, steps, camera)
        with ExitStack() as stack:
            video = None
            for step in steps:
                yield step.outcome.result
                if self._drawings:
                    video = video or stack.enter_context(self._drawings.video(path))
                    video.add(step.shot.colour(), step.outcome.result.faces, step.shot.time)

    def _guarded(self, results: Iterator["Result"]) -> Iterator["Result"]:
        try:
            yield from results
        except SourceError as error:
            self._fail(str(error))

    def _fail(self, message: str) -> None:
        self.failed = True
        print(f"facestream: {message}", file=sys.stderr)
