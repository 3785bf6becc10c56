import pytest

from shallowstream_ros.language.plan import Kind
from shallowstream_ros.language.reader import read
from shallowstream_ros.language.writing import Fit, fit
from shallowstream_ros.questions.kinds import leftover


@pytest.mark.parametrize(
    ("asked", "written", "expected"),
    [
        ("D-10", "BAY d 10", Fit.EXACT),
        ("d10", "Room:D-10", Fit.EXACT),
        ("D-10", "D-16", Fit.NONE),
        ("D-10", "D-100", Fit.NONE),
        ("D-10", "AD-10", Fit.NONE),
        ("D 10", "D-11 10", Fit.NONE),
        ("204", "B-204", Fit.NONE),
        ("wet floor", "CAUTION: WET FLOOR!", Fit.EXACT),
        ("coffee", "THECOFFEEBEAN", Fit.LOOSE),
        ("quarantine", "QUARANTlNE", Fit.LOOSE),
        ("inbound", "OUTBOUND", Fit.NONE),
        ("out", "OUTBOUND", Fit.NONE),
        ("出口", "安全出口", Fit.EXACT),
        ("入口", "安全出口", Fit.NONE),
        ("?!", "EXIT", Fit.NONE),
    ],
)
def test_words_match_loosely_and_identifiers_exactly(asked, written, expected):
    assert fit(asked, written) == expected


@pytest.mark.parametrize(
    ("question", "name", "quoted"),
    [
        ("Where is the EXIT sign?", "a sign", "EXIT"),
        ("the door marked B-12", "a door", "B-12"),
        ("Where is B-12?", "a sign", "B-12"),
        ("Take me to room 204", "a sign", "204"),
        ("Where is bay 3?", "a sign", "bay 3"),
        ("Where is the stop sign?", "a stop sign", ""),
    ],
)
def test_a_name_that_can_only_be_read_is_taken_as_quoted(question, name, quoted):
    plan = read(question)
    assert not leftover(plan)
    assert (plan.kind, plan.things[0].name, plan.quoted) == (Kind.WHERE, name, quoted)


def test_a_taught_name_is_no_quotation():
    plan = read("Where is pump 3?", taught=["Pump 3"])
    assert (plan.things[0].name, plan.quoted) == ("pump 3", "")
