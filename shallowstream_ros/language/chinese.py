"""Puts the Chinese names of common things into English, which the models know better."""

import re
from functools import cache
from importlib.resources import files

_FILLER = "的|一?[个把辆只张台]"


@cache
def _english() -> dict[str, str]:
    text = (files(__package__) / "data" / "chinese_names.txt").read_text(encoding="utf-8")
    entries = re.findall(r"([a-z][a-z -]*) ((?:t?[\u3400-\u9fff]+ ?)+)", text)
    return {word: english for english, words in entries for word in words.split()}


def in_english(name: str) -> str:
    """Translate qualities followed by a thing. A name with any other word in it gives nothing."""
    english = _english()
    word = "|".join(sorted(english, key=len, reverse=True))
    if name.isascii() or re.sub(f"{word}|{_FILLER}| ", "", name.lower()):
        return ""
    words = [english[found] for found in re.findall(word, name.lower())]
    # Two things side by side are one word that the list lacks, as "fire" and "car" are a train.
    if not words or not set(words[:-1]) <= set(_qualities()):
        return ""
    return " ".join(words)


def _qualities() -> list[str]:
    """They come first in the list, up to the first thing."""
    names = list(_english().values())
    return names[: names.index("person")]
