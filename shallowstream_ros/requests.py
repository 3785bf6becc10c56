"""What callers ask for. A request checks itself when it is made, and zero means the default."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Generic, TypeVar

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.types import (
    Alert,
    Answer,
    ChangesResult,
    FindResult,
    NamedPlace,
    OverviewResult,
    Pose,
    Round,
    RouteResult,
    SearchResult,
    Thing,
    ThingsResult,
)

MAX_TEXT_LENGTH = 2000
MAX_CHOICES = 26
MAX_EVIDENCE = 16
MAX_RESULTS = 1000
MAX_THINGS = 20_000
"""In a list without pictures."""
MAX_TOKENS = 1024
MAX_TIMEOUT = 3600.0
MAX_SCOPE_ITEMS = 10_000
MAX_WATCHES = 64
MAX_PLACES = 1000
MAX_LESSONS = 10_000
MAX_NAME_LENGTH = 100
MAX_REJECTED = 16
_MAX_INTEGER = 2**63 - 1
_MAX_ROUND = 2**32 - 1

Reply = TypeVar("Reply")


class BaseRequest(Generic[Reply]):
    """What a `Backend` takes. Its parameter is the type of the reply."""

    timeout: float = 0.0
    """Seconds before giving up. 0 means the memory's own `timeout`."""


class Retrieval(IntEnum):
    """Whether a question searches history. AUTO leaves it to the retrieval gate."""

    AUTO = 0
    ALWAYS = 1
    NEVER = 2


class Order(IntEnum):
    """How matches are sorted. NEAREST counts from the scope's `near`, or else from the robot."""

    BEST = 0
    LATEST = 1
    EARLIEST = 2
    NEAREST = 3


@dataclass(frozen=True)
class Scope:
    """Limits a request to part of the memory. Empty or zero means no limit."""

    cameras: Sequence[str] = ()
    ids: Sequence[int] = ()
    start_ns: int = 0
    end_ns: int = 0
    last_seconds: float = 0.0
    """Counts back from the newest frame."""
    near: tuple[float, float, float] = (0.0, 0.0, 0.0)
    near_frame: str = ""
    """The coordinate frame of `near`. Empty means that of the newest pose."""
    radius: float = 0.0
    sources: Sequence[str] = ()
    """Robots or recordings. A folder's name takes in all under it."""

    def __post_init__(self) -> None:
        _check_list("scope.sources", self.sources, MAX_SCOPE_ITEMS)
        for source in self.sources:
            _check_text("scope.sources", source)
        _check_list("scope.cameras", self.cameras, MAX_SCOPE_ITEMS)
        _check_list("scope.ids", self.ids, MAX_SCOPE_ITEMS)
        for value in self.ids:
            _check_number("scope.ids", value, _MAX_INTEGER)
        _check_number("scope.start", self.start_ns, _MAX_INTEGER)
        _check_number("scope.end", self.end_ns, _MAX_INTEGER)
        _check_number("scope.last_seconds", self.last_seconds, 1e9)
        _check_number("scope.radius", self.radius, 1e9)
        if self.end_ns and self.end_ns < self.start_ns:
            raise InvalidError("scope.end is before scope.start")
        if len(self.near) != 3 or not all(map(math.isfinite, self.near)):
            raise InvalidError(f"scope.near must be three finite numbers, not {self.near}")
        if any(self.near) and not self.radius:
            raise InvalidError("scope.near needs a scope.radius above 0")

    @property
    def unlimited(self) -> bool:
        named = self.cameras or self.ids or self.sources
        return not (named or self.start_ns or self.end_ns or self.last_seconds or self.radius)


@dataclass(frozen=True)
class Query(BaseRequest[Answer]):
    """A question, in free text or with choices."""

    question: str
    choices: Sequence[str] = ()
    scope: Scope = field(default_factory=Scope)
    retrieval: Retrieval = Retrieval.AUTO
    max_evidence: int = 0
    max_tokens: int = 0
    include_images: bool = False
    timeout: float = 0.0
    subject: str = ""
    """The thing that "it" means. With this, `scope.ids` only says which sighting of it."""

    def __post_init__(self) -> None:
        _check_text("question", self.question)
        _check_text("subject", self.subject, required=False)
        _check_list("choices", self.choices, MAX_CHOICES)
        for number, choice in enumerate(self.choices):
            _check_text(f"choices[{number}]", choice)
        _check_text("choices", "".join(self.choices), required=False)
        _check_member("retrieval", self.retrieval, Retrieval)
        _check_number("max_evidence", self.max_evidence, MAX_EVIDENCE)
        _check_number("max_tokens", self.max_tokens, MAX_TOKENS)
        _check_number("timeout", self.timeout, MAX_TIMEOUT)

    def about(self, answer: Answer) -> "Query":
        """Return this question as a follow-up. "It" is an earlier answer's thing, or else its first frame."""
        if not (answer.found or answer.subject) or not answer.evidence:
            raise InvalidError("the earlier answer found nothing to ask more about")
        frame = answer.evidence[0]
        if frame.id:
            return replace(self, subject=answer.subject, scope=Scope(ids=(frame.id,)))
        retrieval = self.retrieval if answer.subject else Retrieval.NEVER
        return replace(
            self, subject=answer.subject, scope=Scope(cameras=(frame.camera,)), retrieval=retrieval
        )


