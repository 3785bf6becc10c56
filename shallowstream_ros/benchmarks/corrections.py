"""How long a correction of every keyframe's pose holds up the thread that serves frames and questions."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore

from shallowstream_ros.corrections import Anchor, Trail
from shallowstream_ros.ingest.correcting import Corrector
from shallowstream_ros.inputs.bags.parsing import parse
from shallowstream_ros.inputs.bags.storage import Channel
from shallowstream_ros.inputs.records import MAX_STAMP_NS, PATH_TYPE, UnreadPath
from shallowstream_ros.rigid import Motion
from shallowstream_ros.settings import DEFAULT_MAP
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import temporary_folder
from shallowstream_ros.types import SECOND

_RADIUS = 50.0  # metres, of the circle that the robot drives at a metre a second


@dataclass(frozen=True)
class Held:
    seconds: float
    moved: int
    """The keyframes whose poses changed."""


@dataclass(frozen=True)
class Corrections:
    keyframes: int
    jump: Held
    """Of map to odom, after a drive with no other fix."""
    path: Held
    """With a pose for each keyframe, from its serialised bytes on."""


def bench_corrections(count: int) -> Corrections:
    """The keyframes have no pictures or keys, which a correction does not touch."""
    angles = np.arange(count) / _RADIUS
    rows = np.zeros((count, 7))
    rows[:, 0], rows[:, 1] = _RADIUS * np.sin(angles), _RADIUS * (1 - np.cos(angles))
    rows[:, 5], rows[:, 6] = np.sin(angles / 2), np.cos(angles / 2)
    odometry, stamps_ns = Motion.from_rows(rows), [(n + 1) * SECOND for n in range(count)]
    trail = Trail("odom", SECOND, odometry[0])
    trail.localise(SECOND, "map", Motion.none(), MAX_STAMP_NS)
    with temporary_folder() as folder, Store(folder, read_only=False) as store:
        corrector = Corrector(store)
        for n, stamp_ns in enumerate(stamps_ns):
            trail.extend(stamp_ns, odometry[n])
            keyframe = Keyframe(
                1, "/camera", "lens", 640, 480, 0, stamp_ns, stamp_ns, stamp_ns, odometry[n].pose("map")
            )
            keyframe = replace(keyframe, id=store.add(keyframe, {}))
            corrector.follow(keyframe, Anchor(trail, stamp_ns, tuple(rows[n])))
        corrector.update(DEFAULT_MAP, patient=False)

        trail.localise(stamps_ns[-1], "map", Motion.from_rows([8, 0, 0, 0, 0, 0, 1]), MAX_STAMP_NS)
        jump = _timed(store, corrector)
        optimised = Motion.from_rows([0, 3, 0, 0, 0, math.sin(0.05), math.cos(0.05)]) @ odometry
        path = parse((Channel("/path", PATH_TYPE, "cdr"), 0, _serialised(stamps_ns, optimised))).record
        assert isinstance(path, UnreadPath)
        trail.offer(path.read)
        return Corrections(count, jump, _timed(store, corrector))


def _timed(store: Store, corrector: Corrector) -> Held:
    before = [keyframe.pose for keyframe in store.keyframes(store.ids())]
    start = time.perf_counter()
    corrector.update(DEFAULT_MAP, patient=False)
    seconds = time.perf_counter() - start
    after = store.keyframes(store.ids())
    return Held(seconds, sum(keyframe.pose != pose for keyframe, pose in zip(after, before, strict=True)))


def _serialised(stamps_ns: list[int], poses: Motion) -> bytes:
    typestore = get_typestore(Stores.ROS2_HUMBLE)

    def make(name: str, *values: Any) -> object:
        return typestore.types[name.replace("/", "/msg/")](*values)

    def header(stamp_ns: int) -> object:
        return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp_ns, SECOND)), "map")

    items = []
    for stamp_ns, row in zip(stamps_ns, poses.rows().tolist(), strict=True):
        parts = make("geometry_msgs/Point", *row[:3]), make("geometry_msgs/Quaternion", *row[3:])
        items.append(make("geometry_msgs/PoseStamped", header(stamp_ns), make("geometry_msgs/Pose", *parts)))
    return bytes(typestore.serialize_cdr(make("nav_msgs/Path", header(stamps_ns[-1]), items), PATH_TYPE))
