"""`facestream detect`: faces in pictures and videos, in one process."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from facestream.cli import detection, options
from facestream.errors import SourceError

if TYPE_CHECKING:
    from facestream.config import Camera, Config
    from facestream.sources import Shot
    from facestream.sources.pictures import Picture
    from facestream.stages.messages import Result


def detect(
    context: typer.Context,
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Pictures, videos, folders of either.")],
    min_face: detection.MinFace = None,
    threshold: detection.Threshold = None,
    start: detection.Start = None,
    start_pattern: detection.StartPattern = None,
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
        self._drawings = Drawings(draw, paths, camera=settings.defaults) if draw else None
        self._explainer = Explainer(explain, paths, self._cascade) if explain else None

    def results(self, name: str, camera: "Camera") -> Iterator["Result"]:
        from facestream.sources import read
        from facestream.sources.pictures import Picture

        if camera.live:
            self._fail(
                f"{name}: a live camera needs `facestream run`; for a file of this name, write ./{name}"
            )
            return
        shots = read(camera, on_damage=partial(print, file=sys.stderr), on_bad_file=self._fail)
        try:
            for are_pictures, group in groupby(shots, lambda shot: isinstance(shot, Picture)):
                analyse = self._pictures if are_pictures else partial(self._videos, name)
                yield from analyse(group, camera)
        except SourceError as error:
            self._fail(str(error))

    def _pictures(self, shots: Iterator["Shot"], camera: "Camera") -> Iterator["Result"]:
        from facestream.offline.replay import search_picture

        for picture in cast("Iterator[Picture]", shots):
            result = search_picture(picture, camera, self._cascade)
            yield result
            if self._drawings:
                self._drawings.picture(picture.source, picture.colour(), result.faces)
            if self._explainer:
                self._explainer.picture(picture, result, camera)

    def _videos(self, name: str, shots: Iterator["Shot"], camera: "Camera") -> Iterator["Result"]:
        """The segments in a folder are one camera's, and each gets its own drawing."""
        from facestream.offline.replay import replay

        for path, steps in groupby(replay(shots, name, camera, self._cascade), lambda step: step.shot.source):
            with self._drawings.video(path) if self._drawings else nullcontext() as video:
                for step in self._explainer.video(path, steps, camera) if self._explainer else steps:
                    yield step.outcome.result
                    if video:
                        video.add(step.shot.colour(), step.outcome.result.faces, step.shot.time)

    def _fail(self, message: str) -> None:
        self.failed = True
        print(f"facestream: {message}", file=sys.stderr)
