"""shallowstream find"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from shallowstream_ros.cli.options import (
    READING,
    memory_argument,
    open_to_read,
    scope_options,
    settings_options,
    shards_options,
)
from shallowstream_ros.cli.output import (
    echo,
    json_option,
    print_json,
    print_table,
    save_frames,
    save_images_option,
    where,
)
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.requests import Find, Order, Scope
from shallowstream_ros.serialising import to_json
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import SECOND, Pose, Sighting

if TYPE_CHECKING:
    from shallowstream_ros.index.shard import Shards


@click.command("find")
@memory_argument
@click.argument("text", default="")
@click.option("--example", type=click.Path(dir_okay=False, path_type=Path), help="A picture of the thing.")
@click.option(
    "--order",
    type=click.Choice([member.name.lower() for member in Order], case_sensitive=False),
    default="best",
    help="Which sightings come first. Default: best.",
)
@click.option("--max-results", type=int, default=0, help="Default: 4 sightings, or 16 events.")
@scope_options
@shards_options
@save_images_option
@settings_options(*READING, "timeout", "answerer_url", "answerer_model")
@json_option
def command(
    memory_dir: Path,
    text: str,
    example: Path | None,
    order: str,
    max_results: int,
    scope: Scope,
    shards: "Shards | None",
    save_images: Path | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """Find when and where a thing was seen, checked by a second look. With no thing, list events."""
    picture = _read_example(example.expanduser()) if example else b""
    request = Find(text, picture, scope, Order[order.upper()], max_results, bool(save_images))
    with open_to_read(memory_dir, settings, shards) as memory:
        result = memory.find(request)
    plain = to_json(result)
    frames = [sighting["evidence"] for sighting in plain["sightings"]]
    save_frames([sighting.evidence for sighting in result.sightings], frames, save_images)
    if as_json:
        print_json(plain)
    elif result.sightings:
        head = ("id", "offset", "lasts", "confidence", "source", "place", "position", "goal")
        rows: list[Sequence[object]] = [(*head, "image" if save_images else "")]
        for sighting, frame in zip(result.sightings, frames, strict=True):
            rows.append((*_row(sighting), frame["image"] or ""))
        print_table(rows)
    else:
        echo("Not seen." if text.strip() or example else "The scope holds no frame.")


def _read_example(path: Path) -> bytes:
    """Refuse a bad picture by its file's name, before any model is loaded."""
    from shallowstream_ros.inputs.compressed import decode_example
    from shallowstream_ros.inputs.files import read_limited
    from shallowstream_ros.inputs.pixels import MAX_FILE_BYTES

    data = read_limited(path, MAX_FILE_BYTES)
    if not data:
        raise InvalidError(f"{path} is empty")
    try:
        decode_example(data)
    except InvalidError as error:
        raise InvalidError(f"{path}: {error}") from None
    return data


def _row(seen: Sighting) -> Sequence[object]:
    frame = seen.evidence
    start = frame.offset + (seen.start_ns - frame.stamp_ns) / SECOND
    position = Pose(frame.pose.frame_id, seen.position) if frame.pose and seen.position else None
    times = f"{start:.1f} s", f"{(seen.end_ns - seen.start_ns) / SECOND:.1f} s"
    return (
        frame.id,
        *times,
        f"{seen.confidence:.2f}",
        seen.source or None,
        seen.place or None,
        where(position),
        where(seen.goal),
    )
