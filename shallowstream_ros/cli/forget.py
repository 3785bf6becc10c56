"""shallowstream forget"""

import click

from shallowstream_ros.backend import Backend
from shallowstream_ros.cli.backend import backend_options
from shallowstream_ros.cli.options import scope_options, settings_options
from shallowstream_ros.cli.output import echo, json_option, print_json
from shallowstream_ros.requests import Forget, Scope


@click.command("forget")
@scope_options
@click.option("--everything", is_flag=True, help="Needed where the scope covers every keyframe.")
@settings_options("map_frame")
@backend_options(writes=True)
@json_option
def command(backend: Backend, scope: Scope, everything: bool, as_json: bool) -> None:
    """Erase part of a memory for good. While a node is writing it, use --node."""
    removed = backend.call(Forget(scope, everything))
    if as_json:
        print_json({"removed": removed})
    else:
        echo(f"Keyframes forgotten: {removed}.")
