"""What a thing is called when nobody has asked for a name."""

from shallowstream_ros.encoders.names import Names, kinds
from shallowstream_ros.store.tracks import SIGN, Track
from shallowstream_ros.things.vectors import look_of

A_PERSON = "a person"


def likeliest(track: Track, names: Names) -> tuple[str, float]:
    """Return the common name that its crops match best, and the cosine. It is empty if they show no thing."""
    return names.likeliest(look_of(track), track.crops[-1].length, track.lesson.rejected, track.stands_free)


def name_of(track: Track, names: Names) -> str:
    """A taught name comes first. A person is never more than that."""
    name, _ = likeliest(track, names)
    if track.observations[0].label == SIGN:
        name = "a sign"
    return track.lesson.name or (A_PERSON if track.is_person or name in kinds()[A_PERSON] else name)
