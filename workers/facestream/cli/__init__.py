"""The `facestream` command. Each subcommand is one module, which imports its libraries only when it runs."""

import errno
import gc
import importlib
import io
import os
import re
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from facestream.errors import FacestreamError, describe

#: Each command's module, and its function there.
COMMANDS = {
    name: "evaluate" if name == "eval" else name
    for name in (
        "run",
        "detect",
        "watch",
        "report",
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


class _Command(TyperCommand):
    def get_help(self, ctx: Any) -> str:
        """Typer shows a repeatable parameter's Python type, as in `<list[Path]>`."""
        return re.sub(
            r"<list\[(\w+)\]>", lambda kind: f"<{kind[1].lower()}>".ljust(len(kind[0])), super().get_help(ctx)
        )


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
    # Typer's tracebacks would show local variables, which may hold passwords.
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command(name, cls=_Command)(
            getattr(importlib.import_module(f"facestream.cli.{name}"), COMMANDS[name])
        )
    return app


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS):
        return f"cannot write {error.filename or 'the output'}: {error.strerror}"
    return f"unexpected {describe(error)}"


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a camera's name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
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
        code = 141
    except Exception as error:
        print(f"facestream: {_explain(error)}", file=sys.stderr)
        code = 1
    try:
        print(end="", flush=True)
    except OSError:  # Python would try again as it exits, and complain at length
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    # Else Python, as it exits, searches every library's objects for cycles: a sixth of a short command.
    gc.freeze()
    sys.exit(code)
