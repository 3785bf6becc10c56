"""Makes a large memory quickly: noisy copies of a few real keyframes, along a route that repeats."""

import math
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch

from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.store.backlog import note_annotated
from shallowstream_ros.store.codecs import encode_keys, stored_keys
from shallowstream_ros.store.images import COLD, encode_jpeg
from shallowstream_ros.store.schema import keys_table
from shallowstream_ros.types import SECOND, Frame, Optics, Pose

ROUND = 600
"""Keyframes, after which the robot is back where it began."""

_CAMERA = "/camera"
_EVENT = 4  # keyframes
_NOISE = 0.3  # of a key's length, so that no two keyframes are the same
_OPTICS = Optics(640, 480, 500.0, 500.0, 320.0, 240.0, Pose("", (0.0, 0.0, 1.0), (0.5, -0.5, 0.5, -0.5)))
_DEPTH = np.full((120, 160), 3.0, np.float32)


def film(first: int, count: int, with_depth: bool = False) -> Iterator[Frame]:
    """Yield a photograph for each second."""
    pictures = [np.asarray(cv2.resize(shot, (640, 480)), np.uint8) for shot in photographs().values()]
    for second in range(first, first + count):
        frame = Frame(_CAMERA, (second + 1) * SECOND, pictures[second % len(pictures)], pose=_pose(second))
        yield replace(frame, optics=_OPTICS, depth=_DEPTH) if with_depth else frame


def fill(memory: VisualMemory, size: int, with_depth: bool = False) -> None:
    """Give an empty memory a keyframe a second. The copies are cold, as nearly all in a full memory are."""
    memory.index(film(0, len(photographs()), with_depth))
    store, encoder = memory.engine.parts.store, memory.engine.parts.models.encoders[0]
    random = torch.Generator().manual_seed(0)
    table = keys_table(encoder.name)
    ids = store.ids()
    originals = store.keyframes(ids)
    keys = stored_keys(store, table, ids, encoder.width).unpack()
    kept = {name: store.blobs(name, ids) for name in ("geometries", "depths") if with_depth}
    kept["images"] = {key: encode_jpeg(shot, COLD) for key in ids if (shot := store.picture(key)) is not None}
    event = 0
    for second in range(len(originals), size):
        which = second // _EVENT % len(originals)
        noise = torch.randn(keys[which].shape, generator=random) * keys[which].std() * _NOISE
        copy = replace(
            originals[which],
            stamp_ns=(second + 1) * SECOND,
            last_seen_ns=(second + 1) * SECOND,
            offset_ns=second * SECOND,
            pose=_pose(second),
            event=event if second % _EVENT else 0,
            novelty=0.2 + 0.5 * float(torch.rand((), generator=random)),
        )
        blobs = {name: own[ids[which]] for name, own in kept.items()}
        new = store.add(copy, {table: encode_keys(keys[which] + noise), **blobs})
        note_annotated(store, new)  # searching the copies for things would take hours
        event = copy.event or new
    memory.index([])  # which waits until the index has caught up


def _pose(second: int) -> Pose:
    angle = math.tau * second / ROUND
    return Pose("map", (50 * math.cos(angle), 50 * math.sin(angle), 0.0))
