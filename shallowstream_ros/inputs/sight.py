"""One camera's geometry: the ray of each pixel, and the range along it. Live topics and bags share it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs import ranges
from shallowstream_ros.inputs.axes import Axes
from shallowstream_ros.inputs.calibrations import Calibrations, Described, optics_of
from shallowstream_ros.inputs.depth import decode_depth
from shallowstream_ros.inputs.names import is_rectified
from shallowstream_ros.inputs.pairing import MAX_CLOUD_GAP_NS, MAX_GAP_NS, Pair, Pairing
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.records import Cloud, ImageRecord
from shallowstream_ros.inputs.tree import Lens
from shallowstream_ros.lenses import fitted, same_shape
from shallowstream_ros.rigid import Floats, Motion
from shallowstream_ros.settings import Settings, value_for
from shallowstream_ros.types import SECOND, Optics, Pose

_NEAR = 0.05  # metres. A depth image whose median lies outside these two is in other units.
_FAR = 100.0


@dataclass(frozen=True)
class Snapshot:
    """What is known of one frame when it arrives. The rest is looked up when it is needed."""

    poses: PoseBuffer
    lens: Lens
    stamp_ns: int
    calibration: Described | None
    pairs: dict[str, Pair]
    projected: dict[object, NDArray[np.float32]] = field(default_factory=dict)
    """Its projected depth, by what that was made from. The node looks each keyframe up more than once."""


class Sight:
    """Its look-ups raise `FrameError` to say what is missing or implausible, and are for any thread."""

    def __init__(
        self, topic: str, depth_topics: Sequence[str], calibrations: Calibrations, settings: Settings
    ) -> None:
        self.topic = topic
        self.calibrations = calibrations
        self.pairings = {name: Pairing() for name in depth_topics}
        self.axes = {name: Axes(value_for(settings.camera_axes, name)) for name in (topic, *depth_topics)}
        self.range_source = ""
        """How the last depth was had."""
        self._units = settings.depth_unit

    def snapshot(
        self, poses: PoseBuffer, frame_id: str, stamp_ns: int, sent_ns: int, received_ns: int
    ) -> Snapshot:
        """Take note of a frame. `stamp_ns` is its repaired stamp, and `sent_ns` the one that it came with."""
        frame_id = frame_id.lstrip("/")
        calibration = (self.calibrations.own if frame_id else self.calibrations.beside)(self.topic, frame_id)
        lens = Lens(calibration.info.frame_id if calibration else frame_id, self.topic)
        self.calibrations.camera_frames[self.topic] = lens.frame_id
        poses.follow(lens)
        pairs = {name: pairing.add_frame(sent_ns, received_ns) for name, pairing in self.pairings.items()}
        return Snapshot(poses, lens, stamp_ns, calibration, pairs)

    def calibration(self, snapshot: Snapshot) -> Described:
        frame_id = snapshot.lens.frame_id
        if found := snapshot.calibration or self.calibrations.find(self.topic, frame_id, self.pairings):
            return found
        raise FrameError(self.calibrations.why_none(self.topic, frame_id))

    def optics(self, snapshot: Snapshot) -> Optics:
        info = self.calibration(snapshot).info
        mount = self.axes[self.topic].mount(snapshot.poses, snapshot.lens, snapshot.stamp_ns)
        return optics_of(info, is_rectified(self.topic), mount)

    def unmounted_optics(self, snapshot: Snapshot) -> Optics:
        """Return what the calibration says by itself."""
        return optics_of(self.calibration(snapshot).info, is_rectified(self.topic), Pose("", (0.0, 0.0, 0.0)))

    def rotation(self, snapshot: Snapshot) -> int:
        axes = self.axes[self.topic]
        try:
            mount = axes.mount(snapshot.poses, snapshot.lens, snapshot.stamp_ns)
        except FrameError:
            return 0
        return axes.rotation(mount, snapshot.poses.lookup(snapshot.stamp_ns, snapshot.lens))

    def depth(self, snapshot: Snapshot) -> NDArray[np.float32]:
        """Return an aligned image as it is, or else what all the sources see of the picture."""
        optics = self.optics(snapshot)
        optics = fitted(optics, optics.width, optics.height)
        inputs = optics, *(pair.depth and pair.depth.received_ns for pair in snapshot.pairs.values())
        if inputs in snapshot.projected:
            return snapshot.projected[inputs]
        points, faults = {}, []
        for topic, pair in snapshot.pairs.items():
            try:
                if pair.depth is None:
                    raise FrameError(self._why_unpaired(topic))
                record, stamp_ns = pair.depth.record, snapshot.stamp_ns - pair.lead_ns(pair.depth)
                if isinstance(record, Cloud):
                    points[topic] = self._from_cloud(snapshot, optics, topic, record, stamp_ns)
                    continue
                metres = self._metres(topic, record)
                its = self._depth_optics(snapshot, optics, topic, record, metres.shape, stamp_ns)
                if ranges.is_aligned(its, optics):
                    self.range_source = f"{topic}, which is aligned"
                    return metres
                to_camera = self._to_camera(snapshot, optics, Motion.of(its.mount), stamp_ns)
                points[topic] = to_camera.apply(ranges.image_points(its, metres))
            except FrameError as error:
                faults.append(error)
        if not points:
            raise faults[0]
        depth = ranges.rendered(optics, np.concatenate(list(points.values())))
        if np.isnan(depth).all():
            raise FrameError(f"no point of {', '.join(points)} lies in the camera's view")
        self.range_source = f"{', '.join(points)}, projected into the picture"
        snapshot.projected[inputs] = depth
        return depth

    def _why_unpaired(self, topic: str) -> str:
        if (newest := self.pairings[topic].newest) is None:
            return f"nothing has come on {topic}"
        kind, gap_ns = ("cloud", MAX_CLOUD_GAP_NS) if isinstance(newest, Cloud) else ("image", MAX_GAP_NS)
        return f"{topic} had no {kind} within {gap_ns / SECOND:g} s of the frame's stamp"

    def _metres(self, topic: str, record: ImageRecord) -> NDArray[np.float32]:
        unit = value_for(self._units, topic)
        metres = ranges.in_metres(decode_depth(record), float(unit) if unit else None)
        sample = metres[::4, ::4]
        if len(known := sample[~np.isnan(sample)]) and not _NEAR <= (median := np.median(known)) <= _FAR:
            size = f"over {_FAR:g} m" if median > _FAR else f"under {_NEAR:g} m"
            raise FrameError(f"most of {topic} is {size}, so its units are not REP 118's; set depth_unit")
        return metres

    def _depth_optics(
        self,
        snapshot: Snapshot,
        camera: Optics,
        topic: str,
        record: ImageRecord,
        shape: tuple[int, ...],
        stamp_ns: int,
    ) -> Optics:
        """Depth that is where the camera is, and has no calibration of its own, shares the camera's."""
        (height, width), frame_id = shape, record.frame_id.lstrip("/") or snapshot.lens.frame_id
        own, its = self.calibration(snapshot), self.calibrations.beside(topic, frame_id)
        mount = self.axes[self.topic].mount(snapshot.poses, snapshot.lens, snapshot.stamp_ns)
        if frame_id != snapshot.lens.frame_id:
            elsewhere = self.axes[topic].mount(snapshot.poses, snapshot.lens, stamp_ns, frame_id)
            if max(Motion.of(elsewhere).apart(Motion.of(mount))) > 0.002 and its in (None, own):
                raise FrameError(f"{topic} is in {frame_id}, and has no calibration of its own")
            mount = elsewhere
        if its is None or its.topic == own.topic:
            if not same_shape((camera.width, camera.height), (width, height)):
                raise FrameError(
                    f"{topic} is {width}x{height}, the pictures are {camera.width}x{camera.height}, "
                    "and it has no calibration of its own"
                )
            its, rectified = own, is_rectified(topic) or is_rectified(self.topic)
        else:
            rectified = is_rectified(topic)
        try:
            return fitted(optics_of(its.info, rectified, mount), width, height)
        except FrameError as error:
            raise FrameError(f"{topic}: {error}") from None

    def _from_cloud(
        self, snapshot: Snapshot, camera: Optics, topic: str, cloud: Cloud, stamp_ns: int
    ) -> Floats:
        named = [entry for entry in self._units if "=" in entry]
        points = ranges.cloud_points(cloud) * float(value_for(named, topic) or 1)
        frame_id = cloud.frame_id.lstrip("/")
        if frame_id in (snapshot.lens.frame_id, ""):
            points, mount = ranges.looking_along_z(points), camera.mount
        elif found := snapshot.poses.mount(stamp_ns, snapshot.lens, frame_id):
            mount = found
        else:
            raise FrameError(f"{topic}: {snapshot.poses.why_no_mount(snapshot.lens, frame_id)}")
        return self._to_camera(snapshot, camera, Motion.of(mount), stamp_ns).apply(points)

    def _to_camera(self, snapshot: Snapshot, camera: Optics, mount: Motion, stamp_ns: int) -> Motion:
        """Allow for the robot's motion between the sensor's stamp and the picture's."""
        return (
            Motion.of(camera.mount).inverse()
            @ snapshot.poses.travel(stamp_ns, snapshot.stamp_ns, snapshot.lens)
            @ mount
        )