@dataclass(frozen=True)
class Search(BaseRequest[SearchResult]):
    """A search for frames. Empty text browses the scope."""

    text: str = ""
    scope: Scope = field(default_factory=Scope)
    order: Order = Order.BEST
    max_results: int = 0
    include_images: bool = False

    def __post_init__(self) -> None:
        _check_text("text", self.text, required=False)
        _check_member("order", self.order, Order)
        _check_number("max_results", self.max_results, MAX_RESULTS)


@dataclass(frozen=True)
class Find(BaseRequest[FindResult]):
    """A search for sightings of a thing, by its name or its picture. With neither, it lists the events."""

    text: str = ""
    example: bytes = b""
    """A picture of the thing, as the contents of a JPEG or PNG file."""
    scope: Scope = field(default_factory=Scope)
    order: Order = Order.BEST
    max_results: int = 0
    include_images: bool = False
    timeout: float = 0.0

    def __post_init__(self) -> None:
        _check_text("text", self.text, required=False)
        if not isinstance(self.example, bytes):
            raise InvalidError(f"example must be an image file's bytes, not {type(self.example).__name__}")
        _check_member("order", self.order, Order)
        _check_number("max_results", self.max_results, MAX_RESULTS)
        _check_number("timeout", self.timeout, MAX_TIMEOUT)


@dataclass(frozen=True)
class Things(BaseRequest[ThingsResult]):
    """A list of things, the latest seen first. With a text, only those that it names."""

    text: str = ""
    place: str = ""
    """A named place, in which they must be."""
    scope: Scope = field(default_factory=Scope)
    include_gone: bool = False
    max_results: int = 0
    include_images: bool = False
    timeout: float = 0.0
    id: int = 0
    """Only this thing, gone or not, with its history."""

    def __post_init__(self) -> None:
        _check_text("text", self.text, required=False)
        _check_text("place", self.place, required=False)
        _check_number("id", self.id, _MAX_INTEGER)
        if self.id and (self.text or self.place or not self.scope.unlimited):
            raise InvalidError("id names one thing, so it takes no text, place or scope")
        _check_number("max_results", self.max_results, MAX_RESULTS if self.include_images else MAX_THINGS)
        _check_number("timeout", self.timeout, MAX_TIMEOUT)


@dataclass(frozen=True)
class Changes(BaseRequest[ChangesResult]):
    """What has appeared, gone, moved or been altered."""

    since_ns: int = 0
    """A stamp. 0 means the start of the scope's time, or without one, since the round before this."""
    place: str = ""
    """A named place, in which they must be."""
    scope: Scope = field(default_factory=Scope)
    include_images: bool = False
    timeout: float = 0.0
    round: int = 0
    """The number of a round: what changed from its start to its end."""

    def __post_init__(self) -> None:
        _check_number("since", self.since_ns, _MAX_INTEGER)
        _check_number("round", self.round, _MAX_ROUND)
        if self.round and (
            self.since_ns or self.scope.start_ns or self.scope.end_ns or self.scope.last_seconds
        ):
            raise InvalidError("give a round or a time, not both")
        _check_text("place", self.place, required=False)
        _check_number("timeout", self.timeout, MAX_TIMEOUT)
        if self.scope.end_ns and self.scope.end_ns < self.since_ns:
            raise InvalidError("scope.end is before since")


@dataclass(frozen=True)
class Overview(BaseRequest[OverviewResult]):
    """The cameras, the backlog, the storage and the last alerts. It is cheap enough to repeat."""

    timeout: float = 0.0

    def __post_init__(self) -> None:
        _check_number("timeout", self.timeout, MAX_TIMEOUT)


@dataclass(frozen=True)
class Rounds(BaseRequest[list[Round]]):
    """The rounds, the earliest first."""


@dataclass(frozen=True)
class Route(BaseRequest[RouteResult]):
    """Where and when the keyframes were taken, with the places and the gaps on the way."""

    scope: Scope = field(default_factory=Scope)
    round: int = 0
    """Only the round of this number."""

    def __post_init__(self) -> None:
        _check_number("round", self.round, _MAX_ROUND)


