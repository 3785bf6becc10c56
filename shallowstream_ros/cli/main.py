"""The entry point: finds the subcommand, and turns any refusal into one line."""

import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import FrameType

import click

from shallowstream_ros.engine import heap
from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.printable import printable, printable_lines

_COMMANDS = (
    "index",
    "ask",
    "find",
    "things",
    "changes",
    "teach",
    "search",
    "place",
    "info",
    "forget",
    "thin",
    "eval",
    "score",
    "compare",
    "replay",
    "report",
    "serve",
    "mcp",
    "doctor",
    "calibrate",
    "bench",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"shallowstream_ros.cli.{cmd_name}").command
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="shallowstream_ros")
def shallowstream() -> None:
    """A visual memory for robots: index what a camera saw, then search it and ask about it."""


class _PrintableFormatter(logging.Formatter):
    """Log lines name topics, frames and files, which may hold escape sequences."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))  # a traceback keeps its lines


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter("%(levelname)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    # Pillow warns of a picture that the decoder is about to refuse by its own, lower limit.
    warnings.filterwarnings("ignore", message="Image size .* exceeds limit")
    heap.keep_large_buffers()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a robot's locale may be plain ASCII
    try:
        with _exiting_on_signals():
            sys.exit(shallowstream.main(sys.argv[1:] or ["--help"], "shallowstream", standalone_mode=False))
    except click.Abort:
        _refuse("interrupted", 130)
    except click.ClickException as error:
        _refuse(error.format_message(), error.exit_code)
    except ShallowStreamError as error:
        _refuse(str(error))
    except OSError as error:
        _refuse(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP end the command through its `finally` blocks, as Ctrl+C does."""
    # One that is ignored, as under nohup, stays so.
    taken = [
        number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in taken:
        signal.signal(number, _exit)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _exit(number: int, frame: FrameType | None) -> None:
    # `timeout` signals a command and then its group, and the second must not cut the clearing up short.
    if not isinstance(sys.exc_info()[1], SystemExit):
        sys.exit(128 + number)


def _refuse(message: str, status: int = 1) -> None:
    click.echo(f"error: {printable(' '.join(message.splitlines()))}", err=True)
    sys.exit(status)


if __name__ == "__main__":
    main()
