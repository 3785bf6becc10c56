"""shallowstream thin"""

import click

from shallowstream_ros.backend import Backend
from shallowstream_ros.cli.backend import backend_options
from shallowstream_ros.cli.output import echo, json_option, print_json
from shallowstream_ros.requests import Thin


@click.command("thin")
@click.option("--max-size-mb", type=float, required=True, help="The memory's new size budget, in MiB.")
@backend_options(writes=True)
@json_option
def command(backend: Backend, max_size_mb: float, as_json: bool) -> None:
    """Lower a memory's size budget, and give up old history for good until it fits.

    While a node is writing it, use --node.
    """
    removed = backend.call(Thin(max_size_mb))
    if as_json:
        print_json({"removed": removed})
    else:
        echo(f"Keyframes thinned: {removed}.")
