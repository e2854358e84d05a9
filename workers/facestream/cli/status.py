"""`facestream status`: stages, cameras, and what limits the pipeline."""

from typing import TYPE_CHECKING, Annotated

import typer

from facestream.cli import options

if TYPE_CHECKING:
    from facestream.transport.control.members import Percentiles
    from facestream.transport.control.status import Status


def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every worker.")] = False,
    config: options.ConfigOption = None,
    redis: options.RedisOption = None,
    prefix: options.PrefixOption = None,
) -> None:
    """Show each stage and camera of a running pipeline, and which stage needs more workers."""
    import msgspec

    from facestream.transport.connection.link import TROUBLE, connect
    from facestream.transport.control.status import read_status

    link = connect(*options.address(redis, prefix, config))
    try:
        now = read_status(link)
    except TROUBLE as error:
        raise link.explain(error) from None
    print(msgspec.json.encode(now).decode() if as_json else describe(now))


def describe(now: "Status") -> str:
    stages = [["stage", "workers", "needed", "backlog", "frames/s", "busy", "wait p50/p99", "work p50/p99"]]
    for stage in now.stages:
        counts = [f"{count:,}" for count in (stage.workers, stage.needed, stage.backlog)]
        load = [f"{stage.rate:,.1f}", f"{stage.utilisation:.0%}"]
        stages.append(
            [stage.name, *counts, *load, _milliseconds(stage.wait), _milliseconds(stage.processing)]
        )
    cameras = [["camera", "state", "frames/s", "faces", "received", "finished", "dropped", ""]]
    for camera in now.cameras:
        counts = [f"{count:,}" for count in (camera.faces, camera.received, camera.finished, camera.dropped)]
        notes = [camera.detail, *(f"{drop.frames:,} {drop.reason} at {drop.stage}" for drop in camera.drops)]
        rate = f"{camera.fps:.2g}" if 0 < camera.fps < 0.1 else f"{camera.fps:.1f}"
        cameras.append([camera.name, camera.state, rate, *counts, "; ".join(filter(None, notes))])
    sinks = [["sink", "state", "behind", "failures"]]
    for sink in now.sinks:
        state = "failing" if sink.error else "working"
        sinks.append([sink.name, state, f"{sink.lag_seconds:,.1f} s", f"{sink.failures:,}"])
    limit = f" of {now.max_memory_bytes / 2**20:,.0f}" if now.max_memory_bytes else ""
    facts = [
        f"Capture to result, p50/p99: {_milliseconds(now.latency)}",
        f"Redis memory: {now.used_memory_bytes / 2**20:,.1f}{limit} MB",
        f"Frames dropped lately: {now.dropped_share:.1%}",
        f"Dead letters: {now.dead_letters:,}",
    ]
    tables = [
        _table(stages),
        _table(cameras) if now.cameras else "No cameras.",
        _table(sinks) if now.sinks else "",
    ]
    problems = [problem.text for problem in now.problems if now.workers or problem.kind != "no_worker"]
    return "\n\n".join(filter(None, [*tables, "\n".join(facts), "\n".join([*problems, _verdict(now)])]))


def _verdict(now: "Status") -> str:
    stage = next((stage for stage in now.stages if stage.name == now.limiting), None)
    if not now.workers:
        return "No worker is running."
    if stage is None:
        return "No stage limits the pipeline."
    if stage.needed <= stage.workers:
        return f"{stage.name} limits the pipeline, and more workers would not help: lower its cameras' fps."
    workers = f"{stage.needed} worker{'s' * (stage.needed != 1)}"
    return f"{stage.name} limits the pipeline: it needs {workers}, and has {stage.workers}."


def _milliseconds(times: "Percentiles | None") -> str:
    return f"{1000 * times.p50_seconds:.1f}/{1000 * times.p99_seconds:.1f} ms" if times else "-"


def _table(rows: list[list[str]]) -> str:
    """Plain columns: names stay as they are, whatever the terminal's width."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad(text: str, heading: str, width: int) -> str:
        gap = " " * (width - cell_len(text))
        return text + gap if heading in ("stage", "camera", "sink", "state", "") else gap + text

    return "\n".join("  ".join(map(pad, row, rows[0], widths)).rstrip() for row in rows)
