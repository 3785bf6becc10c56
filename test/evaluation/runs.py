"""Small recordings, and what a run wrote about them."""

import json

from footage import picture
from PIL import Image


def write_pictures(folder, numbers):
    """A recording of one picture a second."""
    folder.mkdir(parents=True)
    for place, number in enumerate(numbers):
        Image.fromarray(picture(number)).save(folder / f"{place:03}.png")
    return folder


def rows_of(out, method=""):
    path = out.with_name(f"{out.name}.run") / "methods" / f"{method}.jsonl" if method else out
    return [json.loads(line) for line in path.read_text().splitlines()]


def replies(out, method=""):
    """Each question's whole row, but for what depends on the clock or on the file's name."""
    found = {}
    for row in rows_of(out, method):
        for evidence in row["evidence"]:
            evidence["image"] = None
        found[row["question"], row["at"]] = row | {"timing": None, "cost": None, "run": None}
    return found
