"""A drawn room with a red ball in it, filmed by a robot, as the rows of a bag. OpenCV is the lens."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from inputs.samples import encoded
from inputs.writers import header, image
from scipy.spatial.transform import Rotation

from shallowstream_ros.types import Region

BALL, RADIUS = np.array([3.0, 1.0, 0.6]), 0.25
WALL = 5.0  # its x
OPTICAL = "camera_optical"
COLOUR, DEPTH = "/camera/color/image_raw/compressed", "/camera/aligned_depth_to_color/image_raw"


def motion(x=0.0, y=0.0, z=0.0, roll=0.0, pitch=0.0, yaw=0.0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", [roll, pitch, yaw], degrees=True).as_matrix()
    matrix[:3, 3] = x, y, z
    return matrix


TO_OPTICAL = motion(roll=-90, yaw=-90)


def link(seconds, parent, child, matrix, topic="/tf"):
    rotation = dict(zip("xyzw", Rotation.from_matrix(matrix[:3, :3]).as_quat(), strict=True))
    transform = {"translation": dict(zip("xyz", matrix[:3, 3], strict=True)), "rotation": rotation}
    item = {"header": header(seconds, parent), "child_frame_id": child, "transform": transform}
    return topic, seconds, "tf2_msgs/msg/TFMessage", {"transforms": [item]}


def depth_row(log, values, stamp=None, topic=DEPTH, frame_id=OPTICAL):
    fields = {
        "header": header(log if stamp is None else stamp, frame_id),
        "encoding": "32FC1" if values.dtype.kind == "f" else "16UC1",
        "height": values.shape[0],
        "width": values.shape[1],
        "step": values.strides[0],
        "data": values.tobytes(),
    }
    return topic, log, "sensor_msgs/msg/Image", fields


def cloud_row(seconds, points, topic="/points", frame_id="lidar"):
    """Its points are padded, as drivers' are."""
    values = np.zeros((len(points), 5), np.float32)
    values[:, 1:4] = points
    fields = {
        "header": header(seconds, frame_id),
        "height": 1,
        "width": len(points),
        "fields": [
            {"name": name, "offset": 4 * n, "datatype": 7, "count": 1} for n, name in enumerate("ixyz")
        ],
        "point_step": 20,
        "row_step": values.nbytes,
        "data": values.tobytes(),
    }
    return topic, seconds, "sensor_msgs/msg/PointCloud2", fields


def pose_fields(matrix):
    orientation = Rotation.from_matrix(matrix[:3, :3]).as_quat()
    return {
        "position": dict(zip("xyz", matrix[:3, 3], strict=True)),
        "orientation": dict(zip("xyzw", orientation, strict=True)),
    }


def odometry_row(seconds, matrix=None, topic="/odom"):
    """Without a matrix, it is what RTAB-Map sends while it is lost."""
    pose = {"covariance": 9999 * np.eye(6).ravel()} if matrix is None else {"pose": pose_fields(matrix)}
    fields = {"header": header(seconds, "odom"), "child_frame_id": "base_link", "pose": pose}
    return topic, seconds, "nav_msgs/msg/Odometry", fields


def path_row(seconds, poses, topic="/optimised"):
    """`poses` are pairs of seconds and a matrix."""
    items = [{"header": header(time, "map"), "pose": pose_fields(matrix)} for time, matrix in poses]
    return topic, seconds, "nav_msgs/msg/Path", {"header": header(seconds, "map"), "poses": items}


def cast(pose, directions):
    """Return how many of its lengths each of a sensor's rays goes, where it ends, and whether on the ball."""
    origin, rays = pose[:3, 3], directions @ pose[:3, :3].T
    square, along = (rays**2).sum(-1), rays @ (BALL - origin)
    with np.errstate(invalid="ignore", divide="ignore"):
        ball = (along - np.sqrt(along**2 - square * (((BALL - origin) ** 2).sum() - RADIUS**2))) / square
        hits = np.array([ball, -origin[2] / rays[..., 2], (WALL - origin[0]) / rays[..., 0]])
    hits[~(hits > 0)] = np.inf
    depth = hits.min(0)
    points = origin + rays * np.minimum(depth, 1e3)[..., None]
    return depth, points, (hits.argmin(0) == 0) & np.isfinite(depth)


