"""What holds for every text. The examples are the same at each run."""

import math
from contextlib import suppress
from datetime import datetime

from hypothesis import given, settings
from hypothesis import strategies as st
from language.plans import plan_of

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language import grammar
from shallowstream_ros.language.conditions import Condition, read_condition
from shallowstream_ros.language.lexicon import entries
from shallowstream_ros.language.times import UnknownTimeError, span_of
from shallowstream_ros.language.tokens import normalised
from shallowstream_ros.questions.kinds import leftover

WALL = datetime(2026, 3, 4, 14, 30).timestamp()
QUESTIONS = [
    "Did you see a red mug",
    "Was there anyone by the gate",
    "Where is the nearest ladder",
    "When did you first see a fox",
    "How many boxes were there",
    "What colour was the van",
    "What does the gauge read",
    "How often did you see a cat",
    "Did you see a cat after the dog",
    "What did you see",
    "I lost my hat, did you see it",
    "你看到过梯子吗",
]
OF_ANY_DAY = ["since noon", "before 3 pm", "at 9:30", "between 1 and 2 pm", "in the afternoon"]
DAYS = ["yesterday", "last night", "this morning", "on Monday", "last week", "on Dec 20", "昨天"]
TIMES = [*OF_ANY_DAY, *DAYS, "5 minutes ago", "in the last hour", "more than a day ago"]
PLACES = {"in the kitchen": "kitchen", "at the loading bay": "loading bay", "near ward 5": "ward 5"}
NUMBERS = [
    "0",
    "3",
    "12",
    "31",
    "99",
    "2026",
    "3.5",
    "1,000",
    "9" * 12,
    "3:15",
    "24:61",
    "2026-02-30",
    "½",
    "٣",
]


def vocabulary(*names):
    """The plain words of some files of the grammar."""
    words = {word.strip("()[]") for name in names for entry in entries(name) for word in entry.split()}
    return sorted(word for word in words if word.isalpha())


def phrases(words, most):
    return st.lists(st.sampled_from(words) | st.sampled_from(NUMBERS), max_size=most).map(" ".join)


WORDS = vocabulary("english.txt", "chinese.txt", "times.txt") + list(",.?'\"-=()#")
TEXTS = st.one_of(
    st.text(max_size=40),
    phrases(WORDS, 10),
    st.tuples(st.sampled_from(QUESTIONS), phrases(WORDS, 4)).map(" ".join),
    st.tuples(phrases(WORDS, 3), st.sampled_from(QUESTIONS)).map(" ".join),
    st.tuples(st.just("Did you see a mop"), phrases(vocabulary("times.txt"), 5)).map(" ".join),
)
seeded = settings(max_examples=200, derandomize=True, database=None, deadline=None)


@seeded
@given(TEXTS, st.sampled_from(["", "a kettle"]))
def test_any_text_gives_a_plan_in_which_every_word_has_a_role(text, about):
    plan = plan_of(text, about)
    assert "".join(word.text for word in plan.words).replace(" ", "") == normalised(text).replace(" ", "")
    with suppress(UnknownTimeError):
        span = span_of(plan.times, 0.0, WALL)
        assert span.start < span.end and span.start <= 0


@settings(seeded, max_examples=100)
@given(TEXTS)
def test_any_condition_is_split_or_refused(text):
    with suppress(InvalidError):
        assert read_condition(text) != Condition("")


def test_the_work_grows_no_faster_than_the_text(monkeypatch):
    offers = []
    offer = grammar._Column.offer
    monkeypatch.setattr(grammar._Column, "offer", lambda *arguments: offers.append(offer(*arguments)))

    def work(text):
        offers.clear()
        plan_of(f"Did you see a mug {text}")
        return len(offers)

    for piece in ("twenty days ", "in the ", "big red ", "的人 "):
        assert work(piece * 40) < 3 * work(piece * 20)
        assert work(piece * 150) == 0  # too long to be a question


@seeded
@given(
    st.sampled_from(QUESTIONS),
    st.lists(st.sampled_from([*TIMES, *PLACES]), max_size=2, unique=True),
    st.sampled_from([*TIMES, *PLACES]),
    st.booleans(),
)
def test_adding_a_time_or_a_place_never_widens_the_scope(question, scopes, added, in_front):
    text = " ".join([question, *scopes])
    before = plan_of(text)
    after = plan_of(f"{added}, {text}" if in_front else f"{text} {added}")
    if leftover(before) or leftover(after):
        return
    assert (after.kind, after.things) == (before.kind, before.things)
    assert set(after.places) == {*before.places, *([PLACES[added]] if added in PLACES else [])}
    try:
        old, new = (span_of(plan.times, 0.0, WALL) for plan in (before, after))
    except UnknownTimeError:
        return
    if added in PLACES:
        assert new == old
    else:
        assert math.isfinite(new.start) or math.isfinite(new.end)
        said = {*scopes, added}
        # "Since noon" and "yesterday" are one time, and so are "at 9:30" and "in the afternoon".
        if not (said & {*OF_ANY_DAY} and said & {*DAYS, "in the afternoon"}):
            assert old.start <= new.start and new.end <= old.end
