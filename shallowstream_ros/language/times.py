"""The part of the timeline that the words for a time mean, in the local zone."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from shallowstream_ros.language.time_phrases import Moment, Phrase, phrases_of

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


def names_a_round(times: Sequence[str]) -> bool:
    try:
        return any(moment.round is not None for phrase in phrases_of(times) for moment in phrase.moments)
    except ValueError:
        return False


def span_of(times: Sequence[str], now: float, wall: float | None, rounds: Sequence[Span] = ()) -> Span:
    """Return what all the phrases have in common. `wall` is the wall clock's time at offset 0, if known.

    A round that is under way has no end.
    """
    try:
        clock = _Clock(now, wall, rounds)
        spans = [clock.span(phrase) for phrase in phrases_of(times)]
    except (ValueError, OverflowError) as error:
        raise UnknownTimeError(" ".join(times)) from error
    start = max((span.start for span in spans), default=-math.inf)
    end = min((span.end for span in spans), default=math.inf)
    if start >= end or start > now:
        raise UnknownTimeError(" ".join(times))
    return Span(start, end, next((span.moment for span in spans if span.moment is not None), None))


@dataclass(frozen=True)
class _Clock:
    """Places phrases on the timeline, as of the offset `now`. Raises ValueError for those that it cannot."""

    now: float
    wall: float | None
    rounds: Sequence[Span]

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

    def span(self, phrase: Phrase) -> Span:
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
        if moment.round is not None and phrase.relation == "since":
            # What is new since the last round is what that round found, unless another has begun.
            return Span(min([one.start for one in self.rounds if one.start > span.start] or [span.start]))
        if span.moment is not None:
            return Span(span.moment)
        return Span(span.start if phrase.relation == "since" else span.end)

    def _at(self, moment: Moment) -> Span:
        """A moment is as wide as its words are rough."""
        if moment.round is not None:
            return self._round(moment.round)
        if "ago" in moment.flags:
            age = moment.seconds
            slack = age * 0.7 if "vague" in moment.flags else max(2.0, age / 10, min(moment.unit, age) / 2)
            return Span(self.now - age - slack, self.now - age + slack, self.now - age)
        if moment.clock:
            offset = self.offset(self._likeliest(moment, self._readings(moment)))
            parts = len(moment.clock) + (moment.minutes is not None)
            slack = _CLOCK_SLACK[0 if "vague" in moment.flags else min(parts, len(_CLOCK_SLACK)) - 1]
            return Span(offset - slack, offset + slack, offset)
        if not (moment.day or moment.hours):
            raise ValueError("a length is no time")
        start, end = self._period(moment)
        return Span(self.offset(start), self.offset(end))

    def _round(self, number: int) -> Span:
        ended = [one for one in self.rounds if math.isfinite(one.end)] or self.rounds
        if not ended or abs(number) > len(self.rounds):
            raise ValueError("there has been no such round")
        return self.rounds[number - (number > 0)] if number else ended[-1]

    def _between(self, one: Moment, other: Moment) -> Span:
        if "ago" in other.flags and not (one.day or one.hours):  # "between 1 and 2 minutes ago"
            seconds = one.seconds or float(":".join(one.clock)) * other.unit
            return Span(self.now - max(seconds, other.seconds), self.now - min(seconds, other.seconds))
        if one.clock and other.clock and not (one.day and other.day):
            return self._between_clocks(one, other)
        first, last = self._at(one), self._at(other)
        start = first.start if first.moment is None else first.moment
        return Span(start, last.end if last.moment is None else last.moment)

    def _between_clocks(self, one: Moment, other: Moment) -> Span:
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

    def _readings(self, moment: Moment) -> list[datetime]:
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

    def _likeliest(self, moment: Moment, readings: list[datetime]) -> datetime:
        past = [time for time in readings if time <= self.present + timedelta(minutes=1)]
        if moment.day and not moment.hours:
            past = [time for time in past if time.hour in _DAYTIME] or past
        return max(past or readings)

    def _period(self, moment: Moment) -> tuple[datetime, datetime]:
        if moment.hours is None:
            return self._days(moment)
        first, last = (timedelta(hours=hour) for hour in moment.hours)
        midnight, end = self._days(moment)
        if end - midnight > _DAY:
            raise ValueError("a part of several days is several spans")
        not_begun = midnight == self.today and midnight + first > self.present
        if not_begun and (moment.day is None or self.present.hour < _DAWN):
            midnight -= _DAY
        return midnight + first, midnight + last

    def _days(self, moment: Moment) -> tuple[datetime, datetime]:
        """Return the midnights at which a day, a week, a month or a year begins and ends."""
        today = self.today
        how, which = moment.day or ("back", "0")
        if how == "week":
            monday = today - (today.weekday() + 7 * int(which)) * _DAY
            return monday, monday + 7 * _DAY
        if how == "weekend":
            saturday = today - (today.weekday() - 5) % 7 * _DAY
            if int(which) and today.weekday() >= 5:
                saturday -= 7 * _DAY
            return saturday, saturday + 2 * _DAY
        if how in ("month", "named-month"):
            back = int(which) if how == "month" else (today.month - _date(f"1 {which}", today).month) % 12
            months = 12 * today.year + today.month - 1 - back
            start, end = (datetime(month // 12, month % 12 + 1, 1) for month in (months, months + 1))
            return start, end
        if how == "year":
            return datetime(today.year - int(which), 1, 1), datetime(today.year - int(which) + 1, 1, 1)
        if how == "back":
            day = today - int(which) * _DAY
        elif how == "weekday":
            day = today - (today.weekday() - int(which)) % 7 * _DAY
            if day == today and "last" in moment.flags:
                day -= 7 * _DAY
        else:
            day = _date(which, today)
        return day, day + _DAY


def _times_of_day(moment: Moment) -> list[timedelta]:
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
    minutes = minute + (moment.minutes or 0)
    return [timedelta(hours=hour, minutes=minutes, seconds=second) % _DAY for hour in hours]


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
