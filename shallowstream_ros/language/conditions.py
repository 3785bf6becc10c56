"""What the words of a watch ask of a frame, or of the things."""

from collections.abc import Sequence
from dataclasses import dataclass

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.plan import Plan, Role
from shallowstream_ros.language.reader import read_as
from shallowstream_ros.types import ChangeKind

_OUT_OF_REACH = (Role.UNREAD, Role.TIME, Role.CAMERA, Role.ORDER)


@dataclass(frozen=True)
class Condition:
    """Without `changes`, it needs `name` in view and `lacks` out of it. Either may be empty."""

    name: str
    lacks: str = ""
    changes: tuple[ChangeKind, ...] = ()
    """What must have become of a thing. With no name, any thing will do."""
    places: tuple[str, ...] = ()
    quoted: str = ""
    """Words that must be read. Only the reader judges such a condition."""
    landmark: str = ""
    """What the thing was seen with: the sofa, in "the backpack is missing from the sofa"."""


def read_condition(text: str, places: Sequence[str] = (), taught: Sequence[str] = ()) -> Condition:
    """A thing that "appears" or "comes in" is a thing in view. Raises `InvalidError`."""
    plan = read_as("condition", text, places, taught=taught)
    if refused := _refused(plan):
        words = "', '".join(refused)
        raise InvalidError(
            f"condition: a watch cannot use '{words}'. It takes no count, no time and no action. Name what "
            "one frame would show, such as 'a person lying on the floor' or 'a sofa without a backpack'; or "
            "a state, such as 'the extinguisher is missing' or 'something new'"
        )
    if plan.changes:
        if plan.unknown_place:
            raise InvalidError(f"condition: there is no place '{plan.unknown_place}'; name it first")
        name, landmarks = (plan.things[0].name, plan.things[0].landmarks) if plan.things else ("", ())
        return Condition(name, changes=plan.changes, places=plan.places, landmark="".join(landmarks[:1]))
    (thing,) = plan.things
    if plan.quoted:
        return Condition(thing.name, quoted=plan.quoted)
    shown = [word.text for word in plan.words if word.role in (Role.ANCHOR, Role.PLACE)]
    if not thing.name:
        return Condition("", " ".join([thing.lacks, *shown]))
    return Condition(" ".join([thing.name, *shown]), thing.lacks)


def _refused(plan: Plan) -> list[str]:
    """Return the words that a watch cannot honour."""
    words = [word.text for word in plan.words if word.role in _OUT_OF_REACH]
    negations = plan.having(Role.NEGATION)
    if len(negations) > sum(bool(thing.lacks) for thing in plan.things):
        words += negations
    if plan.quoted:
        words += [*plan.having(Role.ANCHOR), *plan.having(Role.PLACE), *negations]
    if plan.near:
        words += plan.having(Role.PLACE)
    if not words and len(plan.things) != 1 and not plan.changes:
        return [plan.question]
    return words
