"""The part of the timeline that the words for a time mean, in the local zone.

`data/times.txt` says which words those are, and marks their parts.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from shallowstream_ros.language.grammar import Step, match
from shallowstream_ros.language.numbers import value_of
from shallowstream_ros.language.tokens import normalised, tokens_of

_DAY = timedelta(days=1)
_DAWN = 6  # until this hour, "tonight" is the night that began yesterday
_DAYTIME = range(7, 19)  # the hours that are meant on another day, where nothing says am or pm
_CLOCK_SLACK = (900.0, 60.0, 2.0)  # seconds around a time that is given to the hour, minute or second


@dataclass(frozen=True)
class Span:
    """Seconds on the timeline. `moment` is the one that the words point at, if they do."""

    start: float = -math.inf
    end: float = math.inf
    moment: float | None = None


class UnknownTimeError(Exception):
    """The words name no time that this memory can tell. Its message is those words."""


@dataclass
class _Moment:
    """What the words say of one time."""

    seconds: float = 0.0
    """A length, or with "ago" an age."""
    unit: float = 0.0
    """The seconds in the smallest unit of that length."""
    day: tuple[str, str] | None = None
    """How the day is given ("back", "weekday", "date" ...), and which it is."""
    hours: tuple[int, int] | None = None
    """A part of the day. A night ends after hour 24."""
    clock: list[str] = field(default_factory=list)
    """The hour, and perhaps the minute and the second."""
    flags: set[str] = field(default_factory=set)


@dataclass
class _Phrase:
    relation: str = "at"
    moments: list[_Moment] = field(default_factory=lambda: [_Moment()])


def span_of(times: Sequence[str], now: float, wall: float | None) -> Span:
    """Return what all the phrases have in common. `wall` is the wall clock's time at offset 0, if known."""
    try:
        phrases = [_phrase(words) for words in times]
        _share_day(phrases)
        clock = _Clock(now, wall)
        spans = [clock.span(phrase) for phrase in phrases]
    except (ValueError, OverflowError) as error:
        raise UnknownTimeError(" ".join(times)) from error
    start = max((span.start for span in spans), default=-math.inf)
    end = min((span.end for span in spans), default=math.inf)
    if start >= end or start > now:
        raise UnknownTimeError(" ".join(times))
    return Span(start, end, next((span.moment for span in spans if span.moment is not None), None))


def _phrase(words: str) -> _Phrase:
    steps = match("any-time", tokens_of(normalised(words)))
    if steps is None:
        raise ValueError("these are no words for a time")
    phrase = _Phrase()
    count = 1.0
    for name, value, said in _marked(steps):
        moment = phrase.moments[-1]
        if name == "relation":
            phrase.relation = value
        elif name == "second":
            phrase.moments.append(_Moment())
        elif name == "count":
            count = float(value) if value else value_of(said)
        elif name == "unit":
            moment.unit = float(value)
            moment.seconds += count * moment.unit
            count = 1.0
        elif (
            name == "half"
        ):  # before its unit in "two and a half hours", and after it in "an hour and a half"
            if moment.unit:
                moment.seconds += moment.unit / 2
            else:
                count += 0.5
        elif name == "day":
            how, _, which = value.partition(" ")
            moment.day = (how, which or " ".join(said))
        elif name == "month":  # in Chinese, by its number, with the day's after it
            moment.day = ("date", f"{said[2]} {datetime(2000, int(said[0]), 1):%B}")
        elif name == "hours":
            first, last = value.split()
            moment.hours = (int(first), int(last))
        elif name == "clock":
            digits = value or said[0]
            if not digits[0].isdigit():
                digits = f"{value_of(said):.0f}"
            moment.clock += digits.split(":")
        elif name == "flag":
            moment.flags.add(value)
    return phrase


def _marked(steps: list[Step]) -> list[tuple[str, str, list[str]]]:
    """Return each mark's name and value, with the words from it to the next mark."""
    marked: list[tuple[str, str, list[str]]] = [("", "", [])]
    for step in steps:
        if step.token:
            marked[-1][2].append(step.token.word)
        else:
            name, _, value = step.mark.removeprefix("t ").partition(" ")
            marked.append((name, value, []))
    return marked


