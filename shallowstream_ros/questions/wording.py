"""What an English question says about time and place. Other languages get the best match."""

import re
from dataclasses import dataclass

from shallowstream_ros.requests import Order

_SEEING = r"(see|saw|seen|spot\w*|notice\w*|pass\w*|find|found|leave|left|put|appear\w*|time|sighting|place)"
_LATEST = re.compile(
    rf"\blast {_SEEING}\b|\b{_SEEING}\b.*\blast\W*$|\bmost recent|\blatest\b|^\W*where('s| is| are)\b"
)
_EARLIEST = re.compile(rf"\bfirst {_SEEING}\b|\b{_SEEING}\b.*\bfirst\W*$|\bearliest\b")
_WHEN = re.compile(
    r"^\W*(when (did|was|were|have|has)\b|(at )?what time (did|was|were) (you|we|i|it)\b|how long ago\b)"
)
_ONE_STEP = r"\b(what|who|where|which)\b[^,]*\b{}\b \w"
_LACKING = re.compile(
    r"(?:^|\s+)(?:without|with no|(?:who is |that is )?not (?:wearing|holding|carrying))\s+|^no\s+(?!one\b)",
    re.I,
)


def split_condition(condition: str) -> tuple[str, str]:
    """Return what a condition needs in view, and what it needs absent. Either may be empty."""
    parts = _LACKING.split(condition.strip(" .?"), maxsplit=1)
    return parts[0], "".join(parts[1:])


@dataclass(frozen=True)
class Wording:
    order: Order
    wants_earlier: bool
    """It asks what came before the thing that it names."""
    wants_later: bool
    asks_when: bool
    asks_where: bool

    @classmethod
    def of(cls, question: str) -> "Wording":
        text = question.lower()
        order = (
            Order.EARLIEST if _EARLIEST.search(text) else Order.LATEST if _LATEST.search(text) else Order.BEST
        )
        return cls(
            order,
            wants_earlier=bool(
                re.search(_ONE_STEP.format("before"), text) or re.match(r"\W*(just )?before\b", text)
            ),
            wants_later=bool(
                re.search(_ONE_STEP.format("after"), text) or re.match(r"\W*(just )?after\b", text)
            ),
            asks_when=bool(_WHEN.search(text)),
            asks_where=bool(re.search(r"\bwhere\b", text)),
        )
