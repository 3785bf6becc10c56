"""The frames that a question may look at: stored keyframes, and each camera's newest view."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from shallowstream_ros.errors import FrameError
from shallowstream_ros.faults import Faults
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.locating import pose_of
from shallowstream_ros.ingest.timeline import Timeline
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.store.keyframe import end_of
from shallowstream_ros.store.scopes import from_source, wanted
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence, Picture, Pose

_CURRENT = 10.0  # seconds behind the newest frame after which a camera no longer shows the present


class Frames:
    """`Evidence` refers to a frame. With id 0 it is one that the last call of `present` gave."""

    def __init__(self, store: Store, intake: Intake, timeline: Timeline, faults: Faults) -> None:
        self._store = store
        self._intake = intake
        self._timeline = timeline
        self._faults = faults
        self._unstored: dict[str, Candidate] = {}
        self._used: set[int] = set()

    def present(self, cameras: Sequence[str], sources: Sequence[str] = ()) -> list[Evidence]:
        """Return what each of these cameras, or every camera, shows now, indexed yet or not. Newest first."""
        stored = self._store.newest()  # in a fleet, several have one camera's name
        shown = {keyframe.camera: keyframe for keyframe in stored}
        self._unstored = {}
        for newest, picked in self._intake.newest():
            camera = newest.frame.camera
            if wanted(cameras, camera) and (view := _unindexed(newest, picked)):
                keyframe = self._timeline.preview(view, pose_of(view, self._faults))
                # The last frame of an earlier recording, read later, is not the present.
                if camera not in shown or keyframe.offset_ns >= shown[camera].offset_ns:
                    shown[camera], self._unstored[camera] = keyframe, view
        views = [k for k in stored if k.camera not in self._unstored] + [shown[c] for c in self._unstored]
        frames = [
            k.evidence(recent=True)
            for k in views
            if wanted(cameras, k.camera) and from_source(sources, k.source)
        ]
        frames.sort(key=lambda frame: -end_of(frame))
        return [frame for frame in frames if end_of(frames[0]) - end_of(frame) <= _CURRENT]

    def robot_pose(self) -> Pose | None:
        """Return the pose of the newest frame. Unlike `present`, this leaves the question in hand alone."""
        for newest, _ in sorted(self._intake.newest(), key=lambda pair: -pair[0].frame.stamp_ns):
            if pose := pose_of(newest, self._faults):
                return pose
        stored = max(self._store.newest(), key=lambda keyframe: keyframe.end_ns, default=None)
        return stored.pose if stored else None

    def picture(self, frame: Evidence) -> Picture | None:
        """Return None if it has gone, or is damaged."""
        return self._store.picture(frame.id) if frame.id else self._unstored[frame.camera].picture

    def with_images(self, frames: Sequence[Evidence]) -> tuple[Evidence, ...]:
        stored = self._store.blobs("images", [frame.id for frame in frames])
        return tuple(
            replace(f, image=stored.get(f.id) if f.id else encode_jpeg(self._unstored[f.camera].picture))
            for f in frames
        )

    def use(self, frames: Sequence[Evidence]) -> None:
        """Note the frames that the question in hand rests on."""
        self._used.update(frame.id for frame in frames)

    def release(self) -> None:
        """End the question in hand."""
        self._unstored, self._used = {}, set()

    def in_use(self, ids: Collection[int], covers: Callable[[Candidate], bool]) -> bool:
        """Tell whether the question in hand has used one of these keyframes, or a frame that is covered."""
        unstored = self._unstored.values()
        return any(key in ids for key in self._used) or any(c.forgotten or covers(c) for c in unstored)


def _unindexed(newest: Candidate, picked: Candidate | None) -> Candidate | None:
    """Return what to show for a camera's newest frame, or None if its last stored keyframe shows the same."""
    waiting = picked if picked and not picked.id else None
    if picked is newest:
        return waiting
    try:
        view = Candidate(newest.frame, newest.moment, newest.rotation).decode()  # the picker owns the other
    except FrameError:
        return waiting
    if (
        picked
        and picked.moment.stretch is view.moment.stretch
        and not view.sketch.differs_from(picked.sketch)
    ):
        return waiting
    return view.turn_upright()
