"""How words that are asked for compare with words that a camera read."""

import re
import unicodedata
from dataclasses import replace
from difflib import SequenceMatcher
from enum import IntEnum

from shallowstream_ros.language.lexicon import HAN
from shallowstream_ros.language.naming import with_article, without_article
from shallowstream_ros.language.plan import Kind, Mention, Plan, Role, Word

_SIGNS = (
    "sign signs label labels tag sticker notice plate nameplate placard poster banner board text word words"
)
_CODES = "code barcode number writing 牌子 标牌 标志 标签 门牌"
_LEAST_PART = 4  # letters, from which a word is also found inside a longer one
_LEAST_MISREAD = 8  # letters, from which one of them may have been misread
_LIKE = 0.87
_LEAST_IDENTIFIER = 3  # characters, from which it needs no word beside it


class Fit(IntEnum):
    NONE = 0
    LOOSE = 1
    EXACT = 2


def words_in(text: str) -> list[str]:
    """Each has only its letters and digits, in lower case. Each Chinese character is a word."""
    spaced = HAN.sub(r" \g<0> ", unicodedata.normalize("NFKC", text).casefold())
    words = ("".join(filter(str.isalnum, word)) for word in re.split(r"[\s:;|()\[\]]+", spaced))
    return [word for word in words if word]


def key_of(text: str) -> str:
    """Return what two readings of one text have in common, whatever their case and separators."""
    return "".join(words_in(text))


def is_identifier(text: str) -> bool:
    return any(map(str.isdigit, text))


def fit(asked: str, read: str) -> Fit:
    """Words may match loosely. One with a digit must be the same, and whole: D-10 is not in D-100."""
    wanted, words = words_in(asked), words_in(read)
    if not wanted:
        return Fit.NONE
    if _is_a_run("".join(wanted), words):
        return Fit.EXACT
    if HAN.search(asked) or (is_identifier(asked) and any(len(word) < 2 for word in wanted)):
        return Fit.NONE
    return Fit.LOOSE if all(_is_near(word, words) for word in wanted) else Fit.NONE


def are_alike(one: str, other: str) -> bool:
    """Tell whether two readings may be of one line, if nothing else speaks against it."""
    one, other = sorted([key_of(one), key_of(other)], key=len)
    return (len(one) > 1 and one in other) or SequenceMatcher(None, one, other).ratio() >= 0.6


def is_a_sign(name: str) -> bool:
    """Tell whether a name means no more than whatever bears some text."""
    return without_article(name).lower() in (*_SIGNS.split(), *_CODES.split(), "qr code", "bar code")


def words_on(name: str) -> str:
    """Return "exit" for "an exit sign". It may be what the sign says, or what it looks like."""
    *before, noun = without_article(name).split() or [""]
    return " ".join(before) if is_a_sign(noun) and not is_a_sign(name) else ""


def with_quotation(plan: Plan, text: str) -> Plan:
    """Take a name that can only be known by reading, such as "bay D-15" or "the EXIT sign", as quoted."""
    if plan.quoted or len(plan.things) > 1:
        return plan
    if not plan.things:
        if plan.kind != Kind.WHERE or not is_identifier(plan.unknown_place):
            return plan
        words = tuple(
            Word(word.text, Role.QUOTED) if word.role == Role.PLACE else word for word in plan.words
        )
        quoted = _identifier_in(plan.unknown_place.removeprefix("the "))
        return replace(plan, words=words, things=(Mention("a sign"),), quoted=quoted, unknown_place="")
    (thing,) = plan.things
    name, said = without_article(thing.name), words_on(thing.name)
    if is_identifier(said) or (said.isupper() and not text.isupper()):
        return replace(plan, things=(replace(thing, name=with_article(name.split()[-1])),), quoted=said)
    if name and is_identifier(name.split()[-1]) and not HAN.search(name):
        return replace(plan, things=(replace(thing, name="a sign"),), quoted=_identifier_in(name))
    return plan


def _identifier_in(name: str) -> str:
    """A door that says "204" is room 204, but a "3" could be anything."""
    last = name.split()[-1]
    is_whole = len(key_of(last)) >= _LEAST_IDENTIFIER and all(len(word) > 1 for word in name.split())
    return last if is_whole else name


def _is_a_run(key: str, words: list[str]) -> bool:
    """Tell whether some neighbouring words spell a key between them."""
    for start in range(len(words)):
        spelt = ""
        for word in words[start : start + len(key)]:
            spelt += word
            if spelt == key:
                return True
    return False


def _is_near(word: str, words: list[str]) -> bool:
    if is_identifier(word) or len(word) < _LEAST_PART:
        return _is_a_run(word, words)
    if any(word in other for other in words):
        return True
    return len(word) >= _LEAST_MISREAD and any(
        SequenceMatcher(None, word, other).ratio() >= _LIKE for other in words
    )