def scan(pose):
    """Return what a spinning lidar of 16 beams sees, in its own frame."""
    around, up = (
        grid.ravel()
        for grid in np.meshgrid(np.radians(np.arange(0, 360, 0.4)), np.radians(range(-15, 16, 2)))
    )
    directions = np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    ranges = cast(pose, directions)[0]
    return directions * np.where(ranges < 50, ranges, np.nan)[:, None]


def picture_row(seconds, picture, topic=COLOUR, frame_id=OPTICAL):
    row = image(seconds, topic=topic, data=encoded(picture, "PNG", compress_level=1))
    row[3]["header"]["frame_id"] = frame_id
    return row


def millimetres(depth):
    return np.where(depth < 60, depth * 1000, 0).astype(np.uint16)


@dataclass(frozen=True)
class Lens:
    model: str = "plumb_bob"
    d: tuple = (0.0,) * 5
    focal: float = 210.0
    width: int = 320
    height: int = 240

    @property
    def k(self):
        cx, cy = self.width / 2 + 3, self.height / 2 - 3
        return np.array([[self.focal, 0, cx], [0, self.focal + 4, cy], [0, 0, 1]])

    @cached_property
    def rays(self):
        """Each pixel's direction, with z = 1."""
        pixels = np.dstack(np.meshgrid(range(self.width), range(self.height))).reshape(-1, 1, 2).astype(float)
        library = cv2.fisheye if self.model == "equidistant" else cv2
        flat = library.undistortPoints(pixels, self.k, np.array(self.d))
        return np.dstack([flat.reshape(self.height, self.width, 2), np.ones((self.height, self.width))])

    def info(self, seconds, topic="/camera/color/camera_info", frame_id=OPTICAL, **changes):
        fields = {
            "header": header(seconds, frame_id),
            "width": self.width,
            "height": self.height,
            "distortion_model": self.model,
            "d": np.array(self.d),
            "k": self.k.ravel(),
            "p": (self.k @ np.eye(3, 4)).ravel(),
        }
        return topic, seconds, "sensor_msgs/msg/CameraInfo", fields | changes

    def film(self, pose):
        """Return the picture, the depth and each pixel's point in the map, from an optical frame's pose."""
        depth, points, on_ball = cast(pose, self.rays)
        picture = np.repeat(60 + 120 * (np.floor(points * 2 + 0.25).sum(-1, keepdims=True) % 2), 3, -1)
        picture[on_ball] = 255, 0, 0
        return picture.astype(np.uint8), depth.astype(np.float32), points


def drive(lens, roll=0.0, arm=False, count=3, colour=COLOUR, start=100):
    """Return a bag's rows, and each frame's points. tf is sampled around the frames, and not at them."""
    map_odom = motion(0.5, -1.0, yaw=30)

    def base(time):
        return motion(0.3 * time, 0.5, yaw=-25 + 6 * time)

    def wrist(time):
        return motion(0.2, 0.0, 0.9 + 0.1 * time * arm, roll, 10 + 5 * time * arm, 10 * time * arm)

    rows = [link(start - 1, "camera_link", OPTICAL, TO_OPTICAL, "/tf_static")]
    rows += [] if arm else [link(start - 1, "base_link", "camera_link", wrist(0), "/tf_static")]
    truth = []
    for number in range(count):
        for time in (number - 0.2, number + 0.3):
            rows += [
                link(start + time, "map", "odom", map_odom),
                link(start + time, "odom", "base_link", base(time)),
            ]
            rows += [link(start + time, "base_link", "camera_link", wrist(time))] if arm else []
        picture, depth, points = lens.film(map_odom @ base(number) @ wrist(number) @ TO_OPTICAL)
        rows += [
            lens.info(start + number),
            picture_row(start + number, picture, colour),
            depth_row(start + number + 0.06, millimetres(depth), start + number + 0.01),
        ]
        truth.append(points)
    return sorted(rows, key=lambda row: row[1]), truth


def ball_box(points):
    """Return a box around the middle of the ball, as a glance marks one."""
    u, v = ball_pixel(points)
    return Region(u - 10, v - 10, 21, 21)


def ball_pixel(points):
    """Return u and v of the middle of the ball."""
    rows, columns = np.nonzero(np.linalg.norm(points - BALL, axis=-1) < RADIUS + 1e-3)
    return round(columns.mean()), round(rows.mean())
