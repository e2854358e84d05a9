"""`facestream feed`: one source into a running pipeline."""

from typing import Annotated

import typer

from facestream.cli import detection, options
from facestream.errors import SourceError


def feed(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A URL, webcam, video file or folder of pictures.")
    ],
    camera: Annotated[
        str | None, typer.Option(metavar="NAME", help="The camera's name.", show_default="from the source")
    ] = None,
    loop: Annotated[
        bool, typer.Option("--loop", help="Play a file as a live camera: paced, and for ever.")
    ] = False,
    min_face: detection.MinFace = None,
    threshold: detection.Threshold = None,
    start: detection.Start = None,
    start_pattern: detection.StartPattern = None,
    config: options.ConfigOption = None,
    redis: options.RedisOption = None,
    prefix: options.PrefixOption = None,
    metrics: options.MetricsOption = None,
    log_json: options.LogJsonOption = False,
) -> None:
    """Feed one source to a running pipeline. With a file, exit when all its frames have come out."""
    options.limit_threads()
    from facestream.config import Camera, ConfigFile, validated
    from facestream.runtime.bundle import bundle
    from facestream.runtime.feed.loop import Feeder
    from facestream.runtime.monitoring import logs
    from facestream.runtime.worker import Worker, new_id
    from facestream.transport.connection.link import connect
    from facestream.transport.control.members import Member
    from facestream.transport.control.settings import Settings

    logs.configure("feed", log_json)
    file = ConfigFile(config) if config else None
    link = connect(*options.address(redis, prefix, file.config if file else None))
    with Worker(link, Member("feed", new_id(), shared=False), file=file, metrics_address=metrics) as worker:
        worker.is_last = True
        if not worker.join(wait=False):
            return
        base = bundle(file.config) if file else worker.settings
        given: dict[str, object] = {"min_face": min_face, "threshold": threshold, "loop": loop}
        given |= {"start": start, "start_pattern": start_pattern}
        values = dict(base.config.camera(camera or "")) | {k: v for k, v in given.items() if v is not None}
        defaults = validated(Camera, **values | {"source": None})
        own = base.config.model_copy(update={"defaults": defaults}).with_sources([source], camera)
        (name,) = own.cameras
        if problem := options.missing(own.cameras[name]):
            raise SourceError(problem)
        worker.own = Settings(own.model_dump_json(), base.model, base.backgrounds)
        feeder = Feeder(worker)

        def is_done() -> bool:
            fed = feeder.cameras.open.get(name)
            if not (fed and fed.record.is_over and fed.is_claimed and not fed.is_owed):
                return False
            worker.stop(SourceError(fed.record.detail) if fed.record.detail else None)
            return True

        feeder.serve(is_done)
        if not own.cameras[name].live and not is_done():
            raise typer.Exit(options.INTERRUPTED)
