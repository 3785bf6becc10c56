"""What a question asks for. A plan is plain data, in which every word of the question has a role."""

from dataclasses import dataclass
from enum import Enum, auto

from shallowstream_ros.requests import Order
from shallowstream_ros.types import ChangeKind

NEAR_RADIUS = 2.0
"""Metres around a point or a named place, where no radius is given."""


class Kind(Enum):
    SEEN = auto()
    """Whether a thing was seen, or is in view."""
    WHERE = auto()
    WHEN = auto()
    DURATION = auto()
    TIMES = auto()
    """How often a thing was seen."""
    ORDER = auto()
    """Which of two things came first."""
    BESIDE = auto()
    """What came before or after a thing."""
    COUNT = auto()
    LOOK = auto()
    """Anything else that one picture can tell. The answerer is given the question's own words."""
    READ = auto()
    """What is written on a thing, or what a gauge shows."""
    ACTION = auto()
    """What a thing did, or is doing, which takes more than one picture."""
    STILL = auto()
    """Whether a thing is still where it was. With `negated`, whether it has left."""
    INVENTORY = auto()
    """A list of everything that is in a place or on a thing."""
    SUMMARY = auto()
    CHANGE = auto()
    WHEREABOUTS = auto()
    """Where the robot itself was."""
    DISTANCE = auto()
    """How far a thing or a place is from the robot."""
    TRAVELLED = auto()
    STOPPED = auto()
    TURNED = auto()
    WATCH = auto()
    """A wish to be told when something happens."""
    OTHER = auto()


class Role(Enum):
    FILLER = auto()
    """It cannot change the answer."""
    ASKING = auto()
    """It says which kind of question this is."""
    NAME = auto()
    ANCHOR = auto()
    """It places a thing by another: "next to the lemon"."""
    DETAIL = auto()
    """It asks or says something that only a look at a picture can settle: "open", "what colour"."""
    QUOTED = auto()
    TIME = auto()
    PLACE = auto()
    CAMERA = auto()
    ORDER = auto()
    TENSE = auto()
    QUANTIFIER = auto()
    """It says whether all of the things are meant, or any."""
    NEGATION = auto()
    UNREAD = auto()


class Relation(Enum):
    """How a thing stands to the others that place it."""

    NEAR = auto()
    IN = auto()
    ON = auto()
    UNDER = auto()
    ABOVE = auto()
    LEFT = auto()
    RIGHT = auto()
    BEHIND = auto()
    IN_FRONT = auto()
    BETWEEN = auto()
    OTHER = auto()
    """Any other, or several, or one with more said about it."""


class Tense(Enum):
    PAST = auto()
    PRESENT = auto()
    """As things were last seen: "Is the laptop open?"."""
    NOW = auto()
    """In a camera's view at this moment: "Can you see a laptop now?"."""


@dataclass(frozen=True)
class Word:
    """One or more words that belong together, as the user wrote them."""

    text: str
    role: Role


@dataclass(frozen=True)
class Mention:
    name: str
    """With its qualities and its article: "a red toolbox"."""
    anchor: str = ""
    """The words that place it by another thing: "on the desk"."""
    landmarks: tuple[str, ...] = ()
    """The other things in those words: "a desk"."""
    relation: Relation = Relation.OTHER
    lacks: str = ""
    """What it is said to be without: "a hard hat". The plan is then `negated`."""


@dataclass(frozen=True)
class Plan:
    kind: Kind
    words: tuple[Word, ...]
    question: str
    """Without its times, places and cameras, which mean nothing to a model that looks at a frame."""
    things: tuple[Mention, ...] = ()
    every: bool = False
    """Whether all of `things` are meant. Otherwise any one will do."""
    negated: bool = False
    tense: Tense = Tense.PAST
    order: Order = Order.BEST
    """Which sighting it wants. BEST where it does not say."""
    side: str = ""
    """Either "before" or "after": of the first thing against the second, or of what is asked about."""
    times: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    """Named places, which all limit it."""
    unknown_place: str = ""
    """Words for a place that has not been given that name: "the boiler room"."""
    near: tuple[float, float, float] | None = None
    """x, y and a radius."""
    cameras: tuple[str, ...] = ()
    quoted: str = ""
    yes_or_no: bool = False
    """Whether a look is to answer yes or no: "Is the laptop open?", and not "open or closed?"."""
    asks_for_a_name: bool = False
    """Whether a place's name is wanted, as in "Which bay is it in?". A sign may give one."""
    changes: tuple[ChangeKind, ...] = ()
    """The kinds of change that it is about. A question that names none is about them all."""
    chinese: bool = False

    def having(self, role: Role) -> tuple[str, ...]:
        return tuple(word.text for word in self.words if word.role == role)
