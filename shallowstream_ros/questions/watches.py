"""Standing watches: a shallow score sifts keyframes, the full model judges, and hysteresis alerts."""

import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.index.history import History
from shallowstream_ros.index.kernels import Probe
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.questions.frames import Exhibit, Frames, end_of, wanted
from shallowstream_ros.questions.prompts import shows
from shallowstream_ros.questions.retrieval import Retriever, chance
from shallowstream_ros.questions.wording import split_condition
from shallowstream_ros.requests import MAX_WATCHES, Watch
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Alert, Evidence

_PROMISING = -0.5  # the `seen` logit from which a keyframe gets a full-depth look
_STILL_PROMISING = -1.5  # the same, while the condition holds
_CONVINCING = 2.0  # a keyframe with less promise than this needs a firmer yes, by the difference
_CLEAR_NO = 0.2  # a verdict below this stands for the rest of an event, unless the score moves
_MOVE = 0.5
_STARTS = 0.7
_STOPS = 0.4
_RELEASE = 2.0  # seconds for which a condition must be absent before its alert ends
_BACKLOG = 32


@dataclass
class Trigger:
    """One watch on one camera. Times are offsets on the memory's timeline."""

    active: bool = False
    holds: bool = False
    since: float = 0.0
    confidence: float = 0.0
    evidence: Evidence | None = None
    dismissed: tuple[int, float] = (0, 0.0)  # the event and the promise of the last clear no

    def observe(self, confidence: float, evidence: Evidence) -> None:
        holds = confidence >= (_STOPS if self.holds else _STARTS)
        if holds != self.holds:
            self.holds, self.since, self.confidence, self.evidence = (
                holds,
                evidence.offset,
                confidence,
                evidence,
            )

    def advance(self, now: float, min_duration: float) -> None:
        """A still view makes no keyframes, so time is told apart from what is observed."""
        if now - self.since >= (min_duration if self.holds else _RELEASE):
            self.active = self.holds


@dataclass
class _Standing:
    watch: Watch
    alert: Alert
    probe: Probe | None = None
    triggers: dict[str, Trigger] = field(default_factory=dict)


