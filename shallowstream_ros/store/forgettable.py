"""Which keyframes a request to forget means. One that is probably a slip is refused, with nothing erased."""

import logging
from collections.abc import Collection
from dataclasses import replace

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.requests import Scope
from shallowstream_ros.store import scopes
from shallowstream_ros.store.maps import map_of
from shallowstream_ros.store.schema import IN_LIST
from shallowstream_ros.store.store import Store, as_json
from shallowstream_ros.types import SECOND, WALL_CLOCK_NS

_MOST_NAMED = 8

logger = logging.getLogger(__name__)


def forgettable(
    store: Store,
    scope: Scope,
    everything: bool,
    map_frame: str,
    *,
    cameras: Collection[str] = (),
    newest_ns: int | None = None,
    any_unstored: bool = False,
    resuming: bool = False,
) -> list[int]:
    """Return the ids to erase, or raise `InvalidError`.

    `cameras` may be named although they have no keyframe. `any_unstored` says that the scope covers a frame
    on its way in. While `resuming` an unfinished request, what it names has gone already.
    """
    if scope.unlimited:
        if not everything:
            raise InvalidError("the scope is empty; set `everything` to forget the whole memory")
        return store.ids()
    scopes.check_cameras(scope, [*store.cameras(), *cameras])
    scopes.check_sources(scope, store.sources())
    if scope.radius:
        ids = _near(store, scope, map_frame, newest_ns)
    else:
        ids = scopes.select(store, scope, map_frame, newest_ns)
    if not resuming:
        _check_ids(store, scope, ids)
        if not ids and not any_unstored:
            raise InvalidError(f"nothing was forgotten: {_why_none(store, scope)}")
    if ids and not everything:
        _check_start(store, scope)
        if len(ids) == len(store.ids()):
            raise InvalidError(
                f"the scope covers all {len(ids)} keyframes; set `everything` too, if that is meant"
            )
    return ids


def _near(store: Store, scope: Scope, map_frame: str, newest_ns: int | None) -> list[int]:
    """A point outside the map means something in one run only, so the other limits must leave one."""
    ids = scopes.select(store, replace(scope, near=(0.0, 0.0, 0.0), radius=0.0), map_frame, newest_ns)
    rows = store.database.rows(
        f"SELECT pose_frame, run, count(*) FROM remembered WHERE id {IN_LIST}"
        " GROUP BY 1, 2 ORDER BY max(offset_ns)",
        as_json(ids),
    )
    frames = [row[0] for row in rows if row[0] is not None]
    if not frames:
        return []
    frame = scope.near_frame.lstrip("/") or frames[-1]
    if frame not in frames:
        known = ", ".join(sorted(set(frames)))
        raise InvalidError(f"scope.near is in '{frame}', but the keyframes' poses are in {known}")
    if frame != map_frame.lstrip("/") and frames.count(frame) > 1:
        raise InvalidError(
            f"scope.near is in '{frame}', which starts anew in each of {frames.count(frame)} runs; "
            "limit the scope to one of them, by its time or its source"
        )
    if len(maps := {map_of(store, run) for pose_frame, run, _ in rows if pose_frame == frame}) > 1:
        raise InvalidError(
            f"scope.near is another spot in each of the maps {', '.join(sorted(maps))}; "
            "limit the scope to one of them, by its time or its source"
        )
    if unplaced := sum(count for pose_frame, _, count in rows if pose_frame != frame):
        logger.warning("%d keyframes have no pose in '%s', so no place takes them in", unplaced, frame)
    return scopes.near(store, ids, frame, scope)


def _check_ids(store: Store, scope: Scope, ids: Collection[int]) -> None:
    if missing := sorted(set(scope.ids).difference(ids)):
        named = ", ".join(map(str, missing[:_MOST_NAMED]))
        where = "the rest of the scope" if store.in_order(missing) else "the memory"
        raise InvalidError(f"nothing was forgotten: {where} holds no keyframe with the id {named}")


def _check_start(store: Store, scope: Scope) -> None:
    """Refuse a start that lies before every stamp, and reads like an offset from the first frame."""
    first_ns, _ = _stamps(store)
    other_clock = scope.start_ns < WALL_CLOCK_NS <= first_ns
    if 0 < scope.start_ns < first_ns and (other_clock or scope.start_ns <= store.end()[0]):
        raise InvalidError(
            f"the scope starts at {scope.start_ns / SECOND:g}, which covers all from the first frame on, "
            f"since {_about_stamps(store)}; set `everything` too, if that is meant"
        )


def _why_none(store: Store, scope: Scope) -> str:
    if not store.cameras():
        return "the memory holds no keyframe"
    limits = []
    if scope.start_ns or scope.end_ns:
        limits.append(f"lies between start and end ({_about_stamps(store)})")
    if scope.last_seconds:
        limits.append(f"is of the last {scope.last_seconds:g} s")
    if scope.radius:
        limits.append(f"has a pose within {scope.radius:g} m of x={scope.near[0]:g}, y={scope.near[1]:g}")
    if scope.cameras or scope.sources:
        limits.append(f"is from {', '.join([*scope.cameras, *scope.sources][:_MOST_NAMED])}")
    return f"no keyframe {' and '.join(limits)}"


def _about_stamps(store: Store) -> str:
    first_ns, last_ns = _stamps(store)
    return (
        "start and end are stamps, not offsets, and "
        f"the stamps run from {first_ns / SECOND:.3f} to {last_ns / SECOND:.3f}"
    )


def _stamps(store: Store) -> tuple[int, int]:
    first_ns, last_ns = store.database.rows("SELECT min(stamp_ns), max(last_seen_ns) FROM remembered")[0]
    return first_ns, last_ns
