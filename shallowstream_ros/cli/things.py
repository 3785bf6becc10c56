"""shallowstream things"""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from shallowstream_ros.backend import Backend
from shallowstream_ros.cli.backend import backend_options
from shallowstream_ros.cli.options import READING, scope_options, settings_options, shards_options
from shallowstream_ros.cli.output import (
    echo,
    json_option,
    print_json,
    print_table,
    save_frames,
    save_images_option,
)
from shallowstream_ros.requests import MAX_RESULTS, MAX_THINGS, Scope, Things
from shallowstream_ros.serialising import to_json
from shallowstream_ros.spreadsheet import write_csv
from shallowstream_ros.types import SECOND, Thing, ThingsResult


@click.command("things")
@click.option("--place", default="", metavar="NAME", help="Only the things in this named place.")
@click.option("--include-gone", is_flag=True, help="Also list the things that have gone.")
@click.option("--max-results", type=int, default=MAX_RESULTS, help=f"Default: {MAX_RESULTS}.")
@scope_options
@shards_options
@save_images_option
@settings_options(*READING, "timeout", "answerer_url", "answerer_model")
@backend_options("[TEXT]")
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print a row for each thing, for a spreadsheet.")
def command(
    backend: Backend,
    text: str,
    place: str,
    include_gone: bool,
    max_results: int,
    scope: Scope,
    save_images: Path | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """List the things that were seen, the latest first. With TEXT, only those that it names."""
    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    result = backend.call(Things(text, place, scope, include_gone, max_results, bool(save_images)))
    plain = to_json(result)
    frames = [thing["sighting"]["evidence"] for thing in plain["things"]]
    save_frames([thing.sighting.evidence for thing in result.things], frames, save_images)
    images = [frame["image"] or "" for frame in frames]
    if as_json:
        print_json(plain)
        return
    if as_csv:
        write_csv(sys.stdout, result.things, images)
    elif result.things:
        _print_table(result.things, images)
    else:
        echo("No things to list.")
    for line in _omissions(result):
        echo(line, err=as_csv)


def _print_table(things: Sequence[Thing], images: Sequence[str]) -> None:
    head = ("id", "name", "state", "last seen", "source", "place", "position", "size")
    rows: list[Sequence[object]] = [(*head, "image" if any(images) else "")]
    for thing, image in zip(things, images, strict=True):
        seen, frame = thing.sighting, thing.sighting.evidence
        position = None
        if seen.position and frame.pose:
            position = ", ".join(f"{metres:.2f}" for metres in seen.position) + f" in {frame.pose.frame_id}"
        rows.append(
            (
                thing.id,
                thing.name,
                thing.state.name.lower(),
                f"{frame.offset + (seen.end_ns - frame.stamp_ns) / SECOND:.1f} s",
                seen.source or None,
                seen.place or None,
                position,
                f"{thing.size[0]:.2f} x {thing.size[2]:.2f} m" if thing.size else None,
                image,
            )
        )
    print_table(rows)


def _omissions(result: ThingsResult) -> list[str]:
    lines = []
    if result.more:
        advice = "raise --max-results, or " if len(result.things) < MAX_THINGS else ""
        lines.append(f"There may be more: {advice}narrow the list by a text, a place or a time.")
    if result.pending:
        lines.append(f"{result.pending} keyframes have not been searched for things yet.")
    return lines
