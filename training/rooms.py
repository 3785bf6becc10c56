"""Small memories of ADE20K's photographs, with questions whose labels come from its masks.

The tour and the walk ask mostly for things that stand out. These ask for common ones in crowded scenes,
such as a person or a chair, which match their names far more weakly.
"""

import csv
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from shallowstream_ros import Frame
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.types import SECOND

_PHOTOGRAPHS = 8  # in a memory
_PITCH = 20  # seconds
_LEAST_SHARE = 0.01  # of a photograph, from which a thing should be found
_PRESENT, _ABSENT = 6, 4  # questions for each memory

# A mask gives each thing one name, so each of these gathers the classes that a person would accept for it.
_KINDS = {
    "a person": "person",
    "a chair": "chair, armchair, swivel chair, seat",
    "a table": "table, desk, coffee table, pool table",
    "a door": "door, screen door",
    "a window": "windowpane",
    "a plant": "plant, flower, palm",
    "a car": "car, van",
    "a vehicle": "car, van, bus, truck, minibike",
    "a bed": "bed, cradle",
    "a sofa": "sofa",
    "a cupboard": "cabinet, wardrobe, buffet",
    "a shelf": "shelf, bookcase",
    "a curtain": "curtain",
    "a painting": "painting, poster",
    "a mirror": "mirror",
    "a rug": "rug",
    "a fence": "fence, railing",
    "a lamp": "lamp, chandelier, sconce, light, streetlight",
    "a pillow": "pillow, cushion",
    "a box": "box",
    "a sign": "signboard, trade name",
    "a sink": "sink",
    "a fridge": "refrigerator",
    "stairs": "stairs, stairway, step, escalator",
    "a toilet": "toilet",
    "a bathtub": "bathtub",
    "a book": "book, bookcase",
    "a bench": "bench",
    "a stove": "stove, oven",
    "a screen": "computer, television, screen, crt screen, monitor",
    "a boat": "boat, ship",
    "a towel": "towel",
    "a bottle": "bottle",
    "a basket": "basket",
    "a bag": "bag",
    "an animal": "animal",
    "a bicycle": "bicycle",
    "a bin": "ashcan",
    "a fireplace": "fireplace",
    "a clock": "clock",
}


def rooms(folder: Path) -> Iterator[tuple[list[Frame], list[Question]]]:
    """`folder` has `images/*.jpg`, `annotations/*.png` and `objectInfo150.txt`, as the dataset has them."""
    with (folder / "objectInfo150.txt").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    labels = {row["Name"].split(",")[0].strip(): int(row["Idx"]) for row in reversed(rows)}
    paths = sorted((folder / "images").glob("*.jpg"))
    for first in range(0, len(paths), _PHOTOGRAPHS):
        frames = []
        shares: dict[str, dict[int, float]] = {kind: {} for kind in _KINDS}
        for number, path in enumerate(paths[first : first + _PHOTOGRAPHS]):
            stamp_ns = (1 + first + number) * _PITCH * SECOND
            frames.append(Frame("rooms", stamp_ns, np.array(Image.open(path).convert("RGB"))))
            mask = np.array(Image.open(folder / "annotations" / f"{path.stem}.png"))
            for kind, names in _KINDS.items():
                if share := np.isin(mask, [labels[name] for name in names.split(", ")]).mean():
                    shares[kind][number * _PITCH] = float(share)
        yield frames, _questions(shares, random.Random(first))


def _questions(shares: dict[str, dict[int, float]], chooser: random.Random) -> list[Question]:
    """`shares` holds, for each kind, how much it covers of the photograph at each offset."""
    present = [kind for kind, own in shares.items() if max(own.values(), default=0) >= _LEAST_SHARE]
    absent = [kind for kind, own in shares.items() if not own]
    questions = []
    for kind in chooser.sample(present, min(_PRESENT, len(present))):
        spans = tuple((offset, offset) for offset in shares[kind])
        questions.append(Question(question=f"Did you see {kind}?", spans=spans, accept=("yes",)))
    for kind in chooser.sample(absent, min(_ABSENT, len(absent))):
        questions.append(Question(question=f"Did you see {kind}?", kind="unseen"))
    return questions
