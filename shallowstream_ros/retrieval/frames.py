"""The frames that a request may look at: stored keyframes, and each camera's newest view."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace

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
from shallowstream_ros.types import Evidence, Picture, Pose, Sighting

CURRENT = 10.0
"""Seconds for which a camera's last frame counts as showing the present."""


@dataclass(frozen=True)
class Unstored(Evidence):
    """A camera's newest frame, which is not a keyframe and so carries its own pixels."""

    view: Candidate = field(kw_only=True, compare=False, repr=False)


class FramesInUse:
    """The frames that one request rests on. If any of them is forgotten, the request must be cancelled."""

    def __init__(self) -> None:
        self._ids: set[int] = set()
        self._views: set[Candidate] = set()

    def add(self, frames: Iterable[Evidence]) -> None:
        for frame in frames:
            if isinstance(frame, Unstored):
                self._views.add(frame.view)
            else:
                self._ids.add(frame.id)

    def includes(self, ids: Collection[int], covers: Callable[[Candidate], bool]) -> bool:
        """Tell whether it has one of these keyframes, or an unstored frame that `covers` takes in."""
        return not self._ids.isdisjoint(ids) or any(view.forgotten or covers(view) for view in self._views)


class Frames:
    """Gives the pixels behind a piece of `Evidence`. It keeps nothing from one request to the next."""

    def __init__(self, store: Store, intake: Intake, timeline: Timeline, faults: Faults) -> None:
        self._store = store
        self._intake = intake
        self._timeline = timeline
        self._faults = faults

    def newest(self, cameras: Sequence[str], sources: Sequence[str] = ()) -> list[Evidence]:
        """Return the last frame of each of these cameras, or of all, however old it is. Newest first."""
        stored = self._store.newest()  # in a fleet, several have one camera's name
        stored_offsets = {keyframe.camera: keyframe.offset_ns for keyframe in stored}
        unstored: dict[str, Evidence] = {}
        for newest, picked in self._intake.newest():
            camera = newest.frame.camera
            if wanted(cameras, camera) and (view := _unindexed(newest, picked)):
                keyframe = self._timeline.preview(view, pose_of(view, self._faults))
                # The last frame of an earlier recording, read later, is not the present.
                if keyframe.offset_ns >= stored_offsets.get(camera, keyframe.offset_ns):
                    unstored[camera] = Unstored(**vars(keyframe.evidence(recent=True)), view=view)
        frames = [keyframe.evidence(recent=True) for keyframe in stored if keyframe.camera not in unstored]
        frames += unstored.values()
        frames = [f for f in frames if wanted(cameras, f.camera) and from_source(sources, f.source)]
        return sorted(frames, key=end_of, reverse=True)

    def present(self, cameras: Sequence[str], sources: Sequence[str] = ()) -> list[Evidence]:
        """Like `newest`, but without the cameras that stopped well before the others."""
        frames = self.newest(cameras, sources)
        return [frame for frame in frames if end_of(frames[0]) - end_of(frame) <= CURRENT]

    def robot_pose(self) -> Pose | None:
        """Return the pose of the newest frame."""
        for newest, _ in sorted(self._intake.newest(), key=lambda pair: -pair[0].frame.stamp_ns):
            if pose := pose_of(newest, self._faults):
                return pose
        stored = max(self._store.newest(), key=lambda keyframe: keyframe.end_ns, default=None)
        return stored.pose if stored else None

    def picture(self, frame: Evidence) -> Picture | None:
        """Return None if it has gone, or is damaged."""
        return frame.view.picture if isinstance(frame, Unstored) else self._store.picture(frame.id)

    def with_images(self, frames: Sequence[Evidence]) -> tuple[Evidence, ...]:
        stored = self._store.blobs("images", [frame.id for frame in frames])
        shown = []
        for frame in frames:
            image = encode_jpeg(frame.view.picture) if isinstance(frame, Unstored) else stored.get(frame.id)
            shown.append(replace(frame, image=image))
        return tuple(shown)

    def for_reply(self, frames: Sequence[Evidence], include_images: bool) -> tuple[Evidence, ...]:
        """Return plain data, which holds on to no camera's pixels."""
        names = [member.name for member in fields(Evidence)]
        frames = self.with_images(frames) if include_images else frames
        return tuple(Evidence(**{name: getattr(frame, name) for name in names}) for frame in frames)

    def sightings_for_reply(
        self, sightings: Sequence[Sighting], include_images: bool
    ) -> tuple[Sighting, ...]:
        frames = self.for_reply([sighting.evidence for sighting in sightings], include_images)
        return tuple(replace(seen, evidence=frame) for seen, frame in zip(sightings, frames, strict=True))


def _unindexed(newest: Candidate, picked: Candidate | None) -> Candidate | None:
    """Return what to show for a camera's newest frame, or None if its last stored keyframe shows the same."""
    waiting = picked if picked and not picked.id else None
    if picked is newest:
        return waiting
    try:
        # Decode a copy, since the picking thread may be working on the original.
        view = Candidate(newest.frame, newest.moment, newest.rotation).decode()
    except FrameError:
        return waiting
    same_stretch = picked is not None and picked.moment.stretch is view.moment.stretch
    if picked and same_stretch and not view.sketch.differs_from(picked.sketch):
        return waiting
    return view.turn_upright()
