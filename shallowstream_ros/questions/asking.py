"""Serves searches and questions, as work that can be paused or abandoned between layers."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.errors import EmptyError, InvalidError, StoreError
from shallowstream_ros.index.history import History
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.model.backbone import Embedding
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.questions import prompts
from shallowstream_ros.questions.frames import Exhibit, Frames, end_of, wanted
from shallowstream_ros.questions.gate import gate_score
from shallowstream_ros.questions.gathering import Gatherer
from shallowstream_ros.questions.retrieval import Reading, Retriever, chance
from shallowstream_ros.questions.selection import spread
from shallowstream_ros.questions.wording import Wording
from shallowstream_ros.requests import Order, Query, Retrieval, Scope, Search
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import SECOND, Answer, Evidence, SearchResult, Timing

Progress = Callable[[str, str], None]
"""Is told each stage as it starts, and during "answering" each new piece of text."""

DEFAULT_RESULTS = 8
_SURELY_SEEN = 4.0  # a score with this logit needs no second opinion
_SEEN_BIAS = 0.5  # a wrong "not seen" throws away what is usually a right answer
_UNCONFIRMED = 1.0  # a search has no second opinion, so its bar is this much higher
_UNSURE_GATE = 1.0  # a retrieving gate score below this also brings the present view


class _Stopwatch:
    def __init__(self, arrived: float) -> None:
        self._arrived = self._mark = arrived
        self.timing = Timing()

    def lap(self, name: str) -> None:
        """Note the time since the last lap."""
        start, self._mark = self._mark, time.monotonic()
        self.timing = replace(self.timing, **{name: (self._mark - start) * 1000})

    def total(self, name: str) -> None:
        """Note the time since the request arrived."""
        self.timing = replace(self.timing, **{name: (time.monotonic() - self._arrived) * 1000})


class Responder:
    """Only one `ask` may be under way at a time. `arrived` is by `time.monotonic`."""

    def __init__(
        self,
        history: History,
        retriever: Retriever,
        generator: Generator,
        frames: Frames,
        intake: Intake,
        profile: Profile,
    ) -> None:
        self._history = history
        self._retriever = retriever
        self._generator = generator
        self._frames = frames
        self._intake = intake
        self._profile = profile
        self._gatherer = Gatherer(history, retriever, self._confirm)

    def search(self, search: Search, arrived: float) -> Steps[SearchResult]:
        watch = self._start(arrived)
        allowed = self._allowed(search.scope)
        if not len(self._history):
            raise EmptyError("the memory is empty: no frame has been indexed yet")
        count = search.max_results or DEFAULT_RESULTS
        if search.text.strip():
            probe = (yield from self._retriever.read(search.text)).probe
            watch.lap("gate_ms")
            budget = self._intake.settings.search_budget
            hits = yield from self._retriever.rank(probe, allowed, search.order, count, budget)
            evidence = yield from self._retriever.describe(hits, probe)
            logits = (self._retriever.seen_logit(hit.score) - _UNCONFIRMED for hit in evidence)
            seen = max(map(chance, logits), default=0.0)
        else:
            ids = self._history.ids() if allowed is None else allowed
            by_order = {Order.BEST: spread(ids, count), Order.LATEST: ids[::-1], Order.EARLIEST: ids}
            evidence = [k.evidence for k in self._history.store.keyframes(by_order[search.order][:count])]
            seen = float(bool(evidence))
        watch.lap("search_ms")
        shown = self._shown([Exhibit(hit) for hit in evidence], search.include_images)
        watch.total("total_ms")
        self._intake.metrics.record("search_total", watch.timing.total_ms / 1000)
        return SearchResult(seen >= 0.5, seen, self._history.store.end()[1], shown, watch.timing)

    def ask(self, query: Query, arrived: float, progress: Progress) -> Steps[Answer]:
        watch = self._start(arrived)
        allowed = self._allowed(query.scope)
        progress("searching", "")
        reading = yield from self._retriever.read(query.question)
        score = yield from gate_score(self._profile, self._generator, query.question, reading.states)
        past = _names_the_past(query.scope)
        retrieved = query.retrieval == Retrieval.ALWAYS or (
            query.retrieval == Retrieval.AUTO and (score >= 0 or past)
        )
        watch.lap("gate_ms")

        wording = Wording.of(query.question)
        unsure = query.retrieval == Retrieval.AUTO and not past and score < _UNSURE_GATE
        exhibits = yield from self._exhibits(query, reading, wording, allowed, retrieved, unsure)
        watch.lap("search_ms")

        progress("looking", "")
        embedded = []
        for exhibit in exhibits:
            if embedding := (yield from self._frames.embed(exhibit)):
                embedded.append((exhibit, embedding))
        if not embedded:
            reason = "no frame has arrived yet" if query.scope.unlimited else "the scope holds no frame"
            raise EmptyError(f"there is nothing to answer from: {reason}")
        exhibits = [exhibit for exhibit, _ in embedded]
        frames = [embedding for _, embedding in sorted(embedded, key=lambda pair: pair[0].evidence.offset)]
        best = exhibits[0].evidence
        seen = 1.0
        if retrieved and reading.subject and best.score and not query.scope.ids:
            seen = yield from self._seen(reading, exhibits, frames)
        fact = prompts.sighting(best, self._now(exhibits)) if retrieved else ""
        text, choice = yield from self._reply(query, wording, frames, seen >= 0.5, fact, watch, progress)

        shown = self._shown(exhibits, query.include_images)
        watch.total("total_ms")
        for stage, milliseconds in asdict(watch.timing).items():
            self._intake.metrics.record(f"question_{stage.removesuffix('_ms')}", milliseconds / 1000)
        until = self._history.store.end()[1]
        return Answer(text, choice, retrieved, score, seen >= 0.5, seen, until, shown, watch.timing)

    def _exhibits(
        self,
        query: Query,
        reading: Reading,
        wording: Wording,
        allowed: list[int] | None,
        retrieved: bool,
        unsure: bool,
    ) -> Steps[list[Exhibit]]:
        settings, scope = self._intake.settings, query.scope
        count = query.max_evidence or settings.max_evidence
        past = _names_the_past(scope)
        if not retrieved and past:
            last = self._history.store.keyframes((allowed or [])[-1:])
            return [Exhibit(replace(keyframe.evidence, recent=True)) for keyframe in last]
        if not retrieved:
            return self._frames.present(scope.cameras)[:count]
        found = yield from self._gatherer.gather(reading, wording, allowed, count, settings.search_budget)
        exhibits = [Exhibit(evidence) for evidence in found]
        if not past and (not exhibits or (unsure and count > 1)):
            for now in self._frames.present(scope.cameras)[:1]:
                if now.evidence.id not in [evidence.id for evidence in found]:
                    exhibits = [*exhibits[: count - 1], now]
        return exhibits

    def _confirm(self, evidence: Evidence, subject: str) -> Steps[float]:
        embedding = yield from self._frames.embed(Exhibit(evidence))
        return (yield from prompts.shows(self._generator, [embedding], subject)) if embedding else -math.inf

    def _seen(
        self, reading: Reading, exhibits: Sequence[Exhibit], frames: Sequence[Embedding]
    ) -> Steps[float]:
        """Return the chance that the evidence holds the subject, by its score and the full model's word."""
        logit = self._retriever.seen_logit(max(exhibit.evidence.score for exhibit in exhibits))
        if logit < _SURELY_SEEN:
            logit += _SEEN_BIAS + (yield from prompts.shows(self._generator, frames, reading.subject))
        return chance(logit)

    def _reply(
        self,
        query: Query,
        wording: Wording,
        frames: Sequence[Embedding],
        found: bool,
        fact: str,
        watch: _Stopwatch,
        progress: Progress,
    ) -> Steps[tuple[str, int]]:
        """Return the text and the choice. `fact` says when and where, which the model cannot know."""
        generator, choice, pieces = self._generator, -1, []

        def say(piece: str) -> None:
            pieces.append(piece)
            progress("answering", piece)

        def prefilled() -> None:
            watch.lap("prefill_ms")
            watch.total("first_token_ms")

        if query.choices:
            choice = int(
                (yield from prompts.choose(generator, frames, query.question, query.choices)).argmax()
            )
            prefilled()
            say(query.choices[choice])
        elif not found or (fact and wording.asks_when):
            prefilled()
            say(fact if found else prompts.NOT_SEEN)
        else:
            most = query.max_tokens or self._intake.settings.max_tokens
            logits = yield from generator.prefill(frames, prompts.open_prompt(query.question), room=most)
            logits = logits.cpu()  # waits for a GPU, so that the timing is true
            prefilled()
            yield from generator.decode(logits, most, say)
            if fact and wording.asks_where:
                say(f" {fact}" if pieces else fact)
        return "".join(pieces), choice

    def _start(self, arrived: float) -> _Stopwatch:
        watch = _Stopwatch(arrived)
        watch.lap("queue_ms")
        if self._history.store.database.read_only:
            self._history.refresh()
        with suppress(StoreError):  # a full disk must not stop answers
            self._intake.save_last_seen(self._history.store.extend)
        return watch

    def _allowed(self, scope: Scope) -> list[int] | None:
        if scope.unlimited:
            return None
        known = sorted({*self._history.store.cameras(), *self._intake.health()})
        for name in scope.cameras:
            if known and not any(wanted([name], camera) for camera in known):
                raise InvalidError(f"scope.cameras names '{name}', but the cameras are {', '.join(known)}")
        return self._history.store.select(scope, self._intake.settings.map_frame)

    def _now(self, exhibits: Sequence[Exhibit]) -> float:
        return max(self._history.store.end()[0] / SECOND, *(end_of(exhibit.evidence) for exhibit in exhibits))

    def _shown(self, exhibits: Sequence[Exhibit], images: bool) -> tuple[Evidence, ...]:
        return (
            self._frames.illustrated(exhibits) if images else tuple(exhibit.evidence for exhibit in exhibits)
        )


def _names_the_past(scope: Scope) -> bool:
    """A scope that names a time, a place or frames is about history, whatever the words are."""
    return not replace(scope, cameras=()).unlimited
