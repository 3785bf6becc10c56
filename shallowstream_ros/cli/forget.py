"""shallowstream forget"""

from contextlib import closing
from pathlib import Path

import click

from shallowstream_ros.cli.options import memory_argument, scope_options, settings_options
from shallowstream_ros.cli.output import json_option, print_json
from shallowstream_ros.requests import Scope
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.database import Database, require_memory
from shallowstream_ros.store.store import Store


@click.command("forget")
@memory_argument
@scope_options
@click.option("--everything", is_flag=True, help="Needed to forget with no limit.")
@settings_options("map_frame")
@json_option
def command(memory_dir: Path, scope: Scope, everything: bool, settings: Settings, as_json: bool) -> None:
    """Erase part of a memory for good. While a node is writing it, call the node's ~/forget instead."""
    require_memory(memory_dir.expanduser())
    with closing(Database(memory_dir.expanduser(), read_only=False)) as database:
        removed = len(Store(database).forget(scope, everything, settings.map_frame))
    if as_json:
        print_json({"removed": removed})
    else:
        click.echo(f"Keyframes forgotten: {removed}.")
