"""Gets frames ready for the full model: stored keyframes, and each camera's newest view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from shallowstream_ros.errors import FrameError
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.picker import Arrival, View, look, upright
from shallowstream_ros.model.backbone import Backbone, Embedding
from shallowstream_ros.requests import Scope
from shallowstream_ros.settings import names_camera
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.codecs import decode_embedding
from shallowstream_ros.store.images import decode_jpeg, encode_jpeg
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND, Evidence

_CURRENT = 10.0  # seconds behind the newest frame after which a camera no longer shows the present


@dataclass(frozen=True)
class Exhibit:
    """A piece of evidence, with its pixels if it is not in the store."""

    evidence: Evidence
    view: View | None = None


class Frames:
    def __init__(self, backbone: Backbone, store: Store, intake: Intake) -> None:
        self._backbone = backbone
        self._store = store
        self._intake = intake
        self._last_live: dict[str, tuple[Arrival, Embedding]] = {}

    def present(self, cameras: Sequence[str]) -> list[Exhibit]:
        """Return what each of these cameras, or every camera, shows now, indexed yet or not. Newest first."""
        shown = {keyframe.evidence.camera: Exhibit(keyframe.evidence) for keyframe in self._store.newest()}
        for arrival, reference in self._intake.newest():
            if wanted(cameras, arrival.frame.camera) and (
                view := _unindexed(arrival, reference, self._intake)
            ):
                epoch = view.arrival.epoch
                run = epoch.run or (0, self._store.end()[0])
                shown[arrival.frame.camera] = Exhibit(view.describe(*run), view)
        exhibits = [exhibit for camera, exhibit in shown.items() if wanted(cameras, camera)]
        exhibits.sort(key=lambda exhibit: -end_of(exhibit.evidence))
        return [
            replace(exhibit, evidence=replace(exhibit.evidence, recent=True))
            for exhibit in exhibits
            if end_of(exhibits[0].evidence) - end_of(exhibit.evidence) <= _CURRENT
        ]

    def embed(self, exhibit: Exhibit) -> Steps[Embedding | None]:
        """Return a frame's tower output, running the tower only if none is stored. None if it has gone."""
        backbone, key = self._backbone, exhibit.evidence.id
        if view := exhibit.view:
            camera = exhibit.evidence.camera
            if camera not in self._last_live or self._last_live[camera][0] is not view.arrival:
                encoded = yield from backbone.encode([backbone.prepare(view.picture)], [camera])
                self._last_live[camera] = (view.arrival, encoded[0])
            return self._last_live[camera][1]
        for keyframe in self._store.keyframes([key]):
            if stored := self._store.blobs("embeddings", [key]).get(key):
                rows, columns = keyframe.grid
                return Embedding(
                    decode_embedding(stored, rows * columns, backbone.decoder.width), keyframe.grid, key
                )
            if jpeg := self._store.blobs("images", [key]).get(key):
                encoded = yield from backbone.encode([backbone.prepare(decode_jpeg(jpeg))])
                return replace(encoded[0], name=("cold", key))
        return None

    def illustrated(self, exhibits: Sequence[Exhibit]) -> tuple[Evidence, ...]:
        """Return the evidence with its JPEGs."""
        stored = self._store.blobs("images", [exhibit.evidence.id for exhibit in exhibits])
        return tuple(
            replace(e.evidence, image=encode_jpeg(e.view.picture) if e.view else stored.get(e.evidence.id))
            for e in exhibits
        )


def wanted(names: Sequence[str], camera: str) -> bool:
    return not names or any(names_camera(name, camera) for name in names)


def end_of(evidence: Evidence) -> float:
    """Return when a view was last seen, as an offset on the memory's timeline."""
    return evidence.offset + (evidence.last_seen_ns - evidence.stamp_ns) / SECOND


def covers(scope: Scope, arrival: Arrival) -> bool:
    """Tell whether a scope takes in a frame that is not stored yet."""
    frame = arrival.frame
    if scope.ids or not wanted(scope.cameras, frame.camera):
        return False
    if not scope.start_ns <= frame.stamp_ns <= (scope.end_ns or frame.stamp_ns):
        return False
    if scope.last_seconds and arrival.epoch.elapsed_ns - arrival.elapsed_ns > scope.last_seconds * SECOND:
        return False
    if not scope.radius:
        return True
    pose = frame.locate()
    if pose is None or scope.near_frame.lstrip("/") not in ("", pose.frame_id):
        return False
    return math.dist(pose.position, scope.near) <= scope.radius


def _unindexed(arrival: Arrival, reference: View | None, intake: Intake) -> View | None:
    """Return the view to show for a camera's newest frame, or None if its last keyframe shows the same."""
    waiting = reference if reference and not reference.id else None
    if reference and reference.arrival is arrival:
        return waiting
    try:
        view = look(arrival, intake.settings.rotation_of(arrival.frame.camera))
    except FrameError:
        return waiting
    if (
        reference
        and reference.arrival.epoch is arrival.epoch
        and not view.sketch.differs_from(reference.sketch)
    ):
        return waiting
    return upright(view)
