"""A sign whose text has changed is an altered thing."""

from shallowstream_ros.steps import Steps
from shallowstream_ros.store import observations, readings
from shallowstream_ros.store.readings import Line, Reading
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import load_tracks, thing_of_stay
from shallowstream_ros.store.tracks import SIGN, Absence, Observation
from shallowstream_ros.things.cropping import Cropper

_AROUND = 0.5


def note_rewritten(store: Store, cropper: Cropper, old: Line, new: Line) -> Steps[int]:
    """End the stay of the thing that bears the old line, and return that thing. 0 if that is no news.

    A line that is on no thing becomes one.
    """
    stay = max(one.stay for one in old.readings)
    tracks = load_tracks(store, [thing_of_stay(store, stay)])
    if tracks and (tracks[0].after(stay) or tracks[0].last.stay != stay or tracks[0].is_person):
        return 0
    before = yield from _as_observation(store, cropper, old.best)
    after = yield from _as_observation(store, cropper, new.best)
    if not (before and after):
        return 0
    if tracks:
        thing = tracks[0].id
    else:
        (thing,) = (stay,) = observations.add_observations(store, [before])
        readings.attach(store, old.id, stay)
    (new_stay,) = observations.add_observations(store, [after])
    observations.continue_thing(store, thing, stay, new_stay, new.readings[0].keyframe.offset_ns)
    readings.attach(store, new.id, new_stay)
    observations.add_absences(
        store,
        [Absence(stay, one.keyframe, after.box if one is new.best else one.box) for one in new.agreeing],
    )
    return thing


def _as_observation(store: Store, cropper: Cropper, one: Reading) -> Steps[Observation | None]:
    if (picture := store.picture(one.keyframe.id)) is None:
        return None
    box = one.box.grown(_AROUND).clipped()
    crop, _ = yield from cropper.crop(box, 0.0, picture)
    return Observation(one.keyframe, box, SIGN, one.score, position=one.position, size=one.size, crop=crop)
