"""Bags of the drawn room into a memory, and its ball out again as a sighting. No model does the pointing."""

import itertools
from dataclasses import replace

import numpy as np
from inputs.scene import (
    BALL,
    OPTICAL,
    RADIUS,
    TO_OPTICAL,
    Lens,
    depth_row,
    link,
    millimetres,
    motion,
    picture_row,
)
from inputs.writers import write_mcap

from shallowstream_ros.inputs.source import open_recording
from shallowstream_ros.steps import finish
from shallowstream_ros.types import Region, Sighting

LENS = Lens(focal=130.0, width=200, height=150)
HEAD = motion(0.2, 0.0, 0.9, pitch=10)
"""A camera's body on its robot."""
MOUNT = link(1, "base_link", OPTICAL, HEAD @ TO_OPTICAL, "/tf_static")

_numbers = itertools.count()


def shoot(seconds, optical, lens=LENS, frame_id=OPTICAL, depth=True):
    """Return the rows of one frame, from its optical frame's true pose."""
    picture, metres, _ = lens.film(optical)
    rows = [lens.info(seconds, frame_id=frame_id), picture_row(seconds, picture, frame_id=frame_id)]
    return [*rows, depth_row(seconds, millimetres(metres), frame_id=frame_id)] if depth else rows


def approach(mount, optical_on_base, count=4, frame_id=OPTICAL, scale=1, yaw=0):
    """The robot drives toward the ball, with its camera ahead or to one side."""
    rows = [mount]
    for n in range(count):
        base = motion(0.3 * n, 0.6, yaw=yaw)
        info, picture, _ = shoot(100 + n, base @ optical_on_base, frame_id=frame_id)
        depth = millimetres(LENS.film(base @ optical_on_base)[1] * scale)
        rows += [
            link(100 + n, "map", "base_link", base),
            info,
            picture,
            depth_row(100 + n, depth, frame_id=frame_id),
        ]
    return rows, motion(0, 0.6, yaw=yaw) @ optical_on_base


def index(memory, folder, rows, name="", **settings):
    """Index rows as a bag, with these settings for that time. A `name` stands for its fingerprint."""
    before = memory.shared.settings
    memory.shared.settings = before.replace(**settings)
    bag = write_mcap(folder / f"{next(_numbers)}.mcap", sorted(rows, key=lambda row: row[1]))
    source = open_recording(bag, memory.shared.settings)
    try:
        memory.index(source.frames(), name or source.fingerprint)
    finally:
        memory.shared.settings = before
    return memory.info()


def red_box(store, keyframe):
    """Return a box on the middle of the ball, in the camera's own pixels, if the keyframe shows it."""
    picture = np.rot90(store.picture(keyframe.id), keyframe.rotation // 90).astype(int)
    rows, columns = np.nonzero(picture[..., 0] - picture[..., 1] > 150)
    return Region(round(columns.mean()) - 6, round(rows.mean()) - 6, 13, 13) if len(rows) else None


def sightings(memory):
    """Return a sighting of the ball for each keyframe that shows it, oldest first."""
    found = []
    with memory.engine.parts.toolkit() as tools:
        for keyframe in tools.store.keyframes(tools.store.ids()):
            if box := red_box(tools.store, keyframe):
                seen = Sighting(replace(keyframe.evidence(), region=box), 0, 0, 1.0)
                found.append(finish(tools.positions.locate(seen, None, [])))
    return found


def error(position, camera):
    """Return how far a position is from the side of the ball that faces a camera's true position."""
    towards = (camera - BALL) / np.linalg.norm(camera - BALL)
    return float(np.linalg.norm(position - (BALL + RADIUS * towards)))
