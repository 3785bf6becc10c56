"""What a question asks for. A plan is plain data, made from the words alone."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from shallowstream_ros.language.plan import NEAR_RADIUS
from shallowstream_ros.questions.planner import planner
from shallowstream_ros.questions.times import take_times
from shallowstream_ros.requests import Order

_NUMBER = r"(-?\d+(?:\.\d+)?)"
_TO = r"(?:\b(?:near|around|at|by|in|inside|from|close to|next to) |在)"
_POINT = re.compile(
    rf"(?:\bwithin {_NUMBER} ?(?:m|metres?|meters?) of |{_TO})?(?:the )?(?:position |point )?"
    rf"(?:\(?(?<![a-z])x ?[=:]? ?{_NUMBER} ?(?:,|and)? ?y ?[=:]? ?{_NUMBER}\)?|\({_NUMBER}, ?{_NUMBER}\))"
    r"(?:附近)?",
    re.IGNORECASE,
)
_ORDERS = {
    Order.NEAREST: r"\b(nearest|closest)\b|最近的",
    Order.EARLIEST: r"\b(first|earliest|earlier|sooner|start|beginning)\b|第一次|最早|先",
    Order.LATEST: r"\b(last|latest|later|end|most recent(ly)?|more recently)\b|最后|上次|最近|后",
}
_NEAREST = r"^(the )?(nearest|closest) |^(离\w)?最近的"
_ANYTHING = r"(any|some)thing( (else|new|odd|unusual|strange|suspicious|interesting|important))?"
_SIDES = {
    "before": r"\b(before|earlier than|preced\w+|led up)\b|[之以]前",
    "after": r"\b(after|later than|follow\w*|next(?! to)|then)\b|[之以]后",
}
_IN_ORDER = "|".join([*_ORDERS.values(), *_SIDES.values(), r"\b(order|sequence|prior|ahead)\b|[前早晚]|顺序"])
_SEEING = r"\b(see|seen|saw|spot|spotted|notice|noticed|pass|passed|there)\b|看到|看见|见过|有"
_ARRIVING = r"\b(appear|arrive|(turn|show) up|come in)\b"


class Kind(Enum):
    SEEN = "seen"
    WHERE = "where"
    WHEN = "when"
    DURATION = "duration"
    TIMES = "times"
    """How often a thing was seen."""
    ORDER = "order"
    """Which of two things came first."""
    BESIDE = "beside"
    """What came before or after a thing."""
    COUNT = "count"
    LOOK = "look"
    """Anything else that a picture can tell."""
    SUMMARY = "summary"
    CHANGE = "change"
    WHEREABOUTS = "whereabouts"
    """Where the robot itself was."""
    OTHER = "other"


@dataclass(frozen=True)
class Plan:
    kind: Kind
    things: tuple[str, ...]
    """Two for an order, or for whether either was seen."""
    question: str
    """Without its times and places, which mean nothing to a model that looks at a frame."""
    order: Order
    """Which sighting it wants. BEST where it does not say."""
    relations: frozenset[str]
    """Which of "before" and "after" it holds."""
    times: tuple[str, ...]
    near: tuple[float, float, float] | None
    """x, y and a radius."""
    place: str
    """A named place that it is about."""
    chinese: bool

    @property
    def thing(self) -> str:
        return self.things[0] if self.things else ""


def plan_of(question: str, places: Sequence[str] = ()) -> Plan:
    """`places` are the names that places have been given."""
    text, place, near = " ".join(unicodedata.normalize("NFKC", question).split()), "", None
    for name in sorted(places, key=len, reverse=True):
        ending = r"(?![a-z\d'])(?:里|附近)?"
        if found := re.search(
            rf"{_TO}(?:the )?{re.escape(unicodedata.normalize('NFKC', name))}{ending}", text, re.IGNORECASE
        ):
            text, place = text.replace(found[0], " "), name
            break
    if found := _POINT.search(text):
        x, y = (float(number) for number in found.groups()[1:] if number)
        text, near = text.replace(found[0], " "), (x, y, abs(float(found[1] or NEAR_RADIUS)))
    text, times = take_times(text)
    text = re.sub(r" (?=[?.!,])", "", " ".join(text.split())).strip(", ")
    kind, things = _read(text, places)
    around = text.lower()
    for thing in things:
        around = around.replace(thing.lower(), " ")
    order = next((order for order, words in _ORDERS.items() if re.search(words, around)), Order.BEST)
    if order == Order.BEST and kind == Kind.WHEN and re.search(_ARRIVING, around):
        order = Order.EARLIEST
    relations = frozenset(side for side, words in _SIDES.items() if re.search(words, around))
    chinese = bool(re.search(r"[\u3400-\u9fff]", question))
    return Plan(kind, tuple(things), text, order, relations, times, near, place, chinese)


def _read(text: str, places: Sequence[str]) -> tuple[Kind, list[str]]:
    """Return the planner's reading, with the corrections that follow from what each handler can do."""
    name, things = planner().read(text)
    kind, things = Kind(name), [re.sub(_NEAREST, "", thing, flags=re.IGNORECASE) for thing in things]
    thing, text = things[0].casefold() if things else "", text.casefold()
    if kind == Kind.SEEN and (re.fullmatch(_ANYTHING, thing) if thing else re.search(_ANYTHING, text)):
        return Kind.SUMMARY, []
    if not thing:
        return kind, ["someone"] if kind == Kind.LOOK and re.match(r"\W*who\b", text) else []
    if kind == Kind.ORDER and not re.search(_IN_ORDER, text):  # two things, but no word for their order
        return (Kind.SEEN, things) if re.search(_SEEING, text) else (Kind.LOOK, things[:1])
    either = rf"{re.escape(thing)},? or (?!not?\b|something\b|anything\b)"
    if kind == Kind.SEEN and re.search(either, text):  # the planner marks one name, so read the other alone
        return kind, things + planner().read(re.sub(either, "", text))[1][:1]
    if kind == Kind.WHERE:  # a place's name, such as "room 12", may have been read only in part
        whole = (p for p in places if f" {p}".casefold().endswith(f" {thing}") and p.casefold() in text)
        return kind, [next(whole, things[0])]
    # A summary would pass over the thing, and to have seen the van is no answer to "Did the van have a dent?"
    if kind == Kind.SUMMARY or (
        kind == Kind.SEEN and re.search(rf"{re.escape(thing)} have (?!you|been)", text)
    ):
        return Kind.LOOK, things
    if kind == Kind.LOOK and re.match(rf"\W*(what|which) {re.escape(thing)}", text):
        return kind, [f"the {things[0]}"]
    return kind, things
