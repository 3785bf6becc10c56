"""Cuts a text into tokens, and gives each the word classes by which the grammar knows it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib.resources import files

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.requests import MAX_TEXT_LENGTH

HAN = re.compile(r"[\u3400-\u9fff]")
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
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2212\u2013\u3002\u3001", "''\"\"--.,")
_MOST_DIGITS = 12
_LIKE = 0.87  # how alike a word must be to one of the class `misspelt`, to be taken for it
_NOT_IN_A_PICTURE = frozenset({"@timing", "@negation", "@logic", "@punctuation", "@determiner"})


@dataclass(frozen=True)
class Token:
    start: int
    end: int
    word: str
    """In lower case and in its usual spelling. For a named place, the name as it was given."""
    keys: frozenset[str]
    """What the grammar may call it: its word, and each of its classes after an "@"."""


def data(name: str) -> list[str]:
    """Return the entries of a data file. An indented line continues the one before it."""
    text = (files(__package__) / "data" / name).read_text(encoding="utf-8")
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return "\n".join(lines).replace("\n ", " ").splitlines()


def normalised(text: str) -> str:
    """NFKC can make a text many times longer, so the limit is checked after it."""
    text = unicodedata.normalize("NFKC", text)
    if len(text) > MAX_TEXT_LENGTH:
        raise InvalidError(
            f"the text has {len(text)} characters once normalised; the limit is {MAX_TEXT_LENGTH}"
        )
    return " ".join(text.split())


def tokens_of(text: str, places: Sequence[str] = ()) -> list[Token]:
    """Cut a normalised text. The name of one of `places` becomes a single token."""
    names = {}
    for place in places:
        words = _words_of(unicodedata.normalize("NFKC", place))
        if len(words) > 1 and words[0] == "the":
            words = words[1:]
        names[words] = place
    tokens = _joined(_cut(text), names, frozenset({"@any", "@place"}))
    return _joined(tokens, _compounds(), frozenset({"@any", "@open", "@noun", "@han", "@detail"}))


def _cut(text: str) -> list[Token]:
    tokens = []
    for found in _TOKEN.finditer(text.translate(_PLAIN_MARKS)):
        start, end = found.span()
        written = found[0].lower()
        *first, last = _spellings().get(written, [written])
        for word in first:  # "didn't" is two words
            stop = start + (len(word) if written.startswith(word) else 1)
            tokens.append(_token(start, stop, word, found.lastgroup))
            start = stop
        tokens.append(_token(start, end, last, found.lastgroup))
    return tokens


def _token(start: int, end: int, word: str, shape: str | None) -> Token:
    classes = _classes()
    if shape == "word" and word not in classes:
        word = next(iter(get_close_matches(word, _often_misspelt(), 1, _LIKE)), word)
    keys = {"@any", *classes.get(word, ())}
    if shape in ("date", "clock", "topic") or (shape == "number" and len(word) <= _MOST_DIGITS):
        keys.add(f"@{shape}")
    elif all("@numeral" in classes.get(part, ()) for part in word.split("-")):
        keys.add("@numeral")
    elif HAN.match(word):
        if "@closed" not in keys:
            keys.add("@han")
    elif shape == "word" and _is_english(word):
        keys |= _open_classes(word, keys)
    if keys & {"@open", "@closed", "@number", "@numeral", "@han"} and not keys & _NOT_IN_A_PICTURE:
        keys.add("@detail")
    return Token(start, end, word, frozenset({word, *keys}))


def _is_english(word: str) -> bool:
    """Accents are allowed. A negating prefix is not, since a search would pass over it."""
    return unicodedata.normalize("NFD", word)[0].isascii() and not word.startswith(("non-", "not-"))


def _open_classes(word: str, listed: set[str]) -> set[str]:
    """A word that is not listed as closed may be in a name. Its ending tells if it is likely a verb's."""
    if "@closed" in listed:
        return set()
    if "@noun" in listed:
        return {"@open"}
    if len(word) > 4 and word.endswith("ing"):
        return {"@open", "@ing"}
    if len(word) > 4 and word.endswith("ed") and not word.endswith(("eed", "bed")):
        return {"@open", "@ed"}
    if listed & {"@quality", "@ed"}:
        return {"@open"}
    if word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return {"@open", "@noun", "@plural"}
    return {"@open", "@noun"}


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
def _classes() -> dict[str, set[str]]:
    classes: dict[str, set[str]] = {}
    for entry in data("words.txt"):
        names, _, words = entry.partition(": ")
        for word in words.split():
            classes.setdefault(word, set()).update(f"@{name}" for name in names.split())
    return classes


@cache
def _often_misspelt() -> list[str]:
    return [word for word, classes in _classes().items() if "@misspelt" in classes]


@cache
def _spellings() -> dict[str, list[str]]:
    spellings = {}
    for entry in data("spellings.txt"):
        for item in entry.split(", "):
            written, *words = item.split()
            spellings[written] = words
    return spellings


@cache
def _compounds() -> dict[tuple[str, ...], str]:
    phrases = [phrase for entry in data("compounds.txt") for phrase in entry.split(", ")]
    return {_words_of(phrase): phrase for phrase in phrases}
