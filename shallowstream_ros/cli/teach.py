"""shallowstream teach"""

import click

from shallowstream_ros.backend import Backend
from shallowstream_ros.cli.backend import backend_options
from shallowstream_ros.cli.options import READING, settings_options
from shallowstream_ros.cli.output import echo, json_option, print_json
from shallowstream_ros.requests import Teach


@click.command("teach")
@click.option("--name", default="", help='What to call it, such as "pump 3".')
@click.option("--note", default="", help="Any text to keep with it.")
@click.option("--reject", default="", metavar="NAME", help="A name that it is not.")
@click.option("--reset", is_flag=True, help="First take back all that was taught about it.")
@settings_options(*READING, "detector_model", "read_text")
@backend_options("ID", writes=True)
@json_option
def command(
    backend: Backend, text: str, name: str, note: str, reject: str, reset: bool, as_json: bool
) -> None:
    """Teach the memory about the thing with this ID. While a node is writing the memory, use --node."""
    if not text.isdecimal():
        raise click.UsageError("give the thing's ID, which `shallowstream things` lists")
    thing = backend.call(Teach(int(text), name, note, reject, reset))
    if as_json:
        print_json({"thing": thing})
    else:
        echo(f"Thing {thing.id} is called {thing.name}." + (f" Note: {thing.note}" if thing.note else ""))
