"""Recognises the choices that the memory can pick by itself: yes, no, and "unable to answer"."""

import re
from collections.abc import Sequence

YES = re.compile(r"(yes|true|是的?|有)\W*$")
NO = re.compile(r"(no|false|不是|没有|否)\W*$")
UNABLE = re.compile(
    r"(i am |i'm |i |it )?(unable to|not able to|impossible to|cannot|can ?not|can't|do not|don't)"
    r" (be )?(answer|tell|say|know|determin|decide)"
    r"|(unknown|unclear|unanswerable|not sure|not seen|not shown|not visible)\W*$"
    r"|(not enough|insufficient) (information|evidence)|无法|不知道|不确定"
)


def index_of(kind: re.Pattern[str], choices: Sequence[str]) -> int | None:
    """Return the place of the first choice that is of a kind: `YES`, `NO` or `UNABLE`."""
    for index, choice in enumerate(choices):
        if kind.match(choice.strip().lower().replace("\u2019", "'")):
            return index
    return None
