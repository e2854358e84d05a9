"""The `facestream` command. Each subcommand is one module, which imports its libraries only when it runs."""

import gc
import importlib
import os
import sys
from typing import Annotated

import typer

from facestream.errors import FacestreamError

#: Each command's module, and its function there.
COMMANDS = {
    name: "evaluate" if name == "eval" else name
    for name in (
        "run",
        "detect",
        "watch",
        "status",
        "scale",
        "check",
        "worker",
        "feed",
        "web",
        "train",
        "eval",
    )
}


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("facestream"))
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Face detection for many fixed cameras, on CPUs."""


def build(arguments: list[str]) -> typer.Typer:
    """The application, with only the command that `arguments` name if they name one."""
    # Tracebacks stay plain, without local variables: those may hold passwords.
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command(name)(getattr(importlib.import_module(f"facestream.cli.{name}"), COMMANDS[name]))
    return app


def main() -> None:
    try:
        code = build(sys.argv[1:])(prog_name="facestream", standalone_mode=False)
        sys.stdout.flush()
    except FacestreamError as error:
        print(f"facestream: {error}", file=sys.stderr)
        code = error.exit_code
    except typer.TyperException as error:
        message = error.format_message()
        print(message if len(sys.argv) == 1 else f"facestream: {message}", file=sys.stderr)
        code = error.exit_code
    except (typer.Abort, KeyboardInterrupt):
        code = 130
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    # Else Python, as it exits, searches every library's objects for cycles: a sixth of a short command.
    gc.freeze()
    sys.exit(code)
