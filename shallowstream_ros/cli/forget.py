"""shallowstream forget"""

from contextlib import ExitStack
from pathlib import Path

import click

from shallowstream_ros.cli.options import memory_argument, scope_options, settings_options
from shallowstream_ros.cli.output import json_option, print_json
from shallowstream_ros.requests import Scope
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.store.database import require_memory
from shallowstream_ros.store.forgetting import Forgetting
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
    with Store(memory_dir.expanduser(), read_only=False) as store, ExitStack() as stack:
        forgetting = Forgetting(store)
        forgetting.check(scope, everything)
        if store.index_files.encoders():
            from shallowstream_ros.index.saved import trees_kept  # which imports torch

            stack.enter_context(trees_kept(store))
        removed = len(forgetting.mark(scope, settings.map_frame))
        finish(forgetting.erase())
    if as_json:
        print_json({"removed": removed})
    else:
        click.echo(f"Keyframes forgotten: {removed}.")
