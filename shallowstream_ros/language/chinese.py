"""Puts the Chinese names of common things into English, which the models know better."""

import re
from functools import cache

from shallowstream_ros.language.lexicon import items

_FILLER = "的|一?[个把辆只张台]"  # the particle after a quality, and measure words


def in_english(name: str) -> str:
    """Translate qualities followed by a thing. A name with any other word in it gives nothing."""
    qualities = _english("chinese_qualities.txt")
    english = qualities | _english("chinese_names.txt")
    any_word = "|".join(sorted(english, key=len, reverse=True))
    if name.isascii() or re.sub(f"{any_word}|{_FILLER}| ", "", name.lower()):
        return ""
    words = re.findall(any_word, name.lower())
    # Two things side by side are one word that the list lacks, as "fire" and "car" are a train.
    if not all(word in qualities for word in words[:-1]):
        return ""
    return " ".join(english[word] for word in words)


@cache
def _english(name: str) -> dict[str, str]:
    english: dict[str, str] = {}
    for item in items(name):
        words = item.split()
        meaning = " ".join(word for word in words if word.isascii())
        english |= {word: meaning for word in words if not word.isascii()}
    return english
