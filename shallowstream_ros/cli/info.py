"""shallowstream info"""

import heapq
from collections.abc import Sequence
from pathlib import Path

import click

from shallowstream_ros.cli.options import memory_argument
from shallowstream_ros.cli.output import json_option, print_json, print_table
from shallowstream_ros.store.fleet import FleetStore, open_reader
from shallowstream_ros.types import SECOND, Gap, MemoryInfo

_MOST_NAMED = 8


def placed(info: MemoryInfo) -> list[str]:
    """Say how many keyframes have a pose and depth, and then why the rest have none, a cause a line."""
    depth = f", and {info.depth_keyframes} have depth" if info.depth_keyframes else ""
    return [
        f"{info.posed_keyframes} of {info.keyframes} keyframes have a pose{depth}.",
        *(f"No pose for {count}: {cause}." for cause, count in info.no_pose.items()),
        *(f"No depth for {count}: {cause}." for cause, count in info.no_depth.items()),
    ]


@click.command("info")
@memory_argument
@json_option
def command(memory_dir: Path, as_json: bool) -> None:
    """Describe a memory, or a folder of them. The model is not loaded."""
    with open_reader(memory_dir.expanduser(), scope=None) as store:
        info = store.info()
    if as_json:
        print_json(info)
        return
    more = f" and {len(info.sources) - _MOST_NAMED} more" if len(info.sources) > _MOST_NAMED else ""
    print_table(
        [
            ("model", info.model),
            ("glance model", info.glance_model or None),
            ("uuid", info.uuid or None),
            *[("memories", info.memories)] * isinstance(store, FleetStore),
            *(("left out", line) for line in info.left_out),
            ("sources", ", ".join(info.sources[:_MOST_NAMED]) + more or None),
            ("cameras", ", ".join(info.cameras)),
            ("keyframes", info.keyframes),
            ("with a pose", info.posed_keyframes),
            *(("no pose", f"{count}: {cause}") for cause, count in info.no_pose.items()),
            ("with depth", info.depth_keyframes),
            *(("no depth", f"{count}: {cause}") for cause, count in info.no_depth.items()),
            (
                "maps",
                ", ".join(info.maps[:_MOST_NAMED]) + (", ..." if len(info.maps) > _MOST_NAMED else "")
                or None,
            ),
            ("pose corrections", info.corrections),
            ("backlog", f"{info.backlog} wait for their shallow prefill"),
            ("searchable after", f"{info.searchable_ms:.0f} ms" if info.searchable_ms else None),
            ("events", info.events),
            ("things", info.things),
            ("not searched", f"{info.unannotated} keyframes wait to be searched for things"),
            ("runs", info.runs),
            ("duration", f"{info.duration:.1f} s"),
            ("size", f"{info.size_bytes / 2**20:.1f} MiB, in format {info.format_version}"),
            ("size budget", f"{info.budget_bytes / 2**20:.0f} MiB" if info.budget_bytes else None),
            ("given up", f"{info.cold_keyframes} keyframes are cold, and {info.thinned_keyframes} thinned"),
            ("gaps", len(info.gaps) or "none"),
            *(("gap", line) for line in _gap_lines(info.gaps)),
        ]
    )


def _gap_lines(gaps: Sequence[Gap]) -> list[str]:
    """Describe the gaps that lack the most, in the order of time."""
    largest = heapq.nlargest(_MOST_NAMED, gaps, key=lambda gap: gap.missing)
    lines = []
    for gap in sorted(largest, key=lambda gap: gap.offset):
        end = gap.offset + (gap.end_ns - gap.start_ns) / SECOND
        lines.append(
            f"{gap.camera}: {gap.missing:.1f} s {gap.cause}, between {gap.offset:.1f} and {end:.1f} s"
        )
    if len(gaps) > len(largest):
        lines.append(f"and {len(gaps) - len(largest)} smaller ones, which --json lists")
    return lines