class Watcher:
    """`pairs` counts keyframe-watch pairs, and `looks` those that reached full depth."""

    def __init__(self, history: History, retriever: Retriever, generator: Generator, frames: Frames) -> None:
        self.on_alert: Callable[[Alert], None] = lambda alert: None
        self.pairs = self.looks = 0
        self._history = history
        self._retriever = retriever
        self._generator = generator
        self._frames = frames
        self._waiting: deque[tuple[int, list[_Standing]]] = deque(maxlen=_BACKLOG)
        self._standing: dict[str, _Standing] = {}
        store = history.store
        for name, condition, cameras, duration, active, confidence, key in store.database.rows(
            "SELECT * FROM watches"
        ):
            evidence = next((keyframe.evidence for keyframe in store.keyframes([key])), None)
            alert = Alert(name, condition, bool(active), confidence, evidence)
            standing = self._standing[name] = _Standing(
                Watch(name, condition, json.loads(cameras), duration), alert
            )
            if active and evidence:
                standing.triggers[evidence.camera] = Trigger(
                    True, True, evidence.offset, confidence, evidence
                )

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def apply(self, watch: Watch) -> list[Alert]:
        """Add, replace or remove a watch, and return the state of them all."""
        old = self._standing.get(watch.name)
        if watch.condition.strip():
            if old is None and len(self._standing) >= MAX_WATCHES:
                raise InvalidError(f"there are {MAX_WATCHES} watches already, which is the limit")
            if old is None or replace(old.watch, cameras=list(old.watch.cameras)) != replace(
                watch, cameras=list(watch.cameras)
            ):
                new = _Standing(watch, Alert(watch.name, watch.condition))
                self._save(new.watch, new.alert)
                self._retire(old)
                self._standing[watch.name] = new
                self._waiting.extend((now.evidence.id, [new]) for now in self._frames.present(watch.cameras))
        elif watch.name:
            if old is None:
                raise InvalidError(f"name: there is no watch '{watch.name}'")
            with self._history.store.database.transaction() as sql:
                sql.execute("DELETE FROM watches WHERE name = ?", (watch.name,))
            self._retire(self._standing.pop(watch.name))
        return [standing.alert for standing in self._standing.values()]

    def note(self, keyframe: Evidence) -> None:
        if concerned := [s for s in self._standing.values() if wanted(s.watch.cameras, keyframe.camera)]:
            self._waiting.append((keyframe.id, concerned))

    def check_next(self) -> Steps[None]:
        """Judge the oldest waiting keyframe for each of its watches."""
        key, concerned = self._waiting.popleft()
        for keyframe in self._history.store.keyframes([key]):
            for standing in concerned:
                trigger = standing.triggers.setdefault(keyframe.evidence.camera, Trigger())
                confidence, evidence = yield from self._judge(standing, keyframe.evidence, trigger)
                trigger.observe(confidence, evidence)
                trigger.advance(end_of(evidence), standing.watch.min_duration)
                self._publish(standing)

    def tick(self) -> None:
        """Let time pass for views that have stayed the same. Call this only with no check under way."""
        if self._standing and not self._waiting:
            now = {
                keyframe.evidence.camera: end_of(keyframe.evidence)
                for keyframe in self._history.store.newest()
            }
            for standing in self._standing.values():
                for camera, trigger in standing.triggers.items():
                    trigger.advance(now.get(camera, trigger.since), standing.watch.min_duration)
                self._publish(standing)

    def forget(self, ids: set[int]) -> None:
        for standing in self._standing.values():
            if standing.alert.evidence and standing.alert.evidence.id in ids:
                standing.alert = replace(standing.alert, evidence=None)

    def _judge(
        self, standing: _Standing, keyframe: Evidence, trigger: Trigger
    ) -> Steps[tuple[float, Evidence]]:
        """Return the chance that the condition holds in a keyframe, and that keyframe as evidence."""
        self.pairs += 1
        # Small models miss a "without", so each side of it is asked apart, and only the first is sifted for.
        present, absent = split_condition(standing.watch.condition)
        score = promise = 0.0
        if present:
            probe = standing.probe = standing.probe or (yield from self._retriever.read(present)).probe
            score = float(
                (yield from self._history.scorer.scan(probe, [keyframe.id], self._history.codes))[0]
            )
            promise, (event, earlier) = self._retriever.seen_logit(score), trigger.dismissed
            if promise < (_STILL_PROMISING if trigger.holds else _PROMISING):
                return 0.0, keyframe
            if keyframe.event == event and abs(promise - earlier) < _MOVE:
                return 0.0, keyframe
        self.looks += 1
        if (embedding := (yield from self._frames.embed(Exhibit(keyframe)))) is None:
            return 0.0, keyframe
        confidence = 1.0
        if present:
            verdict = yield from shows(self._generator, [embedding], present)
            confidence = chance(verdict + min(promise - _CONVINCING, 0))
        trigger.dismissed = (keyframe.event, promise) if confidence < _CLEAR_NO else (0, 0.0)
        if absent and confidence >= _STOPS:
            confidence = min(confidence, chance(-(yield from shows(self._generator, [embedding], absent))))
        described = yield from self._retriever.describe([(keyframe.id, score)], standing.probe)
        return confidence, described[0] if described else keyframe

    def _publish(self, standing: _Standing) -> None:
        triggers = list(standing.triggers.values())
        active = any(trigger.active for trigger in triggers)
        if (
            triggers
            and active != standing.alert.active
            and self._standing.get(standing.watch.name) is standing
        ):
            cause = max(triggers, key=lambda trigger: (trigger.active, trigger.since))
            standing.alert = replace(
                standing.alert, active=active, confidence=cause.confidence, evidence=cause.evidence
            )
            self.on_alert(standing.alert)
            self._save(standing.watch, standing.alert)

    def _retire(self, standing: _Standing | None) -> None:
        if standing and standing.alert.active:
            self.on_alert(Alert(standing.watch.name, standing.watch.condition))

    def _save(self, watch: Watch, alert: Alert) -> None:
        row = (watch.name, watch.condition, json.dumps(list(watch.cameras)), watch.min_duration)
        state = (alert.active, alert.confidence, alert.evidence.id if alert.evidence else 0)
        with self._history.store.database.transaction() as sql:
            sql.execute("INSERT OR REPLACE INTO watches VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, *state))
