""" "Not seen" holds only outside the gaps, and "now" only for a camera that is sending."""

import pytest
from footage import START, at, held_out

from shallowstream_ros import Find, Query, Scope
from shallowstream_ros.errors import FrameError
from shallowstream_ros.things.finder import Found
from shallowstream_ros.types import SECOND, Verdict

GIRAFFE = "Did you see a giraffe?"


def broken():
    raise FrameError("the JPEG is cut")


def still(name, seconds, camera="/front"):
    return [at(second, held_out(name), camera) for second in seconds]


def test_a_thing_that_is_likelier_there_than_not_is_never_denied(memory):
    memory.index(still("flower", range(2)))
    frame = memory.ask(GIRAFFE).evidence[0]
    with memory.engine.parts.toolkit() as tools:
        unlikely, likely = (Found([], frame, seen, first_logit=-3.0) for seen in (0.1, 0.6))
        assert tools.lookup.chance_absent(unlikely) > 0.8
        assert tools.lookup.chance_absent(likely) == 0


def test_a_small_gap_is_named_and_a_large_one_leaves_it_unable_to_tell(memory):
    memory.index(
        [*still("flower", range(20)), at(20, broken), at(21, broken), *still("pagoda", range(22, 26))]
    )
    answer = memory.ask(GIRAFFE)
    assert (answer.verdict, [gap.cause for gap in answer.gaps]) == (Verdict.NO, ["damaged"])
    assert "I lack frames from /front for 2 s, starting 5 s ago (damaged)." in answer.text
    assert memory.find("a giraffe").verdict == Verdict.NO

    lately = memory.ask("Did you see a giraffe in the last 6 seconds?")
    assert (lately.verdict, "(damaged)" in lately.text) == (Verdict.UNKNOWN, True)
    found = memory.find(Find("a giraffe", scope=Scope(start_ns=START + 19 * SECOND)))
    assert (found.verdict, found.gaps) == (Verdict.UNKNOWN, answer.gaps)

    before = memory.ask(Query(GIRAFFE, scope=Scope(end_ns=START + 10 * SECOND)))
    assert (before.text, before.gaps) == ("No, I have not seen that.", ())
    assert before.confidence > answer.confidence
    assert memory.ask("How many times did you see an orange flower?").text.startswith("At least once.")


def test_what_was_thinned_away_is_not_denied(memory):
    memory.index(at(n, n) for n in range(12))
    while memory.info().thinned_keyframes < 5:
        memory.engine.parts.retention.step(1)
    answer = memory.ask(GIRAFFE)
    assert (answer.verdict, "(thinned)" in answer.text) == (Verdict.UNKNOWN, True)


def test_what_is_not_indexed_yet_is_not_denied(memory):
    memory.index(still("flower", range(3)))
    for second in range(3, 8):
        memory.shared.intake.offer(at(second, second))
    while memory.shared.picking.step(memory.shared.settings):
        pass
    memory.shared.paused = True
    answer = memory.ask(GIRAFFE)
    assert (answer.verdict, answer.pending, "(pending)" in answer.text) == (Verdict.UNKNOWN, 5, True)


def test_silence_counts_only_for_a_question_about_that_time(memory):
    memory.index([*still("flower", range(5)), *still("pagoda", range(100, 105))])
    answer = memory.ask(GIRAFFE)
    assert (answer.verdict, "(silent)" in answer.text) == (Verdict.NO, True)
    assert memory.ask("Did you see a giraffe in the last minute?").verdict == Verdict.UNKNOWN


@pytest.mark.parametrize(
    "question", ["Can you see an orange flower now?", "Can you see a giraffe now?", "What do you see?"]
)
def test_a_dead_camera_shows_no_present(memory, monkeypatch, question):
    memory.index(still("flower", range(3)))
    memory.shared.clock = lambda: (0, 0)
    for now, dead in ((3, False), (42, True)):
        monkeypatch.setattr(memory.engine.parts.timeline, "now_ns", lambda *_, now=now: now * SECOND)
        answer = memory.ask(question)
        assert (answer.verdict == Verdict.UNKNOWN) == dead
    assert answer.text == "I cannot tell: the last frame from /front came 40 s ago."
