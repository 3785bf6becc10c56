"""A memory with four things in it. They are written as rows, since a random glance cannot name any."""

from footage import at, open_memory

from shallowstream_ros import Place, Pose
from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.names import rounded
from shallowstream_ros.store.observations import add_absences, add_observations
from shallowstream_ros.store.tracks import Absence, Crop, Observation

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
        names = memory.engine.parts.models.names
        for number, name, position in [
            (1, "a mug", (11.0, -0.5, 0.75)),
            (1, "a kettle", (11.0, 0.5, 0.75)),
            (2, "a ladder", (22.0, 0.0, 1.0)),
            (3, "a book", None),
        ]:
            seen = Observation(
                keyframes[number - 1],
                Box(0.25, 0.25, 0.5, 0.75),
                score=0.9,
                position=position,
                size=(0.125, 0.25),
                crop=Crop(rounded(names.vectors[names.names.index(name)]).numpy().tobytes(), name, 1.0),
            )
            add_observations(store, [seen])
        add_absences(store, [Absence(KETTLE, keyframe, seen.box) for keyframe in keyframes[3:]])
