import pytest
from pydantic import ValidationError

from shallowstream_ros.evaluation.changes import ChangeList, Reported, change_outcomes
from shallowstream_ros.evaluation.questions import Question


def reported(kind, old=None, new=None, stamps=()):
    return Reported(kind=kind, name="mug", old_position=old, new_position=new, stamps=stamps)


def test_a_move_is_two_spots_and_may_be_found_without_being_told_as_one():
    moved = {"kind": "moved", "before": {"position": [0, 0, 0]}, "after": {"position": [5, 0, 0]}}
    label = Question(changes=[moved, {"kind": "removed", "old_position": [9, 0, 0]}]).changes
    halves = [
        reported("gone", (0.1, 0, 0)),
        reported("appeared", new=(5, 0, 0)),
        reported("gone", (0, 0.2, 0)),
    ]
    outcomes = change_outcomes(label, halves)
    assert outcomes["changes_found"] == [True, False, True]
    assert sorted(outcomes["changes_real"]) == [False, True, True]
    assert outcomes["changes_told_as_moves"] == [False]
    assert change_outcomes(label, [reported("moved", (0, 0, 0), (5, 0, 0))])["changes_told_as_moves"] == [
        True
    ]


def test_without_positions_the_kind_and_the_time_must_agree():
    label = ChangeList(
        list=[{"kind": "gone", "stamps": [10, 20]}, {"kind": "gone", "stamps": [40, 50], "optional": True}]
    )
    found = [reported("gone", stamps=[20.5]), reported("gone", stamps=[45]), reported("moved", stamps=[15])]
    assert change_outcomes(label, found) == {"changes_found": [True], "changes_real": [True, True, False]}


def test_with_nothing_changed_every_report_is_false():
    label = Question(changes=[]).changes
    assert change_outcomes(label, [reported("gone", (0, 0, 0)), reported("gone")])["changes_real"] == [
        False,
        False,
    ]
    with pytest.raises(ValidationError, match="needs old_position"):
        ChangeList(list=[{"kind": "gone"}])
