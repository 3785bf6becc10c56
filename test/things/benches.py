"""A drawn table with coloured blocks on it, filmed with depth by a robot that drives along it."""

import numpy as np
from footage import at
from inputs.scene import TO_OPTICAL, Lens, motion
from scipy.spatial.transform import Rotation

from shallowstream_ros import Optics, Pose

LENS = Lens(focal=260.0)
TOP = 0.7
MOUNT = motion(z=1.3, pitch=30) @ TO_OPTICAL
RED, BLUE, GREEN = (220, 20, 20), (20, 20, 220), (20, 200, 20)


def block(y, colour=RED, x=1.2, side=0.1, height=0.1):
    return (
        np.array([x - side / 2, y - side / 2, TOP]),
        np.array([x + side / 2, y + side / 2, TOP + height]),
        colour,
    )


def pose_of(matrix, frame_id):
    return Pose(frame_id, tuple(matrix[:3, 3]), tuple(Rotation.from_matrix(matrix[:3, :3]).as_quat()))


def film(base, blocks):
    """Return the picture and the depth from a robot's pose."""
    optical = base @ MOUNT
    rays, origin = LENS.rays @ optical[:3, :3].T, optical[:3, 3]
    room = [
        (np.array([-9, -9, -1]), np.array([9, 9, 0]), (120, 120, 120)),
        (np.array([2.5, -9, 0]), np.array([3, 9, 3]), (200, 200, 190)),
        (np.array([0.8, -1.5, TOP - 0.04]), np.array([1.7, 1.5, TOP]), (170, 130, 90)),
    ]
    depth, picture = np.full(rays.shape[:2], 20.0), np.zeros(rays.shape, np.uint8)
    for low, high, colour in [*room, *blocks]:
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = np.sort([(low - origin) / rays, (high - origin) / rays], 0)
        enters, leaves = ends[0].max(-1), ends[1].min(-1)
        hit = (enters > 0) & (enters <= leaves) & (enters < depth)
        if np.ndim(colour) > 1:  # a photograph, seen from the front
            shares = ((high - origin - rays[hit] * enters[hit, None]) / (high - low)).clip(0, 0.999)
            colour = colour[
                (shares[:, 2] * len(colour)).astype(int), (shares[:, 1] * colour.shape[1]).astype(int)
            ]
        depth[hit], picture[hit] = enters[hit], colour
    return picture, depth.astype(np.float32)


def drive(start, blocks, ys=(-0.3, -0.15, 0.0, 0.15, 0.3), error=0.0, **fields):
    """Yield a frame each second. `error` is the localiser's, in metres along the table."""
    (fx, _, cx), (_, fy, cy), _ = LENS.k
    optics = Optics(LENS.width, LENS.height, fx, fy, cx, cy, pose_of(MOUNT, "base"))
    for number, y in enumerate(ys):
        picture, depth = film(motion(y=y), blocks)
        given = {"pose": pose_of(motion(y=y + error), "map"), "optics": optics, "depth": depth}
        yield at(start + number, picture, **given | fields)