def _share_day(phrases: list[_Phrase]) -> None:
    """In "yesterday ... between 2 and 3", the day that stands alone is the day of the clock times."""
    for phrase in phrases:
        lender = phrase.moments[0]
        if phrase.relation != "at" or lender.clock or not (lender.day or lender.hours):
            continue
        for other in phrases:
            for moment in other.moments:
                if moment.clock or (moment.hours and not moment.day):
                    moment.day = moment.day or lender.day
                    moment.hours = moment.hours or lender.hours


@dataclass(frozen=True)
class _Clock:
    now: float
    wall: float | None

    @property
    def present(self) -> datetime:
        if self.wall is None:
            raise ValueError("the frames' stamps are no wall clock's")
        return datetime.fromtimestamp(self.wall + self.now)

    @property
    def today(self) -> datetime:
        return self.present.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)

    def offset(self, time: datetime) -> float:
        return self.now + time.timestamp() - self.present.timestamp()

    def span(self, phrase: _Phrase) -> Span:
        moment = phrase.moments[0]
        if phrase.relation == "last":
            return Span(self.now - moment.seconds)
        if phrase.relation == "first":
            return Span(end=moment.seconds)
        if phrase.relation == "between":
            return self._between(*phrase.moments)
        if phrase.relation == "before" and moment.clock and not (moment.day or moment.hours):
            # "Before 3 pm" may be said at half past two, so it is the nearest such time and not the last.
            nearest = min(self._readings(moment), key=lambda time: abs(time - self.present))
            return Span(end=self.offset(nearest))
        span = self._at(moment)
        if phrase.relation == "at":
            return span
        if phrase.relation == "before":
            return Span(end=span.start if span.moment is None else span.moment)
        if span.moment is not None:
            return Span(span.moment)
        return Span(span.start if phrase.relation == "since" else span.end)

    def _at(self, moment: _Moment) -> Span:
        """A moment is as wide as its words are rough."""
        if "ago" in moment.flags:
            age = moment.seconds
            slack = age * 0.7 if "vague" in moment.flags else max(2.0, age / 10, min(moment.unit, age) / 2)
            return Span(self.now - age - slack, self.now - age + slack, self.now - age)
        if moment.clock:
            offset = self.offset(self._likeliest(moment, self._readings(moment)))
            slack = _CLOCK_SLACK[0 if "vague" in moment.flags else len(moment.clock) - 1]
            return Span(offset - slack, offset + slack, offset)
        if not (moment.day or moment.hours):
            raise ValueError("a length is no time")
        start, end = self._period(moment)
        return Span(self.offset(start), self.offset(end))

    def _between(self, one: _Moment, other: _Moment) -> Span:
        if "ago" in other.flags and not (one.day or one.hours):  # "between 1 and 2 minutes ago"
            seconds = one.seconds or float(":".join(one.clock)) * other.unit
            return Span(self.now - max(seconds, other.seconds), self.now - min(seconds, other.seconds))
        if one.clock and other.clock and not (one.day and other.day):
            return self._between_clocks(one, other)
        first, last = self._at(one), self._at(other)
        start = first.start if first.moment is None else first.moment
        return Span(start, last.end if last.moment is None else last.moment)

    def _between_clocks(self, one: _Moment, other: _Moment) -> Span:
        """Each start is paired with the next end. The shortest pairs settle am and pm: "9 and 5 pm"."""
        one = replace(one, day=one.day or other.day, hours=one.hours or other.hours)
        ends = {}
        for start in self._readings(one):
            midnight = start.replace(hour=0, minute=0, second=0)
            later = [midnight + days * _DAY + time for days in (0, 1) for time in _times_of_day(other)]
            ends[start] = min(end for end in later if end > start)
        shortest = min(end - start for start, end in ends.items())
        start = self._likeliest(one, [start for start, end in ends.items() if end - start == shortest])
        return Span(self.offset(start), self.offset(ends[start]))

    def _readings(self, moment: _Moment) -> list[datetime]:
        """Return every time that a clock time could be, with what is said of its day."""
        if moment.day or moment.hours:
            start, end = self._period(moment)
        else:
            start, end = self.today - _DAY, self.today + 2 * _DAY
        if moment.hours:  # people stretch a part of the day: "last night at 5:30 pm"
            start, end = start - timedelta(hours=1), end + timedelta(hours=1)
        first = start.replace(hour=0)
        times = [first + days * _DAY + time for days in range(3) for time in _times_of_day(moment)]
        if end - start > 3 * _DAY or not (inside := [time for time in times if start <= time < end]):
            raise ValueError("the clock time does not fit the day")
        return inside

    def _likeliest(self, moment: _Moment, readings: list[datetime]) -> datetime:
        past = [time for time in readings if time <= self.present + timedelta(minutes=1)]
        if moment.day and not moment.hours:
            past = [time for time in past if time.hour in _DAYTIME] or past
        return max(past or readings)

    def _period(self, moment: _Moment) -> tuple[datetime, datetime]:
        if moment.hours is None:
            return self._days(*moment.day or ("back", "0"))
        first, last = (timedelta(hours=hour) for hour in moment.hours)
        midnight, end = self._days(*moment.day or ("back", "0"))
        if end - midnight > _DAY:
            raise ValueError("a part of several days is several spans")
        not_begun = midnight == self.today and midnight + first > self.present
        if not_begun and (moment.day is None or self.present.hour < _DAWN):
            midnight -= _DAY
        return midnight + first, midnight + last

    def _days(self, how: str, which: str) -> tuple[datetime, datetime]:
        """Return the midnights at which a day, a week, a month or a year begins and ends."""
        today = self.today
        if how == "week":
            monday = today - (today.weekday() + 7 * int(which)) * _DAY
            return monday, monday + 7 * _DAY
        if how == "month":
            months = 12 * today.year + today.month - 1 - int(which)
            start, end = (datetime(month // 12, month % 12 + 1, 1) for month in (months, months + 1))
            return start, end
        if how == "year":
            return datetime(today.year - int(which), 1, 1), datetime(today.year - int(which) + 1, 1, 1)
        if how == "back":
            day = today - int(which) * _DAY
        elif how == "weekday":
            day = today - (today.weekday() - int(which)) % 7 * _DAY
        elif how == "earlier-weekday":
            day = today - ((today.weekday() - int(which)) % 7 or 7) * _DAY
        else:
            day = _date(which, today)
        return day, day + _DAY


def _times_of_day(moment: _Moment) -> list[timedelta]:
    """Return the one or two times after midnight that a clock time can be."""
    hour, minute, second = (int(part) for part in [*moment.clock, "0", "0"][:3])
    halves = moment.flags & {"am", "pm"}
    if hour > 24 or minute > 59 or second > 59 or (hour > 12 and "am" in halves):
        raise ValueError("no clock shows that")
    if halves:
        hours = [hour % 12 + (12 if "pm" in halves else 0)]
    elif hour > 12 or moment.clock[0].startswith("0"):
        hours = [hour % 24]
    else:
        hours = [hour % 12, hour % 12 + 12]
    return [timedelta(hours=hour, minutes=minute, seconds=second) for hour in hours]


def _date(words: str, today: datetime) -> datetime:
    import dateparser  # its tables take a while to load, and most questions name no date

    words = re.sub(r" (?:st|nd|rd|th)\b", "", words)  # "2nd" is two tokens
    # From the end of today, so that today's own date is not taken for last year's.
    settings = {"RELATIVE_BASE": today + _DAY - timedelta(seconds=1), "PREFER_DATES_FROM": "past"}
    parsed: datetime | None = dateparser.parse(
        words, languages=["en"], settings={**settings, "REQUIRE_PARTS": ["day", "month"]}
    )
    if parsed is None:
        raise ValueError("no calendar has that date")
    return parsed.replace(hour=0, minute=0, second=0)
