"""shallowstream info"""

from pathlib import Path

import click

from shallowstream_ros.cli.options import memory_argument
from shallowstream_ros.cli.output import json_option, print_json, print_table
from shallowstream_ros.store.store import Store


@click.command("info")
@memory_argument
@json_option
def command(memory_dir: Path, as_json: bool) -> None:
    """Describe a memory. The model is not loaded."""
    with Store(memory_dir.expanduser(), read_only=True) as store:
        info = store.info()
    if as_json:
        print_json(info)
        return
    print_table(
        [
            ("model", info.model),
            ("glance model", info.glance_model or None),
            ("uuid", info.uuid or None),
            ("cameras", ", ".join(info.cameras)),
            ("keyframes", info.keyframes),
            ("backlog", f"{info.backlog} wait for their shallow prefill"),
            ("searchable after", f"{info.searchable_ms:.0f} ms" if info.searchable_ms else None),
            ("events", info.events),
            ("runs", info.runs),
            ("duration", f"{info.duration:.1f} s"),
            ("size", f"{info.size_bytes / 2**20:.1f} MiB, in format {info.format_version}"),
            (
                "size budget",
                f"has made {info.cold_keyframes} keyframes cold, and thinned {info.thinned_keyframes}",
            ),
        ]
    )
