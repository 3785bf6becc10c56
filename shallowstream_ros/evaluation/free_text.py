"""Judges an answer that has no choices, by its words and by where its evidence was taken."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.serialising import to_json
from shallowstream_ros.types import Verdict

_PLACED = 0.5  # metres beyond a thing's own radius within which a find has placed it
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_SAME = {word: str(number) for number, word in enumerate(_NUMBERS.split())}
_ARTICLES = ("a", "an", "the")
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:\.\d+)?|[^\W\d_\u3040-\u9fff]+(?:'[a-z]+)?")


def judged(question: Question) -> bool:
    """Tell whether a question has no choices, and labels by which its answer can be called right or wrong."""
    labels = question.accept or question.reject or question.reference or question.position
    return not question.choices and bool(labels or question.kind == "unseen")


def refused(row: Mapping[str, Any]) -> bool:
    """Tell whether a result's reply was "I cannot tell"."""
    return bool(row.get("verdict") == to_json(Verdict.UNKNOWN))


def faults(
    question: Question, text: str, found: bool, position: Sequence[float] | None, unknown: bool = False
) -> list[str]:
    """Return what is wrong with the answer to a `judged` question. `position` is the one that it gives.

    `unknown` is for "I cannot tell", which is never right, and no false statement either.
    """
    if unknown:
        return ["could not tell"]
    if question.kind == "unseen":
        return ["unseen but found"] if found else []
    words = _words(text)
    accepted = any(_holds(words, phrase) for phrase in question.accept)
    if question.reference:
        accepted = accepted or set(_words(question.reference)).difference(_ARTICLES) <= set(words)
    if not found:
        expects_a_no = any(_words(phrase) == ["no"] for phrase in (*question.accept, question.reference))
        return [] if expects_a_no else ["seen but denied"]
    worded = bool(question.accept or question.reference)
    if (worded and not accepted) or any(_holds(words, phrase) for phrase in question.reject):
        return ["wrong answer"]
    if asks_place(question) and not placed(question, position):
        return ["wrong place"]
    return []


def asks_place(question: Question) -> bool:
    """Beside words to look for, a position only says where the thing was."""
    worded = question.choices or question.accept or question.reference
    return bool(question.position) and not worded and question.kind != "unseen"


def placed(question: Question, position: Sequence[float] | None) -> bool:
    return place_error(question, position) <= question.radius + _PLACED * question.finds


def place_error(question: Question, position: Sequence[float] | None) -> float:
    """Return the metres from the labelled position, in as many dimensions as that has."""
    return math.dist(question.position, position[: len(question.position)]) if position else math.inf


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return [_SAME.get(word, word.removesuffix("'s")) for word in _WORD.findall(plain)]


def _holds(words: list[str], phrase: str) -> bool:
    wanted = _words(phrase)
    return bool(wanted) and any(words[at : at + len(wanted)] == wanted for at in range(len(words)))
