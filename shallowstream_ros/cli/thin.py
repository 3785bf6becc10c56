"""shallowstream thin"""

from pathlib import Path

import click

from shallowstream_ros.cli.options import memory_argument
from shallowstream_ros.cli.output import echo, json_option, print_json
from shallowstream_ros.steps import finish
from shallowstream_ros.store.budget import MIB, Budget
from shallowstream_ros.store.database import require_memory
from shallowstream_ros.store.retention import Retention
from shallowstream_ros.store.store import Store


@click.command("thin")
@memory_argument
@click.option("--max-size-mb", type=float, required=True, help="The memory's new size budget, in MiB.")
@json_option
def command(memory_dir: Path, max_size_mb: float, as_json: bool) -> None:
    """Lower a memory's size budget, and give up old history for good until it fits.

    While a node is writing it, call the node's ~/thin instead.
    """
    folder = memory_dir.expanduser()
    require_memory(folder)
    with Store(folder, read_only=False) as store:
        removed = finish(Retention(store).thin(Budget(store), max_size_mb))
        size = store.size()
    if as_json:
        print_json({"removed": removed, "size_bytes": size})
    else:
        echo(f"Keyframes thinned: {removed}. {memory_dir} now takes {size / MIB:.1f} MiB.")
