"""One question in hand, and what its handler has to work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.index.history import Hits
from shallowstream_ros.language.replies import Replies
from shallowstream_ros.questions.plan import Plan
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import Order, Query
from shallowstream_ros.retrieval.scoring import Text
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.finder import Found
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import Evidence

Progress = Callable[[str, str], None]
"""Is told each stage as it starts, and during "answering" each new piece of text."""


@dataclass(frozen=True)
class Outcome:
    """What a reply rests on. `seen` is the chance that the evidence shows what was asked about."""

    evidence: Sequence[Evidence] = ()
    seen: float = 0.0
    choice: int = -1


@dataclass
class Case:
    query: Query
    plan: Plan
    settings: Settings
    replies: Replies
    stopwatch: Stopwatch
    progress: Progress
    allowed: list[int] | None
    """The ids that its scope and its words leave, oldest first, or None for all."""
    narrowed: bool
    """Whether those name a time, a place or frames."""
    moment: float | None = None
    """The offset that its words point at."""
    retrieved: bool = True
    unsure: bool = False
    """Its wording could be about the present as well as the past."""
    text: Text | None = None
    hits: Hits | None = None
    """The best matches of `text`, where the gate has searched."""
    pieces: list[str] = field(default_factory=list)
    _looking: bool = False

    @property
    def most_frames(self) -> int:
        return self.query.max_evidence or self.settings.max_evidence

    def start_looking(self) -> None:
        if not self._looking:
            self._looking = True
            self.stopwatch.lap("search_ms")
            self.progress("looking", "")

    def say(self, piece: str) -> None:
        if not self.pieces:
            self.start_looking()
            self.stopwatch.lap("prefill_ms")
            self.stopwatch.total("first_token_ms")
        self.pieces.append(piece)
        self.progress("answering", piece)

    def refuse(self, sentence: str, *values: object) -> Outcome:
        self.say(self.replies(sentence, *values))
        return Outcome()

    def deny(self, found: Found, sentence: str = "not seen", *values: object) -> Outcome:
        """Say that a thing was not seen, and give the frame that came closest."""
        self.say(self.replies(sentence, *values))
        return Outcome([found.closest] if found.closest else [], found.seen)

    def present(self, tools: Toolkit) -> list[Evidence]:
        """Return what the scope's cameras show now, the newest first."""
        frames = tools.frames.present(self.query.scope.cameras, self.query.scope.sources)
        tools.in_use.add(frame for frame in frames if not frame.id)
        return frames

    def find(self, tools: Toolkit, order: Order, count: int = 1, name: str = "") -> Steps[Found]:
        """Find the thing that it names. With none ("when was that?"), it is about the frames in its scope."""
        if name := name or self.plan.thing:
            thing = yield from tools.second_look.target(name)
            return (
                yield from tools.finder.sightings(
                    thing, self.allowed, order, count, self.settings.search_budget
                )
            )
        visits = yield from tools.scenes.visits(self.allowed or [])
        if order != Order.EARLIEST:
            visits.reverse()
        tools.in_use.add([visit.evidence for visit in visits[:count]])
        return Found(visits[:count], None, UNCHECKED * bool(visits))


def check_frames(tools: Toolkit, frames: list[Evidence], name: str) -> Steps[tuple[list[Evidence], float]]:
    """Return the frames, the one that best shows the thing first, and the chance that it does."""
    if not name or not frames:
        return frames, UNCHECKED
    tools.in_use.add(frames)
    thing, looks = (yield from tools.second_look.target(name)), []
    for frame in frames:
        looks.append((yield from tools.second_look.check(thing, frame)))
    looks.sort(key=lambda look: -look.logit)
    return [look.frame for look in looks], chance(looks[0].logit)
