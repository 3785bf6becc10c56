import math
import time
from datetime import datetime

import pytest

from shallowstream_ros.language.plan import Role
from shallowstream_ros.language.reader import read
from shallowstream_ros.language.times import Span, UnknownTimeError, span_of

NOW = datetime(2026, 3, 4, 14, 30)  # a Wednesday
INF = math.inf


def at(day, hour=0, minute=0, month=3, year=2026):
    return datetime(year, month, day, hour, minute).timestamp() - NOW.timestamp()


def span(words, now=NOW):
    """Offset 0 is `NOW`."""
    plan = read(f"Did you see a mop {words}?")
    assert [thing.name for thing in plan.things] == ["a mop"]
    assert not plan.having(Role.UNREAD)
    assert plan.question.replace(" ", "") == "Didyouseeamop?"
    return span_of(plan.times, now.timestamp() - NOW.timestamp(), NOW.timestamp())


@pytest.mark.parametrize(
    ("words", "start", "end"),
    [
        ("30 seconds ago", -33, -27),
        ("about twenty-five minutes ago", -1650, -1350),
        ("two hundred seconds ago", -220, -180),
        ("1,000 seconds ago", -1100, -900),
        ("half an hour ago", -2700, -900),
        ("an hour and a half ago", -7200, -3600),
        ("two and a half hours ago", -10800, -7200),
        ("2 min 30 s ago", -165, -135),
        ("2 years ago", -2.5 * 365 * 86400, -1.5 * 365 * 86400),
        ("in the last hour", -3600, INF),
        ("within the past 90 secs", -90, INF),
        ("less than 10 minutes ago", -600, INF),
        ("more than a day ago", -INF, -86400),
        ("between 1 and 2 minutes ago", -120, -60),
        ("between five and ten minutes ago", -600, -300),
        ("just now", -15, INF),
        ("this morning", at(4), at(4, 12)),
        ("yesterday afternoon", at(3, 12), at(3, 18)),
        ("yesterdy", at(3), at(4)),
        ("yesterday in the morning", at(3), at(3, 12)),
        ("the day before yesterday", at(2), at(3)),
        ("last night", at(3, 18), at(4, 6)),
        ("during the night", at(3, 18), at(4, 6)),
        ("on Monday", at(2), at(3)),
        ("on Wednesday", at(4), at(5)),
        ("last Wednesday", at(25, month=2), at(26, month=2)),
        ("on 2026-03-01", at(1), at(2)),
        ("on March 4th", at(4), at(5)),
        ("on the 2nd of March", at(2), at(3)),
        ("Dec 20", at(20, month=12, year=2025), at(21, month=12, year=2025)),
        ("this week", at(2), at(9)),
        ("last month", at(1, month=2), at(1)),
        ("since 9am", at(4, 9), INF),
        ("since yesterday at 3 pm", at(3, 15), INF),
        ("after Monday", at(3), INF),
        ("before noon", -INF, at(4, 12)),
        ("before 3 pm", -INF, at(4, 15)),
        ("yesterday before 3 pm", at(3), at(3, 15)),
        ("at 14:10", at(4, 14, 9), at(4, 14, 11)),
        ("at 2:15", at(4, 14, 14), at(4, 14, 16)),
        ("at 02:15", at(4, 2, 14), at(4, 2, 16)),
        ("at half past one", at(4, 13, 29), at(4, 13, 31)),
        ("at quarter to two", at(4, 13, 44), at(4, 13, 46)),
        ("at ten past two", at(4, 14, 9), at(4, 14, 11)),
        ("at one thirty", at(4, 13, 29), at(4, 13, 31)),
        ("at 1.30pm", at(4, 13, 29), at(4, 13, 31)),
        ("at 0300", at(4, 2, 59), at(4, 3, 1)),
        ("at 1ish", at(4, 12, 45), at(4, 13, 15)),
        ("by 1 pm", -INF, at(4, 13)),
        ("on Tues", at(3), at(4)),
        ("over the weekend", at(28, month=2), at(2)),
        ("in January", at(1, month=1), at(1, month=2)),
        ("in December", at(1, month=12, year=2025), at(1, month=1)),
        ("5m ago", -330, -270),
        ("at 4 pm", at(3, 15, 45), at(3, 16, 15)),
        ("at 4:30 yesterday afternoon", at(3, 16, 29), at(3, 16, 31)),
        ("last night at 1:30", at(4, 1, 29), at(4, 1, 31)),
        ("last night at 2 am", at(4, 1, 45), at(4, 2, 15)),
        ("last night at 11", at(3, 22, 45), at(3, 23, 15)),
        ("between 1 and 2 pm", at(4, 13), at(4, 14)),
        ("between 2 and 3 pm", at(4, 14), at(4, 15)),
        ("between 11 and 1 pm", at(4, 11), at(4, 13)),
        ("between 9 and 5 pm", at(4, 9), at(4, 17)),
        ("from 10 pm to 2 am", at(3, 22), at(4, 2)),
        ("yesterday between 2 and 3 pm", at(3, 14), at(3, 15)),
        ("between 2 and 3 pm yesterday", at(3, 14), at(3, 15)),
        ("last night between 11 and 2", at(3, 23), at(4, 2)),
        ("from Monday to Tuesday", at(2), at(4)),
        ("三十秒前", -33, -27),
        ("在过去5分钟内", -300, INF),
        ("昨天下午三点半", at(3, 15, 29), at(3, 15, 31)),
        ("昨天下午两点到三点", at(3, 14), at(3, 15)),
        ("今天早上", at(4), at(4, 12)),
        ("前天", at(2), at(3)),
        ("3月2日", at(2), at(3)),
    ],
)
def test_words_become_a_span(words, start, end):
    found = span(words)
    assert (found.start, found.end) == (start, end)


def test_a_time_with_no_am_or_pm_is_the_last_such_time():
    assert span("at 3:15", datetime(2026, 3, 4, 16)).moment == at(4, 15, 15)


def test_tonight_in_the_small_hours_is_the_night_that_is_under_way():
    assert span("tonight", datetime(2026, 3, 4, 1)) == Span(at(3, 18), at(4, 6))


@pytest.mark.parametrize(
    "words",
    [
        "tomorrow",
        "next week",
        "tonight",
        "at 25:99",
        "at 3.5",
        "on Feb 30",
        "twenty twenty seconds ago",
        "yesterday today",
        "明天",
    ],
)
def test_a_time_that_is_not_past_or_not_real_is_refused_by_name(words):
    with pytest.raises(UnknownTimeError, match=words):
        span(words)


def test_only_a_wall_clock_can_tell_a_time_of_day():
    assert span_of(["in the first 2 minutes"], 500.0, None).end == 120
    with pytest.raises(UnknownTimeError, match="this morning"):
        span_of(["this morning"], 500.0, None)


def test_a_day_on_which_the_clocks_change_has_its_true_length(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        found = span_of(["yesterday"], 0.0, datetime(2026, 3, 30, 12).timestamp())
    time.tzset()
    assert (found.start, found.end) == (-35 * 3600, -12 * 3600)
