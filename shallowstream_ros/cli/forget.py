"""shallowstream forget"""

from pathlib import Path

import click

from shallowstream_ros.cli.options import memory_argument, scope_options, settings_options
from shallowstream_ros.cli.output import echo, json_option, print_json
from shallowstream_ros.engine.erasing import forget_in_fleet, forget_in_memory
from shallowstream_ros.requests import Scope
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.store.fleet import require_readable
from shallowstream_ros.store.members import is_fleet


@click.command("forget")
@memory_argument
@scope_options
@click.option("--everything", is_flag=True, help="Needed where the scope covers every keyframe.")
@settings_options("map_frame")
@json_option
def command(memory_dir: Path, scope: Scope, everything: bool, settings: Settings, as_json: bool) -> None:
    """Erase part of a memory for good. While a node is writing it, call the node's ~/forget instead."""
    require_readable(folder := memory_dir.expanduser())
    forget = forget_in_fleet if is_fleet(folder) else forget_in_memory
    removed = finish(forget(folder, scope, everything, settings.map_frame))
    if as_json:
        print_json({"removed": removed})
    else:
        echo(f"Keyframes forgotten: {removed}.")
