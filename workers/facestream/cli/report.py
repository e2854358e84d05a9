"""`facestream report`: visits by hour or day, from the history."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facestream.cli import options
from facestream.errors import SettingError

if TYPE_CHECKING:
    from facestream.sinks.history.report import Row


class By(StrEnum):
    hour = "hour"
    day = "day"


def report(
    by: Annotated[By, typer.Option(help="The length of each row's period.")] = By.day,
    first: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="TIME", help="A date or local time.", show_default="7 days; by hour, 1 day"
        ),
    ] = None,
    last: Annotated[
        str | None,
        typer.Option("--to", metavar="TIME", help="A date includes that day.", show_default="today"),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as Europe/Berlin.", show_default="this host's")
    ] = None,
    camera: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this camera. May be repeated.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The history.", show_default="as in the settings")
    ] = None,
    config: options.ConfigOption = None,
    prefix: options.PrefixOption = None,
) -> None:
    """Print visits, dwell time and time down, by camera and zone. The pipeline need not be running."""
    import msgspec

    from facestream.sinks.history import report
    from facestream.sinks.history.reader import Reader

    if as_csv and as_json:
        raise SettingError("give --csv or --json, not both")
    periods = report.periods(by, first, last, timezone)
    with Reader(history or _find(config, prefix)) as reader:
        rows = report.rows(reader, periods, camera or ())
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode(rows) + b"\n")
    elif as_csv:
        sys.stdout.buffer.write(report.as_csv(rows).encode())
    elif rows:
        sys.stdout.write(_table(rows, by))
    else:
        print(f"the history has nothing from {periods[0].label} to {periods[-1].label}", file=sys.stderr)


def _find(config: Path | None, prefix: str | None) -> Path:
    from facestream.config import Config
    from facestream.config.file import load_sections
    from facestream.sinks.history.location import history_file

    if config is None and options.DEFAULT_CONFIG.is_file():
        config = options.DEFAULT_CONFIG
    settings = load_sections(config, "redis", "history") if config else Config()
    if path := history_file(settings.history, options.key_prefix(prefix, settings.redis)):
        return path
    raise SettingError(f"{config}: the history is turned off; to read an old one, give --history FILE")


def _table(rows: list["Row"], by: str) -> str:
    """Laid out here, since rich takes a minute over a month of hours."""
    from functools import cache

    from rich.cells import cell_len, set_cell_size

    @cache
    def span(seconds: int) -> str:
        return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}" if seconds else "-"

    places = [("Camera", "Zone"), *{(row.camera, row.zone or "") for row in rows}]
    widths = [max(map(cell_len, column)) for column in zip(*places, strict=True)]
    names = {place: "  ".join(map(set_cell_size, place, widths)) for place in places}
    line = f"%s  %-{len(rows[0].period)}s  %6s  %10s  %10s  %8s  %8s\n"
    return line % (names[places[0]], by.title(), "Visits", "Dwell", "Mean dwell", "Up", "Down") + "".join(
        line
        % (
            names[row.camera, row.zone or ""],
            row.period,
            row.visits,
            span(round(row.dwell_seconds)),
            "-" if row.mean_dwell_seconds is None else f"{row.mean_dwell_seconds} s",
            span(round(row.up_seconds)),
            span(round(row.down_seconds)),
        )
        for row in rows
    )
