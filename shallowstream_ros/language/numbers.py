"""The value of a number that is written in digits, in English words or in Chinese."""

from collections.abc import Sequence
from functools import cache

from shallowstream_ros.language.lexicon import items


def value_of(words: Sequence[str]) -> float:
    """Read "two hundred and five", "- 3.5" or "二 十 五". Raises ValueError for "twenty twenty"."""
    if words[0] == "-":
        return -value_of(words[1:])
    if words[0][0].isdigit():
        return float(words[0].replace(",", ""))
    total = 0.0
    for word in "-".join(words).split("-"):
        if word in ("a", "and", "零"):
            continue
        value = _values()[word]
        if value >= 100 or word == "十":
            smaller = total % value
            total += (smaller or 1) * value - smaller
        elif total % (10 if value < 10 else 100):
            raise ValueError(f"{' '.join(words)} is no number")
        else:
            total += value
    return total


@cache
def _values() -> dict[str, int]:
    rows = map(str.split, items("numbers.txt"))
    return {word: int(value) for value, *words in rows for word in words}
