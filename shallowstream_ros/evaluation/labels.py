"""Reads a question's keys and its answer as their writer meant them. A `ValueError` says what is unclear."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from string import ascii_lowercase
from typing import Any

from shallowstream_ros.evaluation.words import keyword

_OTHER_NAMES = {"options": "choices", "span": "spans", "recordings": "recording"}
# Other tools' keys, which may count from another start or in other units.
_LOOK_ALIKES = {
    "answer": ("gt", "ground_truth", "correct", "correct_answer", "answer_index", "answer_idx", "expected"),
    "at": ("realtime", "time", "timestamp", "time_stamp", "stamp", "ask_time", "asked_at"),
    "choices": ("candidates", "option"),
}
_ALIKE = 0.8  # difflib's ratio, from which a word is taken for a misspelling
_LETTERED = re.compile(r"\(?([a-z])(?:[.):] ?(.*))?")  # b, (b), b) red


def with_known_keys(fields: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Respell keys such as `Choices` and `options`. One that only resembles an absent key is refused."""
    respelt: dict[str, Any] = {}
    for key, value in fields.items():
        name = _OTHER_NAMES.get(keyword(key), keyword(key))
        name = name if name in known else key
        if name in respelt:
            raise ValueError(f"'{key}' gives '{name}' a second time")
        respelt[name] = value
    absent = [name for name in known if name not in respelt]
    for key in respelt:
        if key not in known and (meant := _resembled(keyword(key), absent)):
            raise ValueError(
                f"there is no key '{key}'; did you mean '{meant}'? If it is your own, add \"{meant}\": null"
            )
    return respelt


def nearest(word: str, words: Collection[str]) -> str | None:
    """Return the one of `words` that a word is a misspelling of."""
    return next(iter(get_close_matches(word, words, n=1, cutoff=_ALIKE)), None)


def _resembled(key: str, names: Collection[str]) -> str | None:
    for name in names:
        if key in _LOOK_ALIKES.get(name, ()):
            return name
    return nearest(key, [name for name in names if not key.startswith(f"{name}_")])  # such as recording_id


def listed(choices: Any) -> Any:
    """Take {"A": "red", "B": "blue"} for a list."""
    if isinstance(choices, dict) and "".join(map(keyword, choices)) == ascii_lowercase[: len(choices)]:
        return list(choices.values())
    return choices


def choice_meant(answer: Any, choices: Sequence[Any]) -> Any:
    """Return the index of the choice that an answer names by its index, text, letter or truth."""
    if isinstance(answer, list) and len(answer) == 1:
        answer = answer[0]
    texts = [keyword(str(choice)) for choice in choices]
    if isinstance(answer, bool):
        words = ("yes", "true") if answer else ("no", "false")
        places = {place for place, text in enumerate(texts) if text in words}
        if len(places) != 1:
            raise ValueError(f"answer is {words[1]}, but no one choice is '{words[0]}'; give its index")
    elif isinstance(answer, str):
        places = _named(answer, choices, texts)
    elif isinstance(answer, int | float):
        places = {place for place, choice in enumerate(choices) if choice == answer}
        if not places:
            return answer
        if answer in range(len(choices)):
            places.add(int(answer))
    else:
        raise ValueError("answer must name one choice")
    if not places:
        raise ValueError(f"answer is {answer!r}, which is not a choice's text, letter or index")
    if len(places) > 1:
        both = " or ".join(repr(choices[place]) for place in sorted(places))
        raise ValueError(f"answer is {answer!r}, which could mean {both}; give the choice's letter or index")
    return places.pop()


def _named(answer: str, choices: Sequence[Any], texts: Sequence[str]) -> set[int]:
    wanted = keyword(answer)
    places = {place for place, choice in enumerate(choices) if choice == answer}
    if not places:
        for place, text in enumerate(texts):
            lettered = _LETTERED.fullmatch(text)
            if wanted == text or (lettered and wanted == lettered[2]):
                places.add(place)
    if lettered := _LETTERED.fullmatch(wanted):
        place = ascii_lowercase.index(lettered[1])
        if place < len(texts) and lettered[2] in (None, "", texts[place]):
            places.add(place)
    if not places and wanted in map(str, range(len(choices))):
        places.add(int(wanted))
    return places
