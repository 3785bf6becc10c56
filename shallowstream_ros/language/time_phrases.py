"""What the words for a time say, before any clock is consulted.

`data/times.txt` says which words those are, and marks their parts.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from shallowstream_ros.language.grammar import Step, match
from shallowstream_ros.language.numbers import value_of
from shallowstream_ros.language.tokens import normalised, tokens_of

_DIGITS_OF_A_CLOCK = re.compile(r"(\d\d?)(?:[:.]?(\d\d))?(?::(\d\d))?")  # 3, 3:15, 3.15, 0315 or 3:15:20


@dataclass
class Moment:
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
    minutes: float | None = None
    """How long after that hour it is, or before it: -15 in "a quarter to three"."""
    round: int | None = None
    """Which round, from 1. 0 is the last that has ended, -1 the latest, and -2 the one before that."""
    flags: set[str] = field(default_factory=set)
    """Any of "ago", "vague", "am", "pm" and "last" (before a weekday)."""


@dataclass
class Phrase:
    relation: str = "at"
    """Or "since", "after", "before", "between" (two moments), or the "last" or "first" of a length."""
    moments: list[Moment] = field(default_factory=lambda: [Moment()])


def phrases_of(times: Sequence[str]) -> list[Phrase]:
    """Read all the times of one question. Raises ValueError for words that are no time."""
    phrases = [_phrase(words) for words in times]
    _share_day(phrases)
    return phrases


def _phrase(words: str) -> Phrase:
    steps = match("any-time", tokens_of(normalised(words)))
    if steps is None:
        raise ValueError("these are no words for a time")
    phrase = Phrase()
    count = 1.0
    for name, value, said in _marked(steps):
        moment = phrase.moments[-1]
        if name == "relation":
            phrase.relation = value
        elif name == "second":
            phrase.moments.append(Moment())
        elif name == "count":
            count = float(value) if value else value_of(said)
        elif name == "unit":
            moment.unit = float(value)
            moment.seconds += count * moment.unit
            count = 1.0
        elif name == "half":
            # It is before its unit in "two and a half hours", and after it in "an hour and a half".
            if moment.unit:
                moment.seconds += moment.unit / 2
            else:
                count += 0.5
        elif name == "day":
            how, _, which = value.partition(" ")
            moment.day = (how, which or " ".join(said))
        elif name == "month":  # in Chinese, by its number, with the day's after it
            moment.day = ("date", date(2000, int(said[0]), int(said[2])).strftime("%d %B"))
        elif name == "hours":
            first, last = value.split()
            moment.hours = (int(first), int(last))
        elif name == "clock":
            moment.clock += _clock([value] if value else said)
        elif name == "minutes":  # the mark's value is their sign
            moment.minutes = float(value) * count
            count = 1.0
        elif name == "round":
            if not (value or value_of(said) >= 1):
                raise ValueError("rounds count from 1")
            moment.round = int(value or value_of(said))
        elif name == "flag":
            moment.flags.add(value)
    return phrase


def _clock(words: list[str]) -> list[str]:
    """Return the hour, and the minute and the second if they are given."""
    digits = words[0] if words[0][0].isdigit() else f"{value_of(words):.0f}"
    found = _DIGITS_OF_A_CLOCK.fullmatch(digits)
    if found is None:
        raise ValueError("no clock shows that")
    return [part for part in found.groups() if part]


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


def _share_day(phrases: list[Phrase]) -> None:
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
