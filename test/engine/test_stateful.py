"""Random lives of a memory, beside a plain list of what it should hold."""

import tempfile
from functools import partial
from pathlib import Path

import pytest
from footage import kept, on_disk, open_memory, picture
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from shallowstream_ros import Frame, Scope, Search
from shallowstream_ros.engine import engine
from shallowstream_ros.index import history
from shallowstream_ros.types import SECOND

CAMERAS = ("/left", "/right")
WALL = 1_700_000_000


class Life(RuleBasedStateMachine):
    """Frames arrive at true times. Each camera's clock is off by an amount that can step."""

    def __init__(self, open_it):
        super().__init__()
        self.open, self.temporary = open_it, tempfile.TemporaryDirectory()
        self.folder = Path(self.temporary.name)
        self.memory = open_it(self.folder)
        self.now, self.count, self.errors = 0, 0, dict.fromkeys(CAMERAS, 0)
        self.expected = {}  # the camera and the true time of each keyframe, by its frame_id
        self.erased = []
        self.film(CAMERAS[0], 1)

    def teardown(self):
        self.memory.close()
        self.temporary.cleanup()

    @rule(camera=st.sampled_from(CAMERAS), count=st.integers(1, 6))
    def film(self, camera, count):
        frames = []
        for _ in range(count):
            self.now, self.count = self.now + 3 * bool(self.count), self.count + 1
            stamp_ns, name = (WALL + self.now + self.errors[camera]) * SECOND, str(self.count)
            frames.append(
                Frame(camera, stamp_ns, picture(self.count), name, None, (WALL + self.now) * SECOND)
            )
            self.expected[name] = camera, self.now
        assert self.memory.index(frames).frames_indexed == count

    @rule(seconds=st.sampled_from([20, 7200]))
    def wait(self, seconds):
        self.now += seconds

    @rule(camera=st.sampled_from(CAMERAS), step=st.sampled_from([-86_400, 10**5, 10**7]))
    def step_a_clock(self, camera, step):
        self.errors[camera] += step

    @rule()
    def restart(self):
        self.memory.close()
        self.memory = self.open(self.folder)

    @precondition(lambda self: len(self.expected) > 1)
    @rule(data=st.data())
    def forget(self, data):
        found = self.memory.search(Search(max_results=1000, include_images=True)).evidence
        gone = data.draw(st.lists(st.sampled_from(found), min_size=1, max_size=len(found) - 1, unique=True))
        assert self.memory.forget(Scope(ids=[evidence.id for evidence in gone])) == len(gone)
        self.erased += [evidence.image for evidence in gone]
        for evidence in gone:
            del self.expected[evidence.frame_id]

    @rule(steps=st.integers(1, 12))
    def compress(self, steps):
        for _ in range(steps):
            names, thinned = list(self.expected), self.memory.info().thinned_keyframes
            self.memory.engine.parts.retention.step(1)
            lost = set(names) - {evidence.frame_id for evidence in kept(self.memory).evidence}
            assert len(lost) == self.memory.info().thinned_keyframes - thinned
            assert not lost.intersection(names[-4:])
            for name in lost:
                del self.expected[name]

    @invariant()
    def holds_what_it_should_at_its_true_time(self):
        found = kept(self.memory).evidence
        assert [(e.frame_id, (e.camera, round(e.offset))) for e in found] == list(self.expected.items())
        assert not any(on_disk(self.folder, image) for image in self.erased)

    @invariant()
    def a_reader_finds_the_same(self):
        everything = Search("mug", max_results=1000)
        found = self.memory.search(everything).evidence
        assert sorted(evidence.frame_id for evidence in found) == sorted(self.expected)
        with self.open(self.folder, read_only=True) as reader:
            assert {e.id: e.score for e in reader.search(everything).evidence} == pytest.approx(
                {e.id: e.score for e in found}, abs=1e-5
            )


@pytest.mark.parametrize("glance", [False, True])
def test_a_memory_holds_what_it_should_after_any_life(tiny_model, tiny_glance, glance, monkeypatch):
    open_it = partial(open_memory, tiny_model, glance_model=str(tiny_glance) if glance else "none")
    with open_it() as memory:
        models = memory.engine.parts.models
    monkeypatch.setattr(engine, "load_models", lambda *_: models)  # loading would take most of the time
    monkeypatch.setattr(history, "_WORTH_SAVING", 2)
    options = settings(
        max_examples=15,
        stateful_step_count=20,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(0)(lambda: Life(open_it)), settings=options)
