"""What the words of a watch ask of a frame."""

from functools import lru_cache

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.plan import Plan, Role
from shallowstream_ros.language.reader import read_as
from shallowstream_ros.requests import MAX_WATCHES

_OUT_OF_REACH = (Role.UNREAD, Role.TIME, Role.CAMERA, Role.ORDER)


def split_condition(condition: str) -> tuple[str, str]:
    """Return what a condition needs in view, and what it needs absent. Either may be empty.

    One that `check_condition` refuses is returned whole.
    """
    plan = _plan(condition)
    if _refused(plan):
        return condition, ""
    (thing,) = plan.things
    shown = [word.text for word in plan.words if word.role in (Role.ANCHOR, Role.PLACE, Role.QUOTED)]
    if not thing.name:
        return "", " ".join([thing.lacks, *shown])
    return " ".join([thing.name, *shown]), thing.lacks


def check_condition(condition: str) -> None:
    """Each keyframe is judged alone. A thing that "appears" is only a thing in view, so that is allowed."""
    if refused := _refused(_plan(condition)):
        words = "', '".join(refused)
        raise InvalidError(
            f"condition: a watch cannot use '{words}'. It judges each frame alone, so it takes no count, no "
            "time and nothing that needs frames to be compared; name what one frame would show, such as "
            "'a person lying on the floor', 'a hand on a bottle' or 'a sofa without a backpack'"
        )


@lru_cache(MAX_WATCHES)
def _plan(condition: str) -> Plan:
    return read_as("condition", condition)


def _refused(plan: Plan) -> list[str]:
    """Return the words that a watch cannot honour."""
    words = [word.text for word in plan.words if word.role in _OUT_OF_REACH]
    negations = plan.having(Role.NEGATION)
    if len(negations) > sum(bool(thing.lacks) for thing in plan.things):
        words += negations
    if plan.near:
        words += plan.having(Role.PLACE)
    if not words and len(plan.things) != 1:
        return [plan.question]
    return words
