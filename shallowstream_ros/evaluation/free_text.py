"""Judges an answer that has no choices, by its words and by where its evidence was taken."""

import math
import re
from collections.abc import Sequence

from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.words import is_number, keyword, words_of
from shallowstream_ros.types import Verdict

_PLACED = 0.5  # metres beyond a thing's own radius within which a find has placed it
_YES = ("yes", "true", "是", "是的", "有")
_NO = ("no", "false", "不是", "没有", "否")
_NOTHING = ("0", "none", "nothing", "nobody")  # labels that "I have not seen that" agrees with
_CLAUSE_END = re.compile(r"[,.;:!，。]")  # noqa: RUF001 - Chinese punctuation


def judged(question: Question) -> bool:
    """Tell whether a question has no choices, and labels by which its answer can be called right or wrong."""
    labels = question.accept or question.reject or question.reference or question.position
    return not question.choices and bool(labels or question.kind == "unseen")


def faults(
    question: Question,
    text: str,
    found: bool,
    position: Sequence[float] | None,
    verdict: Verdict = Verdict.NONE,
) -> list[str]:
    """Return what is wrong with the answer to a `judged` question. `position` is the one that it gives.

    "I cannot tell" is never right, and no false statement either.
    """
    if verdict == Verdict.UNKNOWN:
        return ["could not tell"]
    if question.kind == "unseen":
        return ["unseen but found"] if found else []
    if verdict == Verdict.NONE:
        verdict = verdict_in(text) if found else Verdict.NO
    words = words_of(text)
    accepted = any(_agrees(phrase, words, found, verdict, whole=False) for phrase in question.accept)
    if question.reference:
        accepted = accepted or _agrees(question.reference, words, found, verdict, whole=True)
    if not (found or accepted):
        return ["seen but denied"]
    worded = bool(question.accept or question.reference)
    if (worded and not accepted) or any(_holds(words, words_of(phrase)) for phrase in question.reject):
        return ["wrong answer"]
    if asks_place(question) and not placed(question, position):
        return ["wrong place"]
    return []


def verdict_in(text: str) -> Verdict:
    """Return the yes or no that a text opens with. "No parking" has none."""
    opening = keyword(_CLAUSE_END.split(text, 1)[0])
    if opening in _YES:
        return Verdict.YES
    return Verdict.NO if opening in _NO else Verdict.NONE


def _agrees(label: str, words: list[str], found: bool, verdict: Verdict, whole: bool) -> bool:
    """A label is the `whole` answer, as a reference is, or else a phrase to look for in it."""
    wanted = words_of(label)
    expected = verdict_in(label) if whole or keyword(label) in _YES + _NO else Verdict.NONE
    if Verdict.NONE not in (expected, verdict):
        return verdict == expected
    if verdict == Verdict.NO and len(wanted) == 1 and wanted[0] in _NOTHING:
        return True
    if not found:
        return False
    if not whole:
        return _holds(words, wanted)
    if len(wanted) == 1 and is_number(wanted[0]):  # later numbers are times and places
        return wanted[0] == next(filter(is_number, words), None)
    return set(wanted) <= set(words)


def asks_place(question: Question) -> bool:
    """Beside words to look for, a position only says where the thing was."""
    worded = question.choices or question.accept or question.reference
    return bool(question.position) and not worded and question.kind != "unseen"


def placed(question: Question, position: Sequence[float] | None) -> bool:
    limit = question.within
    if limit is None:
        limit = question.radius + _PLACED if question.finds else question.radius
    return place_error(question, position) <= limit


def place_error(question: Question, position: Sequence[float] | None) -> float:
    """Return the metres from the labelled position, in as many dimensions as that has."""
    return math.dist(question.position, position[: len(question.position)]) if position else math.inf


def _holds(words: list[str], phrase: list[str]) -> bool:
    return any(words[at : at + len(phrase)] == phrase for at in range(len(words)))
