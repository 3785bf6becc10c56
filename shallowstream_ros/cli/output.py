"""What commands print. Results go to standard output; progress and logs go to standard error."""

import json
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeVar

import click
from tqdm import tqdm

from shallowstream_ros.outputs import write_beside_others
from shallowstream_ros.printable import printable, printable_lines
from shallowstream_ros.serialising import to_json
from shallowstream_ros.types import SECOND, Answer, Evidence, Pose, SearchResult, Sighting

T = TypeVar("T")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
save_images_option = click.option(
    "--save-images",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the evidence frames to this folder.",
)


def echo(text: str = "", err: bool = False, nl: bool = True) -> None:
    """Print text, in which a name from a recording or a memory cannot drive the terminal."""
    click.echo(printable_lines(text), err=err, nl=nl)


def print_json(value: Any) -> None:
    click.echo(json.dumps(to_json(value)))


def track(items: Iterable[T], description: str, total: int | None = None, shown: bool = True) -> Iterable[T]:
    """Show a progress bar, if standard error is a terminal."""
    bar: Iterable[T] = tqdm(
        items, printable(description), total, leave=False, disable=None if shown else True
    )
    return bar


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_result(result: Answer | SearchResult, images: Path | None, as_json: bool) -> None:
    """Print a result's evidence, or all of it as JSON, first saving its frames in `images`."""
    plain = to_json(result)
    save_frames(result.evidence, plain["evidence"], images)
    if as_json:
        print_json(plain)
    elif result.evidence:
        rows: list[Sequence[object]] = [
            ("id", "offset", "score", "source", "camera", "position", "image" if images else "")
        ]
        for evidence, entry in zip(result.evidence, plain["evidence"], strict=True):
            score = "now" if evidence.recent else f"{evidence.score:.3f}"
            rows.append(
                (
                    evidence.id,
                    f"{evidence.offset:.1f} s",
                    score,
                    evidence.source or None,
                    evidence.camera,
                    where(evidence.pose),
                    entry["image"] or "",
                )
            )
        print_table(rows)


def print_sightings(sightings: Sequence[Sighting], images: Sequence[str | None] = ()) -> None:
    """`images` are the files in which their frames were saved, if they were."""
    head = ("id", "offset", "lasts", "confidence", "source", "place", "position", "goal")
    rows: list[Sequence[object]] = [(*head, "image" if images else "")]
    for seen, image in zip_longest(sightings, images):
        frame = seen.evidence
        position = Pose(frame.pose.frame_id, seen.position) if frame.pose and seen.position else None
        rows.append(
            (
                frame.id,
                f"{frame.offset + (seen.start_ns - frame.stamp_ns) / SECOND:.1f} s",
                f"{(seen.end_ns - seen.start_ns) / SECOND:.1f} s",
                f"{seen.confidence:.2f}",
                seen.source or None,
                seen.place or None,
                where(position),
                where(seen.goal),
                image or "",
            )
        )
    print_table(rows)
    for reason in dict.fromkeys(seen.no_goal for seen in sightings if seen.no_goal):
        echo(f"No goal: {reason}")


def save_frames(frames: Sequence[Evidence], entries: Sequence[dict[str, Any]], folder: Path | None) -> None:
    """Write each frame's picture, and its path into its JSON entry."""
    for evidence, entry in zip(frames, entries, strict=True):
        if folder and evidence.image:
            path = folder.expanduser() / f"keyframe-{evidence.id}.jpg"
            entry["image"] = str(write_beside_others(path, evidence.image))


def where(pose: Pose | None) -> str | None:
    return f"{pose.position[0]:.1f}, {pose.position[1]:.1f} in {pose.frame_id}" if pose else None
