"""Standing watches: the glance sifts keyframes, the second look judges, and hysteresis alerts."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.ingest.clock import GAP_NS
from shallowstream_ros.language.conditions import Condition, read_condition
from shallowstream_ros.metrics import WatchCounts
from shallowstream_ros.questions.cameras import Cameras
from shallowstream_ros.questions.thing_watches import in_view_as_a_thing, state_of
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import MAX_WATCHES, Watch
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.alerts import log_alert
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.lessons import taught_names
from shallowstream_ros.store.scopes import in_view, wanted
from shallowstream_ros.store.watches import load_watches, remove_watch, save_watch
from shallowstream_ros.things.observer import Searched
from shallowstream_ros.things.second_look import Target
from shallowstream_ros.types import SECOND, Alert, Evidence

_WORTH_A_LOOK = -1.5  # the first look's logit from which a keyframe gets a second
_STILL_WORTH_A_LOOK = -2.5  # the same, while the condition holds
_CLEAR_NO = 0.2  # a confidence below this stands for the rest of an event, unless the first logit moves
_MOVE = 0.5
_STARTS = 0.65
_STOPS = 0.35
_RELEASE = 2.0  # seconds for which a condition must be absent before its alert ends
_BACKLOG = 32
_STATE = "things"  # in place of a camera, for the trigger that they set
_RECENT = 256  # keyframes
_MANY_MISSED = 0.25  # the share of those, left unchecked, from which a watch's state is unknown


@dataclass
class Trigger:
    """One watch on one camera. Times are offsets on the memory's timeline."""

    active: bool = False
    holds: bool = False
    since: float = 0.0
    confidence: float = 0.0
    evidence: Evidence | None = None
    last: int = 0  # the keyframe that it observed last
    dismissed: tuple[int, float] = (0, 0.0)  # the event and the first logit of the last clear no

    def observe(self, confidence: float, evidence: Evidence) -> None:
        self.last = evidence.id
        holds = confidence >= (_STOPS if self.holds else _STARTS)
        if holds != self.holds:
            self.holds = holds
            self.since = evidence.offset
            self.confidence = confidence
            self.evidence = evidence

    def advance(self, now: float, min_duration: float) -> None:
        """A still view makes no keyframes, so time is told apart from what is observed."""
        if now - self.since >= (min_duration if self.holds else _RELEASE):
            self.active = self.holds


@dataclass
class _Standing:
    watch: Watch
    alert: Alert
    condition: Condition
    targets: dict[str, Target] = field(default_factory=dict)
    counts: WatchCounts = field(default_factory=WatchCounts)
    triggers: dict[str, Trigger] = field(default_factory=dict)
    recently_missed: deque[bool] = field(default_factory=lambda: deque(maxlen=_RECENT))
    refusal: str = ""
    """Why its condition cannot be watched for, if it was stored before that was checked."""
    is_stale: bool = True
    """Whether the things may have changed since its state was judged."""
    ignorance: str = ""
    """Why that state is not known."""

    def count(self, missed: bool) -> None:
        self.recently_missed.append(missed)
        if missed:
            self.counts.missed += 1
        else:
            self.counts.checked += 1


