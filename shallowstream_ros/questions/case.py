"""One question in hand, and what its handler has to work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from shallowstream_ros.answerers.answerer import Answerer
from shallowstream_ros.index.history import Hits
from shallowstream_ros.language.replies import Replies
from shallowstream_ros.questions.plan import Plan
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.requests import Order, Query
from shallowstream_ros.retrieval.frames import Frames
from shallowstream_ros.retrieval.gathering import Gatherer
from shallowstream_ros.retrieval.retriever import chance
from shallowstream_ros.retrieval.scoring import Scoring, Text
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.positions import Locator
from shallowstream_ros.things.scenes import Scenes
from shallowstream_ros.things.second_look import UNCHECKED, SecondLook
from shallowstream_ros.things.sightings import Finder, Found
from shallowstream_ros.types import Evidence

Progress = Callable[[str, str], None]
"""Is told each stage as it starts, and during "answering" each new piece of text."""


@dataclass(frozen=True)
class Tools:
    store: Store
    frames: Frames
    scoring: Scoring
    second_look: SecondLook
    finder: Finder
    locator: Locator
    gatherer: Gatherer
    scenes: Scenes
    places: Places
    answerer: Answerer


@dataclass(frozen=True)
class Grounds:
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
    watch: Stopwatch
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
            self.watch.lap("search_ms")
            self.progress("looking", "")

    def say(self, piece: str) -> None:
        if not self.pieces:
            self.start_looking()
            self.watch.lap("prefill_ms")
            self.watch.total("first_token_ms")
        self.pieces.append(piece)
        self.progress("answering", piece)

    def refuse(self, sentence: str, *values: object) -> Grounds:
        self.say(self.replies(sentence, *values))
        return Grounds()

    def deny(self, found: Found, sentence: str = "not seen", *values: object) -> Grounds:
        """Say that a thing was not seen, and give the frame that came closest."""
        self.say(self.replies(sentence, *values))
        return Grounds([found.closest] if found.closest else [], found.seen)

    def present(self, tools: Tools) -> list[Evidence]:
        """Return what the scope's cameras show now, the newest first."""
        return tools.frames.present(self.query.scope.cameras, self.query.scope.sources)

    def find(self, tools: Tools, order: Order, count: int = 1, name: str = "") -> Steps[Found]:
        """Find the thing that it names. With none ("when was that?"), it is about the frames in its scope."""
        if name := name or self.plan.thing:
            thing = yield from tools.second_look.thing(name)
            return (
                yield from tools.finder.sightings(
                    thing, self.allowed, order, count, self.settings.search_budget
                )
            )
        visits = tools.finder.visits(self.allowed or [], order)
        tools.frames.use([visit.evidence for visit in visits[:count]])
        return Found(visits[:count], None, UNCHECKED * bool(visits))


def check_frames(tools: Tools, frames: list[Evidence], name: str) -> Steps[tuple[list[Evidence], float]]:
    """Return the frames, the one that best shows the thing first, and the chance that it does."""
    if not name or not frames:
        return frames, UNCHECKED
    tools.frames.use(frames)
    thing, looks = (yield from tools.second_look.thing(name)), []
    for frame in frames:
        looks.append((yield from tools.second_look.check(thing, frame)))
    looks.sort(key=lambda look: -look.logit)
    return [look.frame for look in looks], chance(looks[0].logit)
