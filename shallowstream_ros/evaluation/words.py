"""Splits a label or a reply into words, spelling alike those that mean the same."""

import re
import unicodedata
from decimal import Decimal

_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: number for number, word in enumerate(_NUMBER_WORDS.split())}
_TENS = {word: 10 * number for number, word in enumerate(_TENS_WORDS.split(), 2)}
_DIGITS = {word: str(number) for word, number in (_SMALL | _TENS).items()}
_COMPOUND = re.compile(rf"\b({'|'.join(_TENS)})[- ]({'|'.join(list(_SMALL)[1:10])})\b")  # twenty-one
# A hyphen that follows a letter or a digit, as in "D-10", is no minus.
_NUMBER = re.compile(r"(?:(?<![\w-])-)?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(rf"[\u3040-\u9fff]|{_NUMBER.pattern}|[^\W\d_\u3040-\u9fff]+(?:'[a-z]+)?")
# "A" is an article before another word, in lower case or at a sentence's start. Elsewhere it is a letter.
_ARTICLE = re.compile(r"\b(?i:an|the)\b|(?:\ba|(?:^|(?<=[.!?] ))A)(?= +\w)")


def keyword(text: str) -> str:
    """Give one spelling to a word in capitals, in full-width letters or with a full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).rstrip(".").casefold()


def words_of(text: str) -> list[str]:
    """Articles are left out, and "Two", "2" and "2.0" are one word."""
    plain = unicodedata.normalize("NFKC", text).strip().replace("\u2019", "'").replace("\u2212", "-")
    plain = _ARTICLE.sub(" ", plain).casefold()
    plain = _COMPOUND.sub(lambda parts: str(_TENS[parts[1]] + _SMALL[parts[2]]), plain)
    words: list[str] = []
    for word in _WORD.findall(plain):
        word = _DIGITS.get(word, word.removesuffix("'s"))
        if is_number(word):
            number = Decimal(word.replace(",", ""))
            if words[-1:] == ["minus"]:
                words.pop()
                number = -number
            word = f"{number.normalize():f}"
        words.append(word)
    return words


def is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word))
