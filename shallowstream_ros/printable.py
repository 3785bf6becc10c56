"""Makes text from a recording, a memory or a model safe to show in a terminal or a log."""

import re

_UNSAFE = re.compile(
    "["
    "\x00-\x1f\x7f-\x9f"  # control characters, with which every escape sequence starts
    "\u2028\u2029"  # Unicode's own line breaks
    "\u202a-\u202e\u2066-\u2069"  # marks that reorder the text after them
    "\ud800-\udfff"  # the bytes of a file's name that are not UTF-8
    "]"
)


def printable(text: str) -> str:
    """Return one line, with each character that a terminal would act on spelt as Python spells it."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable_lines(text: str) -> str:
    """As `printable`, for prose that keeps its line breaks."""
    return "\n".join(printable(line) for line in text.split("\n"))
