"""Keeps the store's timeline in step with what the clock has learnt, on the model's thread."""

from weakref import WeakKeyDictionary

from shallowstream_ros.errors import StoreError
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.clock import GAP_NS, Clock, Stretch
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.losses import Loss
from shallowstream_ros.ingest.maps import MapNames
from shallowstream_ros.store.gaps import SILENT, Span, add_gap
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.timeline import Placement, wall_at_zero
from shallowstream_ros.store.views import Whereabouts
from shallowstream_ros.types import WALL_CLOCK_NS, Pose


class Timeline:
    def __init__(self, store: Store, intake: Intake) -> None:
        self._store = store
        self._intake = intake
        self._placed: tuple[Clock, Placement] | None = None
        self._stored: WeakKeyDictionary[Stretch, tuple[int, int]] = WeakKeyDictionary()  # first and last id
        self.maps = MapNames(store, live=False)
        self._moved: list[Stretch] = []
        self._in_view: dict[Candidate, int] = {}  # keyframes that may last longer, and their stored last_seen
        self._source = ""
        self._last_before = {keyframe.camera: keyframe.id for keyframe in store.newest()}
        """Each camera's last keyframe from before the memory was opened, until it has a new one."""

    def preview(self, candidate: Candidate, pose: Pose | None) -> Keyframe:
        """Describe a frame without writing anything."""
        clock = candidate.moment.clock
        run = self._placement(clock).known_run(candidate.moment.stretch.epoch)
        return candidate.keyframe(run, self._origin_ns(clock), pose)

    def place(self, candidate: Candidate, whereabouts: Whereabouts, source: str) -> Keyframe:
        """Describe a frame that is about to be stored."""
        clock = candidate.moment.clock
        placement = self._placement(clock)
        placement.settle(clock.first_stamp_ns, clock.wall_ns)
        self._source = source or clock.recording
        if self.maps.follow(candidate.map_id):
            placement.start_anew()
        run = placement.run(candidate.moment.stretch.epoch, self._source)
        self.maps.note(run, whereabouts)
        keyframe = self.preview(candidate, whereabouts.pose)
        if not clock.recording and keyframe.camera in self._last_before:
            self._note_restart(keyframe)
        return keyframe

    def last_run(self) -> int:
        """Return the run of what is coming in, or 0 before its first keyframe."""
        return self._placed[1].last_run if self._placed else 0

    def span_of(self, loss: Loss) -> Span:
        """Place a gap without writing anything."""
        start = loss.start
        return Span(
            run=self._placement(start.clock).known_run(start.stretch.epoch),
            camera=start.stretch.camera,
            cause=loss.cause,
            stamp_ns=start.stamp_ns,
            offset_ns=self._origin_ns(start.clock) + start.elapsed_ns,
            length_ns=loss.length_ns,
            missing_ns=loss.missing_ns,
        )

    def resume(self) -> None:
        """Take note that the intake has begun on a recording, of which a part may be stored already."""
        self._placement(self._intake.times()[0]).resume()

    def stored(self, candidate: Candidate, keyframe: Keyframe) -> None:
        stretch = candidate.moment.stretch
        self._stored[stretch] = self._stored.get(stretch, (candidate.id, 0))[0], candidate.id
        self._in_view[candidate] = keyframe.last_seen_ns

    def update(self) -> None:
        """Write how long views have lasted, and move keyframes that have been found to lie elsewhere."""
        current = {picked for _, picked in self._intake.newest()}
        now = {candidate: candidate.last_seen_ns for candidate in self._in_view if not candidate.forgotten}
        if longer := {c.id: stamp_ns for c, stamp_ns in now.items() if stamp_ns > self._in_view[c]}:
            self._store.extend(longer)
        self._in_view = {c: stamp_ns for c, stamp_ns in now.items() if c in current}

        self._store_losses()
        self._moved += self._intake.moved()
        if self._placed and self._stored:
            clock, placement = self._placed
            placement.settle(clock.first_stamp_ns, clock.wall_ns)
            for stretch in self._moved:
                if ids := self._stored.get(stretch):
                    placement.move(stretch.camera, ids, stretch.shift_ns)
        self._moved.clear()

    def newest_ns(self) -> int:
        """Return the offset of the newest frame, stored or not."""
        clock, elapsed_ns = self._intake.times()
        return max(self._store.end()[0], 0 if elapsed_ns is None else self._origin_ns(clock) + elapsed_ns)

    def now_ns(self, node_ns: int, steady_ns: int) -> int:
        """Return the offset of the present, from the node's two clocks."""
        clock, elapsed_ns = self._intake.times(steady_ns)
        if elapsed_ns is not None:
            return self._origin_ns(clock) + elapsed_ns
        (end_ns, stamp_ns), zero_ns = self._store.end(), wall_at_zero(self._store)
        if node_ns < WALL_CLOCK_NS:  # simulated time may have run on
            return end_ns + max(node_ns - stamp_ns, 0)
        return end_ns if zero_ns is None else max(end_ns, node_ns - zero_ns)

    def forget_runs(self) -> None:
        self._intake.take_losses()
        if self._placed:
            self._placed[1].forget_runs()
        self.maps.forget_runs()

    def _store_losses(self) -> None:
        """Gaps wait until a keyframe has fixed where their input lies on the timeline."""
        if self._placed is None or not self._placed[1].begun:
            return
        clock, placement = self._placed
        losses = [loss for loss in self._intake.take_losses() if loss.start.clock is clock]
        if not losses:
            return
        try:
            for loss in losses:
                placement.run(loss.start.stretch.epoch, self._source)
            spans = [self.span_of(loss) for loss in losses]
            with self._store.database.transaction() as sql:
                for span in spans:
                    add_gap(sql, span)
        except StoreError:
            self._intake.give_back_losses(losses)
            raise

    def _note_restart(self, first: Keyframe) -> None:
        """Record the time for which a live camera was not watched, before its first new keyframe."""
        for last in self._store.keyframes([self._last_before[first.camera]]):
            length_ns = first.offset_ns - last.end_ns
            if length_ns > GAP_NS:
                span = Span(
                    last.run, last.camera, SILENT, last.last_seen_ns, last.end_ns, length_ns, length_ns
                )
                with self._store.database.transaction() as sql:
                    add_gap(sql, span)
        del self._last_before[first.camera]

    def _origin_ns(self, clock: Clock) -> int:
        return self._placement(clock).origin_ns(clock.first_stamp_ns, clock.wall_ns)

    def _placement(self, clock: Clock) -> Placement:
        if self._placed is None or self._placed[0] is not clock:
            self._placed = clock, Placement(self._store, clock.recording)
            self.maps = MapNames(self._store, live=not clock.recording)
            self._stored.clear()
        return self._placed[1]
