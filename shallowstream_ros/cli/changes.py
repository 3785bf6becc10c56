"""shallowstream changes"""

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
    where,
)
from shallowstream_ros.requests import Changes, Scope
from shallowstream_ros.serialising import to_json
from shallowstream_ros.types import ChangesResult, Evidence, Pose


@click.command("changes")
@click.option("--place", default="", metavar="NAME", help="Only the changes in this named place.")
@click.option("--round", "number", type=int, default=0, help="Those of this round. The first is 1.")
@scope_options
@shards_options
@save_images_option
@settings_options(*READING, "timeout", "answerer_url", "answerer_model")
@backend_options()
@json_option
def command(
    backend: Backend, place: str, number: int, scope: Scope, save_images: Path | None, as_json: bool
) -> None:
    """List what has changed since the round before the last, or since the start of the time given."""
    result = backend.call(Changes(0, place, scope, bool(save_images), round=number))
    plain = to_json(result)
    for change, entry in zip(result.changes, plain["changes"], strict=True):
        save_frames([change.before, change.after], [entry["before"], entry["after"]], save_images)
    if as_json:
        print_json(plain)
        return
    rows: list[Sequence[object]] = [("change", "id", "name", "place", "from", "to", "before", "after")]
    for change, entry in zip(result.changes, plain["changes"], strict=True):
        rows.append(
            (
                entry["kind"],
                change.thing.id,
                change.thing.name,
                change.place or None,
                _spot(change.before, change.old_position),
                _spot(change.after, change.new_position),
                entry["before"]["image"] or f"{change.before.offset:.1f} s",
                entry["after"]["image"] or f"{change.after.offset:.1f} s",
            )
        )
    if result.changes:
        print_table(rows)
    for line in _coverage(result):
        echo(line)


def _spot(frame: Evidence, position: tuple[float, float, float] | None) -> str | None:
    return where(Pose(frame.pose.frame_id, position)) if frame.pose and position else None


def _coverage(result: ChangesResult) -> list[str]:
    if not (result.coverage or result.not_revisited):
        lines = ["There is no earlier round to compare with."]
    else:
        lines = [] if result.changes else ["No change was found."]
        lines.append(f"{result.coverage:.0%} of the earlier views were seen again.")
    lines += [f"Not seen again: {part}" for part in result.not_revisited]
    if result.pending:
        lines.append(f"{result.pending} keyframes have not been searched for things yet.")
    return lines