class Watcher:
    def __init__(
        self, tools: Callable[[], Toolkit], cameras: Cameras, on_alert: Callable[[Alert], None]
    ) -> None:
        """`tools` makes a toolkit, whose answerer is the watches' own."""
        self._tools = tools
        self._store = store = tools().store
        self._cameras = cameras
        self._on_alert = on_alert
        self._waiting: deque[tuple[int, list[_Standing]]] = deque()
        self._searched: deque[tuple[Keyframe, list[_Standing]]] = deque(maxlen=_BACKLOG)
        self._standing: dict[str, _Standing] = {}
        for watch, alert in load_watches(store):
            try:
                standing = _Standing(watch, alert, self._read(watch))
            except InvalidError as error:
                standing = _Standing(watch, alert, Condition(watch.condition), refusal=str(error))
            self._standing[watch.name] = standing
            if alert.active and (seen := alert.evidence):
                standing.triggers[_STATE if standing.condition.changes else seen.camera] = Trigger(
                    active=True, holds=True, since=seen.offset, confidence=alert.confidence, evidence=seen
                )

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._searched or self._stale())

    def counts(self) -> dict[str, WatchCounts]:
        """Any thread may call this."""
        return {name: replace(standing.counts) for name, standing in self._standing.copy().items()}

    def apply(self, watch: Watch) -> list[Alert]:
        """Add, replace or remove a watch, and return the state of them all."""
        old = self._standing.get(watch.name)
        if watch.condition.strip():
            condition = self._read(watch)
            self._cameras.check(watch.cameras)
            watch = replace(watch, cameras=list(watch.cameras))  # as a stored one has them
            if old is None and len(self._standing) >= MAX_WATCHES:
                raise InvalidError(f"there are {MAX_WATCHES} watches already, which is the limit")
            if old is None or old.watch != watch:
                new = _Standing(watch, Alert(watch.name, watch.condition), condition)
                save_watch(self._store, new.watch, new.alert)
                self._retire(old)
                self._standing[watch.name] = new
                for last in () if condition.changes else in_view(self._store, watch.cameras, GAP_NS):
                    if not condition.quoted:
                        self._waiting.append((last.id, [new]))
                    self._searched.append((last, [new]))
        elif watch.name:
            if old is None:
                raise InvalidError(f"name: there is no watch '{watch.name}'")
            remove_watch(self._store, watch.name)
            self._retire(self._standing.pop(watch.name))
        for standing in self._standing.values():
            self._publish(standing)
        return [standing.alert for standing in self._standing.values()]

    def note(self, keyframe: Keyframe) -> None:
        if concerned := self._of_a_view(keyframe):
            self._waiting.append((keyframe.id, concerned))
        while len(self._waiting) > _BACKLOG:
            for standing in self._waiting.popleft()[1]:
                standing.count(missed=True)

    def note_things(self, searched: Searched) -> None:
        if searched.thoroughly and (concerned := self._of_a_view(searched.keyframe)):
            self._searched.append((searched.keyframe, concerned))
        for standing in self._standing.values():
            # A named thing may be back with no change to show for it, and any keyframe may start a round.
            may_end = searched.thoroughly and (standing.alert.active or bool(standing.ignorance))
            standing.is_stale = standing.is_stale or may_end or searched.any_gone or bool(searched.changes)

    def note_text(self, keyframe: Keyframe, any_changed: bool) -> None:
        if concerned := self._of_a_view(keyframe, quoted=True):
            self._searched.append((keyframe, concerned))
        if any_changed:
            self.reconsider()

    def reconsider(self) -> None:
        """Have the watches on states judged again, since a thing has been taught or forgotten."""
        for standing in self._standing.values():
            standing.is_stale = True

    def check_next(self) -> Steps[None]:
        if self._waiting:
            yield from self._check_frame()
        elif self._searched:
            yield from self._check_things(*self._searched[0])
            self._searched.popleft()
        elif standing := self._stale():
            yield from self._check_state(standing)

    def _read(self, watch: Watch) -> Condition:
        tools = self._tools()
        places = [place.name for place in tools.places.all()]
        condition = read_condition(watch.condition, places, taught_names(tools.store))
        if (condition.changes or condition.quoted) and tools.recogniser is None:
            raise InvalidError(
                "condition: a watch on a state or on text needs things, and this memory keeps none"
            )
        return condition

    def _of_a_view(self, keyframe: Keyframe, quoted: bool = False) -> list[_Standing]:
        """Return the watches on what is in view that this keyframe's camera serves."""
        return [
            standing
            for standing in self._standing.values()
            if not standing.condition.changes
            and bool(standing.condition.quoted) == quoted
            and wanted(standing.watch.cameras, keyframe.camera)
        ]

    def _stale(self) -> _Standing | None:
        return next((one for one in self._standing.values() if one.condition.changes and one.is_stale), None)

    def _check_things(self, keyframe: Keyframe, concerned: list[_Standing]) -> Steps[None]:
        """Things are found later than frames are judged, and not in each, so they have their own trigger."""
        for standing in concerned:
            if not standing.condition.lacks:
                confidence, evidence = yield from in_view_as_a_thing(
                    self._tools(), standing.condition, keyframe
                )
                trigger = standing.triggers.setdefault(f"{keyframe.camera} {_STATE}", Trigger())
                trigger.observe(confidence, evidence or keyframe.evidence())
                self._let_time_pass(standing)

    def _check_state(self, standing: _Standing) -> Steps[None]:
        standing.is_stale = False
        try:
            judged = yield from state_of(self._tools(), standing.watch, standing.condition)
        except GeneratorExit:
            standing.is_stale = True
            raise
        standing.ignorance = judged if isinstance(judged, str) else ""
        confidence, evidence = (0.0, None) if isinstance(judged, str) else judged
        trigger = standing.triggers.setdefault(_STATE, Trigger())
        if evidence and not trigger.holds:
            trigger.since = evidence.offset
        trigger.holds, trigger.confidence, trigger.evidence = bool(evidence), confidence, evidence
        trigger.active = trigger.active and trigger.holds
        standing.count(missed=False)
        self._let_time_pass(standing)

    def _check_frame(self) -> Steps[None]:
        """Judge the oldest waiting keyframe for each of its watches."""
        key, concerned = self._waiting.popleft()
        try:
            while concerned and (kept := self._store.keyframes([key])):
                standing, keyframe = concerned[0], kept[0].evidence()
                trigger = standing.triggers.setdefault(keyframe.camera, Trigger())
                self._let_time_pass(standing)
                confidence, evidence = yield from self._judge(standing, keyframe, trigger)
                trigger.observe(confidence, evidence)
                standing.count(missed=False)
                concerned.pop(0)
                self._let_time_pass(standing)
        except GeneratorExit:
            self._waiting.appendleft((key, concerned))
            raise
        except Exception:
            for standing in concerned:
                standing.count(missed=True)
            raise

    def tick(self) -> None:
        """Let time pass for views that have stayed the same. Call this only with no check under way."""
        for standing in list(self._standing.values()):
            self._let_time_pass(standing)

    def forget(self, ids: Collection[int]) -> list[Alert]:
        """Drop all that came from these keyframes, and return the alerts that have lost their evidence."""
        self._tools().answerer.forget()
        self._searched.clear()
        self.reconsider()
        changed = []
        for standing in self._standing.values():
            for trigger in standing.triggers.values():
                if trigger.evidence and trigger.evidence.id in ids:
                    trigger.evidence = None
            if standing.alert.evidence and standing.alert.evidence.id in ids:
                standing.alert = replace(standing.alert, evidence=None)
                changed.append(standing.alert)
        return changed

    def _let_time_pass(self, standing: _Standing) -> None:
        for camera, trigger in standing.triggers.items():
            if camera == _STATE:
                trigger.advance(self._store.end()[0] / SECOND, standing.watch.min_duration)
            for keyframe in self._store.keyframes([trigger.last]):
                trigger.advance(keyframe.end_ns / SECOND, standing.watch.min_duration)
        self._publish(standing)

    def _judge(
        self, standing: _Standing, keyframe: Evidence, trigger: Trigger
    ) -> Steps[tuple[float, Evidence]]:
        """Return the chance that the condition holds in a keyframe, and that keyframe as evidence."""
        # Small models miss a "without", so each side of it is asked apart, and only the first is sifted for.
        tools, present, absent = self._tools(), standing.condition.name, standing.condition.lacks
        for name in {present, absent} - {"", *standing.targets}:
            standing.targets[name] = yield from tools.second_look.target(name)
        confidence = 1.0
        first_logit = 0.0
        if present:
            target = standing.targets[present]
            score = yield from tools.scoring.score(target.text, keyframe.id)
            first_logit = tools.second_look.first_logit(target, score)
            if first_logit < (_STILL_WORTH_A_LOOK if trigger.holds else _WORTH_A_LOOK):
                return 0.0, keyframe
            event, dismissed_logit = trigger.dismissed
            if keyframe.event == event and abs(first_logit - dismissed_logit) < _MOVE:
                return 0.0, keyframe
            logit, keyframe = yield from tools.second_look.check(target, replace(keyframe, score=score))
            confidence = chance(logit)
        standing.counts.looked_at += 1
        trigger.dismissed = (keyframe.event, first_logit) if confidence < _CLEAR_NO else (0, 0.0)
        if absent and confidence >= _STOPS:
            look = yield from tools.second_look.check(standing.targets[absent], keyframe)
            confidence = min(confidence, chance(-look.logit))
        return confidence, keyframe

    def _publish(self, standing: _Standing) -> None:
        """Announce a watch's state if it has changed."""
        if self._standing.get(standing.watch.name) is not standing:  # it was replaced during its check
            return
        old = standing.alert
        standing.counts.unknown = self._doubt(standing)
        alert = replace(old, unknown=bool(standing.counts.unknown))
        triggers = list(standing.triggers.values())
        active = any(trigger.active for trigger in triggers)
        cause = max(triggers, key=lambda trigger: (trigger.active, trigger.since), default=None)
        # A watch on changes tells of each further one, though it is active already.
        shown = [frame and (frame.id, frame.region) for frame in (cause and cause.evidence, old.evidence)]
        is_further = active and not standing.condition.name and bool(standing.condition.changes)
        if cause and (active != old.active or (is_further and shown[0] != shown[1])):
            alert = replace(alert, active=active, confidence=cause.confidence, evidence=cause.evidence)
        standing.alert = alert
        if alert != old:
            self._on_alert(alert)
        if alert.active and alert.evidence and (not old.active or alert.evidence != old.evidence):
            log_alert(self._store, alert, alert.evidence)
        if alert.active != old.active:
            save_watch(self._store, standing.watch, alert)

    def _doubt(self, standing: _Standing) -> str:
        """Say why a watch's state cannot be trusted, if it cannot."""
        missed, recent = sum(standing.recently_missed), len(standing.recently_missed)
        if missed and missed >= _MANY_MISSED * recent:
            return f"{missed} of its last {recent} keyframes went unchecked"
        return standing.refusal or standing.ignorance or self._cameras.silence(standing.watch.cameras)

    def _retire(self, standing: _Standing | None) -> None:
        """Take back all that a watch's last alert said: its state, and its evidence."""
        if standing and standing.alert != (blank := Alert(standing.watch.name, standing.watch.condition)):
            self._on_alert(blank)
