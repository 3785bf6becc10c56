"""What is known of single words: their usual spelling and their classes, from the lists in `data/`."""

import re
import unicodedata
from difflib import get_close_matches
from functools import cache
from importlib.resources import files

HAN = re.compile(r"[\u3400-\u9fff]")
"""A Chinese character."""
_MOST_DIGITS = 12
_LEAST_LIKENESS = 0.87  # of an unknown word to one of the class `misspelt`, to be taken for it
_NOT_IN_A_PICTURE = frozenset({"@timing", "@negation", "@logic", "@punctuation", "@determiner"})


def entries(name: str) -> list[str]:
    """Return the entries of a data file. An indented line continues the one before it."""
    text = (files(__package__) / "data" / name).read_text(encoding="utf-8")
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return "\n".join(lines).replace("\n ", " ").splitlines()


def items(name: str) -> list[str]:
    """Return the items of a data file in which commas part them."""
    return [item for entry in entries(name) for item in entry.split(", ")]


def spelt_out(written: str) -> list[str]:
    """Return the words, in their usual spelling, for one in lower case: "did" and "not" for "didnt"."""
    if written in _spellings():
        return _spellings()[written]
    if written in _classes():
        return [written]
    return get_close_matches(written, _words_in("@misspelt"), 1, _LEAST_LIKENESS) or [written]


def classes_of(word: str, shape: str | None) -> set[str]:
    """`shape` is "word", "number", "date", "clock" or "topic", and None for anything else."""
    listed = _classes()
    classes = {"@any", *listed.get(word, ())}
    if shape in ("date", "clock", "topic") or (shape == "number" and len(word) <= _MOST_DIGITS):
        classes.add(f"@{shape}")
    elif all("@numeral" in listed.get(part, ()) for part in word.split("-")):
        classes.add("@numeral")
    elif "@closed" not in classes and HAN.match(word):
        classes.add("@han")
    elif "@closed" not in classes and shape == "word" and _is_english(word):
        classes |= _classes_by_ending(word, classes)
    if classes & {"@open", "@closed", "@number", "@numeral", "@han"} and not classes & _NOT_IN_A_PICTURE:
        classes.add("@detail")
    return classes


def is_listed(word: str) -> bool:
    return word in _classes()


def slips_of(word: str) -> frozenset[str]:
    """Return the short words of a question that an unlisted word may be a slip of the finger for."""
    if is_listed(word):
        return frozenset()
    shortened = _less_a_letter(word)
    return frozenset(meant for meant in _words_in("@mistyped") if shortened & _less_a_letter(meant))


def _less_a_letter(word: str) -> set[str]:
    """Two words share one of these if a letter of one was dropped, added, changed or moved."""
    return {word[:at] + word[at + 1 :] for at in range(len(word) + 1)}


def _is_english(word: str) -> bool:
    """Accents are allowed. A search would pass over the "non-" of "non-slip", and "five-ish" is a time."""
    return (
        unicodedata.normalize("NFD", word)[0].isascii()
        and not word.startswith(("non-", "not-"))
        and not word.endswith("-ish")
    )


def _classes_by_ending(word: str, listed: set[str]) -> set[str]:
    """A word that is not closed may be in a name. Its ending tells whether it can be the name's last."""
    if "@noun" in listed:
        return {"@open"}
    if len(word) > 5 and word.endswith(
        "est"
    ):  # "the thickest book" takes a comparison, which no search makes
        return {"@closed"}
    if word.endswith("less") or (word.startswith("un") and word.endswith("ed") and "under" not in word):
        return {"@closed", "@ed"}  # a search for "an unmasked man" finds masks, but a look may be asked of it
    if len(word) > 4 and word.endswith("ing"):
        return {"@open", "@ing"}
    if len(word) > 4 and word.endswith("ed") and not word.endswith(("eed", "bed")):
        return {"@open", "@ed"}
    if len(word) > 4 and word.endswith("ly") and not word.endswith("fly"):
        return {"@open", "@adverb"}
    if listed & {"@quality", "@ed"}:
        return {"@open"}
    if word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return {"@open", "@noun", "@plural"}
    return {"@open", "@noun"}


@cache
def _classes() -> dict[str, set[str]]:
    classes: dict[str, set[str]] = {}
    for entry in entries("words.txt"):
        names, _, words = entry.partition(": ")
        for word in words.split():
            classes.setdefault(word, set()).update(f"@{name}" for name in names.split())
    return classes


@cache
def _words_in(name: str) -> list[str]:
    return [word for word, classes in _classes().items() if name in classes]


@cache
def _spellings() -> dict[str, list[str]]:
    return {written: words for written, *words in map(str.split, items("spellings.txt"))}
