"""An optimiser's path, from its bytes."""

import numpy as np
import pytest
from inputs.scene import motion, path_row
from inputs.writers import serialised

from shallowstream_ros.inputs.bags.parsing import parse
from shallowstream_ros.inputs.bags.storage import Channel
from shallowstream_ros.inputs.records import PATH_TYPE
from shallowstream_ros.types import SECOND


def read(data, encoding="cdr"):
    return parse((Channel("/path", PATH_TYPE, encoding), 0, data)).record.read()


def fields(frame_id):
    """Each pose's own frame_id has another length, which moves the padding after it."""
    path = path_row(200, [(100.5 + n, motion(n, 2.0, yaw=90)) for n in range(9)])[3]
    path["header"]["frame_id"] = frame_id
    for n, pose in enumerate(path["poses"]):
        pose["header"]["frame_id"] = "m" * n
    path["poses"][-1]["pose"]["position"]["z"] = np.nan
    return path


@pytest.mark.parametrize("frame_id", ["", "map", "/map", "/rover/map"])
@pytest.mark.parametrize("encoding", ["cdr", "ros1"])
def test_the_finite_poses_are_read_with_their_stamps(encoding, frame_id):
    path = read(serialised(PATH_TYPE, fields(frame_id), encoding == "ros1"), encoding)
    assert path.frame_id == frame_id.lstrip("/")
    assert path.stamps_ns.tolist() == [(201 + 2 * n) * SECOND // 2 for n in range(8)]
    assert np.allclose(path.poses.rows(), [[n, 2, 0, 0, 0, 0.5**0.5, 0.5**0.5] for n in range(8)])


def test_one_that_is_cut_short_is_not_used():
    data = serialised(PATH_TYPE, fields("map"))
    assert not any(read(data[:length]) for length in range(len(data)))
