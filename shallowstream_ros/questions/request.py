"""The state of one question while it is answered, and what a handler makes of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from shallowstream_ros.language.replies import Replies
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import Evidence, Sighting, Verdict

Progress = Callable[[str, str], None]
"""Is told each stage as it starts, and during "answering" each new piece of text."""


@dataclass(frozen=True)
class Outcome:
    """A reply, and what it rests on."""

    text: str
    """All of it that the handler has not said already."""
    verdict: Verdict = Verdict.NONE
    confidence: float = 0.0
    """The chance that the reply is right."""
    seen: float = 0.0
    """The chance that the evidence shows what was asked about."""
    evidence: Sequence[Evidence] = ()
    sightings: Sequence[Sighting] = ()
    subject: str = ""
    """The thing that was seen, which "it" would mean in a follow-up."""
    choice: int = -1
    names_gaps: bool = False


@dataclass
class Request:
    tools: Toolkit
    settings: Settings
    replies: Replies
    stopwatch: Stopwatch
    progress: Progress
    pieces: list[str] = field(default_factory=list)
    """What has been said so far."""
    _looking: bool = False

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

    def cannot_tell(
        self, reason: str, *values: object, evidence: Sequence[Evidence] = (), seen: float = 0.0
    ) -> Outcome:
        """`reason` names a sentence of `Replies`."""
        text = self.replies("cannot tell", self.replies(reason, *values))
        return Outcome(text, Verdict.UNKNOWN, seen=seen, evidence=evidence)
