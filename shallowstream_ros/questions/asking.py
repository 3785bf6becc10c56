"""Serves a question, as work that can be paused or abandoned between layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from shallowstream_ros.encoders.shallow import Reading
from shallowstream_ros.errors import EmptyError
from shallowstream_ros.index.history import Hits
from shallowstream_ros.ingest.clock import GAP_NS
from shallowstream_ros.questions import prompts
from shallowstream_ros.questions.answerer import Answerer
from shallowstream_ros.questions.frames import Frames
from shallowstream_ros.questions.gate import MOST_SWAY, Gate, sway
from shallowstream_ros.questions.gathering import POOL, Gatherer
from shallowstream_ros.questions.retrieval import Retriever, chance
from shallowstream_ros.questions.scoring import Scoring, Text
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.questions.wording import Wording
from shallowstream_ros.requests import Query, Retrieval, Scope
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.scopes import in_view
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Answer, Evidence

Progress = Callable[[str, str], None]
"""Is told each stage as it starts, and during "answering" each new piece of text."""

_SURELY_SEEN = 4.0  # a score with this logit needs no second opinion
# Added to the logit of `seen`, for each kind of score, so that nearly all that was seen is still found.
_KEYS_BIAS = 0.5
_GLANCE_BIAS = -0.5
_UNSURE_GATE = 1.0  # wording that scores below this also brings the present view


@dataclass(frozen=True)
class Context:
    """What one question is answered within."""

    allowed: list[int] | None
    """The ids in its scope, oldest first, or None for all."""
    settings: Settings
    now: float
    """The offset from which ages count."""
    has_clock: bool
    """Whether that is the node's present, or only the last frame."""
    watch: Stopwatch
    progress: Progress


class Asking:
    """Only one question may be under way at a time."""

    def __init__(
        self,
        store: Store,
        gate: Gate,
        scoring: Scoring,
        retriever: Retriever,
        answerer: Answerer,
        frames: Frames,
    ) -> None:
        self._store = store
        self._gate = gate
        self._scoring = scoring
        self._answerer = answerer
        self._frames = frames
        self._gatherer = Gatherer(store, scoring, retriever, answerer)

    def ask(self, query: Query, context: Context) -> Steps[Answer]:
        watch = context.watch
        context.progress("searching", "")
        reading = yield from self._scoring.read_shallow(query.question)
        score = yield from self._gate.score(query.question, reading.states)
        past = _names_the_past(query.scope)
        weighed = query.retrieval == Retrieval.AUTO and not past
        retrieved = query.retrieval != Retrieval.NEVER and (not weighed or score >= -MOST_SWAY)
        watch.lap("gate_ms")

        text, hits, wording = Text(reading, None), Hits(), Wording.of(query.question)
        count, budget = query.max_evidence or context.settings.max_evidence, context.settings.search_budget
        if retrieved and reading.subject:
            text = yield from self._scoring.with_glance(query.question, reading)
            hits = yield from self._scoring.search(text, max(POOL, 2 * count), budget, context.allowed)
        unsure = weighed and score < _UNSURE_GATE
        if weighed:
            score += yield from self._sway(text, hits, query.scope)
            retrieved = score >= 0
        if retrieved:
            evidence = yield from self._gatherer.gather(
                text, hits, wording, context.allowed, count, budget, patient=bool(query.max_evidence)
            )
            if not past and (not evidence or (unsure and count > 1)):
                evidence = self._with_present(evidence, query.scope, count)
        else:
            evidence = self._present(query, context)
        self._frames.use(evidence)
        watch.lap("search_ms")

        context.progress("looking", "")
        if not (evidence := (yield from self._answerer.load(evidence))):
            reason = "no frame has arrived yet" if query.scope.unlimited else "the scope holds no frame"
            raise EmptyError(f"there is nothing to answer from: {reason}")
        frames, seen = sorted(evidence, key=lambda frame: frame.offset), 1.0
        if retrieved and reading.subject and evidence[0].score and not query.scope.ids:
            seen = yield from self._seen(reading, frames)
        fact = prompts.sighting(evidence[0], context.now, context.has_clock) if retrieved else ""
        words, choice = yield from self._reply(query, context, wording, frames, seen >= 0.5, fact)

        shown = self._frames.with_images(evidence) if query.include_images else tuple(evidence)
        watch.total("total_ms")
        return Answer(
            words, choice, retrieved, score, seen >= 0.5, seen, self._store.end()[1], shown, watch.timing
        )

    def _present(self, query: Query, context: Context) -> list[Evidence]:
        if _names_the_past(query.scope):
            return [
                last.evidence(recent=True) for last in self._store.keyframes((context.allowed or [])[-1:])
            ]
        return self._frames.present(query.scope.cameras)[
            : query.max_evidence or context.settings.max_evidence
        ]

    def _sway(self, text: Text, hits: Hits, scope: Scope) -> Steps[float]:
        """Only a glance tells a thing's presence well enough to overrule the wording."""
        if text.glance is None or not hits or not (newest := in_view(self._store, scope.cameras, GAP_NS)):
            return 0.0
        scores = []
        for last in newest:
            scores.append((yield from self._scoring.score(text, last.id)))
        best = max([(yield from self._scoring.score(text, hits[0][0])), *scores])
        return sway(self._scoring.seen_logit(max(scores)), self._scoring.seen_logit(best))

    def _with_present(self, found: list[Evidence], scope: Scope, count: int) -> list[Evidence]:
        for now in self._frames.present(scope.cameras)[:1]:
            if now.id not in [evidence.id for evidence in found]:
                return [*found[: count - 1], now]
        return found

    def _seen(self, reading: Reading, frames: Sequence[Evidence]) -> Steps[float]:
        """Return the chance that the evidence holds the subject, by its score and the full model's word."""
        logit = self._scoring.seen_logit(max(frame.score for frame in frames))
        if logit < _SURELY_SEEN:
            logit += _GLANCE_BIAS if self._scoring.profile.scorer == "glance" else _KEYS_BIAS
            logit += yield from self._answerer.verify(frames, reading.subject)
        return chance(logit)

    def _reply(
        self,
        query: Query,
        context: Context,
        wording: Wording,
        frames: Sequence[Evidence],
        found: bool,
        fact: str,
    ) -> Steps[tuple[str, int]]:
        """Return the text and the choice. `fact` says when and where, which the model cannot know."""
        choice = -1
        pieces: list[str] = []

        def say(piece: str) -> None:
            if not pieces:
                context.watch.lap("prefill_ms")
                context.watch.total("first_token_ms")
            pieces.append(piece)
            context.progress("answering", piece)

        if query.choices:
            choice = yield from self._answerer.choose(frames, query.question, query.choices)
            say(query.choices[choice])
        elif not found or (fact and wording.asks_when):
            say(fact if found else prompts.NOT_SEEN)
        else:
            most = query.max_tokens or context.settings.max_tokens
            yield from self._answerer.generate(frames, query.question, most, say)
            if fact and wording.asks_where:
                say(f" {fact}" if pieces else fact)
        if not pieces:
            say("")
        return "".join(pieces), choice


def _names_the_past(scope: Scope) -> bool:
    """A scope that names a time, a place or frames is about history, whatever the words are."""
    return not replace(scope, cameras=()).unlimited