@dataclass(frozen=True)
class GetImage(BaseRequest[bytes]):
    """A keyframe's upright JPEG."""

    id: int = 0
    thing: int = 0
    """The id of a thing that it shows, for a crop of that alone."""

    def __post_init__(self) -> None:
        _check_number("id", self.id, _MAX_INTEGER)
        _check_number("thing", self.thing, _MAX_INTEGER)


@dataclass(frozen=True)
class Teach(BaseRequest[Thing]):
    """Names a thing, adds a note to it, or rejects a name for it. What is left empty stays as it is."""

    id: int = 0
    name: str = ""
    note: str = ""
    reject: str = ""
    reset: bool = False
    """First take back all that was taught about it."""

    def __post_init__(self) -> None:
        _check_number("id", self.id, _MAX_INTEGER)
        if not self.id:
            raise InvalidError("id is 0; give the id of a thing, from the list of things")
        _check_text("note", self.note, required=False)
        for name, text in (("name", self.name), ("reject", self.reject)):
            _check_text(name, text, required=False)
            if len(text) > MAX_NAME_LENGTH:
                raise InvalidError(f"{name} has {len(text)} characters; the limit is {MAX_NAME_LENGTH}")
            if text and not any(letter.isalnum() for letter in text):
                raise InvalidError(f"{name} has no letter or digit, so it could not be asked for")


@dataclass(frozen=True)
class Place(BaseRequest[list[NamedPlace]]):
    """Names or removes a place. An empty name only lists the places; no pose means where the robot is."""

    name: str = ""
    pose: Pose | None = None
    """An empty `frame_id` means that of the newest pose."""
    radius: float = 0.0
    remove: bool = False

    def __post_init__(self) -> None:
        _check_text("name", self.name, required=self.remove or self.pose is not None)
        _check_number("radius", self.radius, 1e9)


@dataclass(frozen=True)
class Watch(BaseRequest[list[Alert]]):
    """A standing condition. An empty name only lists the watches; an empty condition removes one."""

    name: str = ""
    condition: str = ""
    cameras: Sequence[str] = ()
    min_duration: float = 0.0

    def __post_init__(self) -> None:
        _check_text("name", self.name, required=bool(self.condition))
        _check_text("condition", self.condition, required=False)
        _check_list("cameras", self.cameras, MAX_SCOPE_ITEMS)
        _check_number("min_duration", self.min_duration, 1e9)


@dataclass(frozen=True)
class NextAlert(BaseRequest[Alert]):
    """Waits until a running node's watch is active. The reply is its alert, and each is given once."""

    name: str = ""
    """The watch. Empty means any."""
    timeout: float = 0.0

    def __post_init__(self) -> None:
        _check_text("name", self.name, required=False)
        _check_number("timeout", self.timeout, MAX_TIMEOUT)


@dataclass(frozen=True)
class Forget(BaseRequest[int]):
    """Erases what a scope covers. The reply is the number of keyframes."""

    scope: Scope = field(default_factory=Scope)
    everything: bool = False
    """Needed where the scope covers every keyframe."""


@dataclass(frozen=True)
class Thin(BaseRequest[int]):
    """Lowers the size budget, and gives up old history to fit. The reply is the number of keyframes."""

    max_size_mb: float
    timeout = MAX_TIMEOUT


@dataclass(frozen=True)
class WaitUntilIndexed(BaseRequest[None]):
    """Ends once the frames that have arrived so far have been dealt with. Later ones are not waited for."""

    timeout: float = 0.0

    def __post_init__(self) -> None:
        _check_number("timeout", self.timeout, MAX_TIMEOUT)


def _check_text(name: str, text: str, required: bool = True) -> None:
    if not isinstance(text, str):
        raise InvalidError(f"{name} must be text, not {text!r}")
    if required and not text.strip():
        raise InvalidError(f"{name} is empty")
    if len(text) > MAX_TEXT_LENGTH:
        raise InvalidError(f"{name} has {len(text)} characters; the limit is {MAX_TEXT_LENGTH}")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidError(f"{name} is not valid UTF-8") from None


def _check_list(name: str, items: Sequence[object], most: int) -> None:
    if isinstance(items, str):
        raise InvalidError(f"{name} must be a list, not one string")
    if len(items) > most:
        raise InvalidError(f"{name} has {len(items)} items; the limit is {most}")


def _check_number(name: str, value: float, most: float) -> None:
    if not 0 <= value <= most:
        raise InvalidError(f"{name} must be between 0 and {most:g}, not {value}")


def _check_member(name: str, value: int, kind: type[IntEnum]) -> None:
    if value not in list(kind):
        allowed = ", ".join(f"{member.value} ({member.name})" for member in kind)
        raise InvalidError(f"{name} must be one of {allowed}, not {value}")
