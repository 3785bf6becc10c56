"""Memories with a few things in them. They are written as rows, since a random glance cannot name any."""

from browser import MARKUP
from footage import at, open_memory

from shallowstream_ros import Alert, Place, Pose
from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.names import rounded
from shallowstream_ros.store.alerts import log_alert
from shallowstream_ros.store.gaps import Span, add_gap
from shallowstream_ros.store.observations import add_absences, add_observations, add_revisit
from shallowstream_ros.store.readings import Reading, add_readings
from shallowstream_ros.store.tracks import Absence, Crop, Observation
from shallowstream_ros.types import SECOND

BOX = Box(0.25, 0.25, 0.5, 0.75)
MUG, KETTLE, LADDER, BOOK = 1, 2, 3, 4
"""Their ids. The kettle has gone, and the book has no position."""


def stock(model, glance, folder, source=""):
    """Keyframe n, from 1 to 5, is taken at x = 10 n. The place "=desk" holds the mug and the kettle."""
    with open_memory(
        model, folder, glance_model=str(glance), detector_model="none", prefill="lazy", source=source
    ) as memory:
        memory.index(at(n, n, pose=Pose("map", (10.0 * n, 0.0, 0.0))) for n in range(1, 6))
        memory.place(Place("=desk", Pose("map", (10.0, 0.0, 0.0)), 3.0))
        store = memory.engine.parts.store
        keyframes = store.keyframes([1, 2, 3, 4, 5])
        for number, name, position in [
            (1, "a mug", (11.0, -0.5, 0.75)),
            (1, "a kettle", (11.0, 0.5, 0.75)),
            (2, "a ladder", (22.0, 0.0, 1.0)),
            (3, "a book", None),
        ]:
            _observe(memory, keyframes[number - 1], name, position)
        add_absences(store, [Absence(KETTLE, keyframe, BOX) for keyframe in keyframes[3:]])


def stock_rounds(model, glance, folder):
    """Two rounds along the x axis, an hour apart, with a keyframe every 2 m. The second ends before the yard.

    The kettle has gone by then, and raised an alert. The mug has `MARKUP` written on it.
    """
    with open_memory(
        model, folder, glance_model=str(glance), detector_model="none", prefill="lazy"
    ) as memory:
        for start, count in ((0, 8), (3600, 5)):
            memory.index(at(start + 3 * n, n, pose=Pose("map", (2.0 * n, 0.0, 0.0))) for n in range(count))
        memory.place(Place("yard", Pose("map", (12.0, 0.0, 0.0)), 2.5))
        store = memory.engine.parts.store
        first, second = store.keyframes(range(1, 9)), store.keyframes(range(9, 14))
        _observe(memory, first[1], "a mug", (3.0, -1.0, 0.75))
        _observe(memory, first[2], "a kettle", (5.0, 1.0, 0.75))
        _observe(memory, first[6], "a ladder", (12.0, 1.0, 1.0))
        add_readings(store, first[1], [Reading(first[1], BOX, score=0.99, stay=MUG, text=MARKUP)])
        add_absences(store, [Absence(KETTLE, keyframe, BOX) for keyframe in second[2:4]])
        for keyframe, earlier in zip(second, first, strict=False):
            add_revisit(store, keyframe, earlier)
        log_alert(store, Alert(MARKUP, "the kettle is missing", True, 0.9), second[3].evidence())
        with store.database.transaction() as sql:
            add_gap(
                sql,
                Span(
                    first[4].run, "/front", "dropped", first[4].stamp_ns + SECOND, 13 * SECOND, SECOND, SECOND
                ),
            )


def _observe(memory, keyframe, name, position):
    names = memory.engine.parts.models.names
    crop = Crop(rounded(names.vectors[names.names.index(name)]).numpy().tobytes(), name, 1.0)
    seen = Observation(keyframe, BOX, score=0.9, position=position, size=(0.125, 0.25), crop=crop)
    add_observations(memory.engine.parts.store, [seen])
