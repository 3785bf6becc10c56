"""What a thing is called when nobody has asked for a name."""

from shallowstream_ros.encoders.names import Names, kinds
from shallowstream_ros.store.tracks import SIGN, Track
from shallowstream_ros.things.vectors import look_of

A_PERSON = "a person"


def likeliest(track: Track, names: Names) -> tuple[str, float]:
    """Return the common name that its crops match best, and the cosine. It is empty if they show no thing."""
    return names.likeliest(look_of(track), track.crops[-1].length, track.lesson.rejected, track.stands_free)


def name_of(track: Track, names: Names) -> str:
    return name_given(track, likeliest(track, names)[0])


def name_given(track: Track, common: str) -> str:
    """A taught name comes before its likeliest common one. A person is never more than that."""
    name = "a sign" if track.observations[0].label == SIGN else common
    return track.lesson.name or (A_PERSON if track.is_person or name in kinds()[A_PERSON] else name)
