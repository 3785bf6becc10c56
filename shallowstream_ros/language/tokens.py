"""Cuts a text into tokens, and gives each the word classes by which the grammar knows it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.lexicon import classes_of, is_listed, items, slips_of, spelt_out
from shallowstream_ros.requests import MAX_LESSONS, MAX_PLACES, MAX_TEXT_LENGTH

_LETTER = r"[^\W_\u3400-\u9fff]"
# The first alternative that fits is taken, and none looks far ahead, so a text is read once.
_TOKEN = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)"
    r"|(?P<clock>\d\d?(?::\d\d){1,2})"
    r"|(?P<number>\d+(?:,\d{3}(?!\d))*(?:\.\d+)?)"
    r"|(?P<topic>(?<!\S)/[a-z][a-z\d_/]*)"
    r"|[ap]\.m\b\.?|o'clock|'(?:s|re|ve|d|ll|m)\b"
    rf"|(?P<word>{_LETTER}+(?:[-_]{_LETTER}+)*(?:'t\b)?)"
    r"|\S",
    re.IGNORECASE,
)
_NOUN = frozenset({"@any", "@open", "@noun", "@han", "@detail"})
_PLAIN_MARKS = str.maketrans("`\u2018\u2019\u201c\u201d\u2212\u2013\u3002\u3001", "'''\"\"--.,")


@dataclass(frozen=True)
class Token:
    start: int
    end: int
    word: str
    """In lower case and in its usual spelling. For a named place, the name as it was given."""
    keys: frozenset[str]
    """What the grammar may call it: its word, and each of its classes after an "@"."""
    slips: frozenset[str] = frozenset()
    """The words that it may be a mistyping of."""


def normalised(text: str) -> str:
    """NFKC can make a text many times longer, so the limit is checked after it."""
    text = unicodedata.normalize("NFKC", text)
    if len(text) > MAX_TEXT_LENGTH:
        raise InvalidError(
            f"the text has {len(text)} characters once normalised; the limit is {MAX_TEXT_LENGTH}"
        )
    visible = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")  # as from a paste
    return " ".join(visible.split())


def tokens_of(text: str, places: Sequence[str] = (), taught: Sequence[str] = ()) -> list[Token]:
    """Cut a normalised text. The name of one of `places`, or one that was `taught`, becomes one token."""
    tokens = _joined(_cut(text), _by_words(places), frozenset({"@any", "@place"}))
    return _joined(tokens, _compounds() | _by_words(taught), _NOUN)


def _by_words(names: Sequence[str]) -> dict[tuple[str, ...], str]:
    return {_name_words(name): name for name in names}


@lru_cache(MAX_LESSONS + MAX_PLACES)
def _name_words(name: str) -> tuple[str, ...]:
    words = _words_of(unicodedata.normalize("NFKC", name))
    return words[1:] if len(words) > 1 and words[0] in ("the", "my", "our") else words


def _cut(text: str) -> list[Token]:
    tokens = []
    for found in _TOKEN.finditer(text.translate(_PLAIN_MARKS)):
        start, end = found.span()
        written = found[0].lower()
        words = spelt_out(written)
        for number, word in enumerate(words, 1):  # "didn't" is two words, which share its letters
            stop = end
            if number < len(words):
                stop = start + (len(word) if written.startswith(word) else 1)
            keys = {word, *classes_of(word, found.lastgroup)}
            if start and found[0].istitle() and not any(map(str.isdigit, word)) and not is_listed(word):
                keys.add("@capitalised")
            tokens.append(Token(start, stop, word, frozenset(keys), slips_of(word)))
            start = stop
    return tokens


def _joined(tokens: list[Token], phrases: dict[tuple[str, ...], str], keys: frozenset[str]) -> list[Token]:
    """Make one token of each run that spells a phrase, the longest first. Brackets in it are passed over."""
    lengths: dict[str, set[int]] = {}
    for phrase in filter(None, phrases):
        lengths.setdefault(phrase[0], set()).add(len(phrase))
    wordy = [at for at, token in enumerate(tokens) if "@bracket" not in token.keys]
    words = [tokens[at].word for at in wordy]
    joined = []
    done = 0
    for number, at in enumerate(wordy):
        for length in sorted(lengths.get(words[number], ()), reverse=True):
            phrase = tuple(words[number : number + length])
            if at >= done and phrase in phrases:
                last = wordy[number + len(phrase) - 1]
                joined += tokens[done:at]
                joined.append(Token(tokens[at].start, tokens[last].end, phrases[phrase], keys))
                done = last + 1
    return joined + tokens[done:]


def _words_of(text: str) -> tuple[str, ...]:
    return tuple(token.word for token in _cut(text) if "@bracket" not in token.keys)


@cache
def _compounds() -> dict[tuple[str, ...], str]:
    return {_words_of(phrase): phrase for phrase in items("compounds.txt")}
