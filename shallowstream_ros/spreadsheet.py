"""Things as CSV, in which no cell can be taken for a formula."""

import csv
from collections.abc import Sequence
from typing import TextIO

from shallowstream_ros.printable import printable
from shallowstream_ros.types import SECOND, Thing

_COLUMNS = (
    *("id", "name", "note", "text", "state", "confidence", "place"),
    *("frame_id", "x", "y", "z", "width", "height"),
    *("first_seen", "last_seen", "checked", "source", "camera", "keyframe", "image"),
)


def write_csv(file: TextIO, things: Sequence[Thing], images: Sequence[str]) -> None:
    """Stamps are in seconds and lengths in metres. What is not known is empty."""
    writer = csv.DictWriter(file, _COLUMNS, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writeheader()
    for thing, image in zip(things, images, strict=True):
        seen, frame = thing.sighting, thing.sighting.evidence
        row: dict[str, object] = {
            "id": thing.id,
            "name": _as_text(thing.name),
            "note": _as_text(thing.note),
            "text": _as_text(thing.text),
            "state": thing.state.name.lower(),
            "confidence": round(seen.confidence, 3),
            "place": _as_text(seen.place),
            "first_seen": seen.start_ns / SECOND,
            "last_seen": seen.end_ns / SECOND,
            "checked": thing.checked_ns / SECOND,
            "source": _as_text(seen.source),
            "camera": _as_text(frame.camera),
            "keyframe": frame.id,
            "image": _as_text(image),
        }
        if seen.position and frame.pose:
            x, y, z = (round(metres, 3) for metres in seen.position)
            row.update(frame_id=_as_text(frame.pose.frame_id), x=x, y=y, z=z)
        if thing.size:
            row.update(width=round(thing.size[0], 3), height=round(thing.size[2], 3))
        writer.writerow(row)


def _as_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
