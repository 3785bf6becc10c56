from itertools import pairwise

import numpy as np
import pytest
from footage import START, at, changing, open_memory

from shallowstream_ros import Query, Scope
from shallowstream_ros.steps import finish
from shallowstream_ros.store.events import list_events
from shallowstream_ros.store.images import COLD, HOT, decode_jpeg, encode_jpeg
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.overview import events
from shallowstream_ros.store.retention import Retention
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND


def kept(memory):
    return [
        keyframe.evidence()
        for keyframe in memory.engine.parts.store.keyframes(memory.engine.parts.store.ids())
    ]


def test_redundant_keyframes_merge_first_then_old_ones_cool_and_only_then_thin(tiny_model):
    with open_memory(tiny_model) as memory:
        memory.index(changing(12))
        with memory.engine.parts.store.database.transaction() as sql:
            sql.execute("UPDATE keyframes SET novelty = iif(id = 5, 0.01, 0.5)")
        states = []
        while memory.engine.parts.retention.step(1):
            states.append((memory.info().thinned_keyframes, memory.info().cold_keyframes))
            if len(states) == 1:
                assert (
                    kept(memory)[3].last_seen_ns == START + 4 * SECOND
                    and 5 not in memory.engine.parts.store.ids()
                )
            if len(states) == 2:
                assert memory.ask(Query("What was it?", scope=Scope(ids=[1]))).evidence[0].id == 1
        assert states[:9] == [(1, cold) for cold in range(8)] + [(2, 6)]
        assert [evidence.id for evidence in memory.search("mug").evidence if evidence.id < 9] == []


def test_at_the_budget_the_oldest_history_thins_rather_than_vanishes(tiny_model, tmp_path):
    with open_memory(tiny_model, tmp_path, max_size_mb=1, when_full="thin") as memory:
        memory.index(at(n, n) for n in range(500))
        times = [evidence.offset for evidence in kept(memory)]
        assert memory.info().thinned_keyframes == 500 - len(times) > 250
        assert max(later - earlier for earlier, later in pairwise([0, *times])) < 30
        newest = len(times) // 2
        assert times[-newest:] == list(range(500 - newest, 500))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 2**20


def test_even_noise_fits_the_jpeg_limits():
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    for limits in (HOT, COLD):
        jpeg = encode_jpeg(noise, limits)
        height, width, _ = decode_jpeg(jpeg).shape
        assert len(jpeg) <= limits[1] and abs(width / height - 4 / 3) < 0.02


@pytest.mark.parametrize(("damaged", "whole"), [(1, 2), (2, 1)])
def test_a_damaged_picture_is_passed_over_and_named(tiny_model, caplog, damaged, whole):
    with open_memory(tiny_model) as memory:
        memory.index(changing(8))
        with memory.engine.parts.store.database.transaction() as sql:
            sql.execute("UPDATE images SET data = ? WHERE id = ?", (b"\xfe\xd8" + bytes(30_000), damaged))
        memory.engine.parts.retention.step(1)
        memory.engine.parts.retention.step(1)
        assert (memory.info().cold_keyframes, memory.engine.parts.store.damaged) == (2, (damaged,))
        assert f"keyframe {damaged} has a damaged picture" in caplog.text
        assert [e.id for e in memory.ask(Query("What was it?", scope=Scope(ids=[1, 2]))).evidence] == [whole]


def test_neither_a_frame_at_the_budget_nor_a_list_of_events_outgrows_the_memory(tmp_path):
    """Work is counted in SQLite's own steps, which do not depend on the machine."""

    def work(size):
        with Store(tmp_path / str(size), read_only=False) as store:
            counted = []

            def add(n, **blobs):
                novelty = 0.01 if n % 50 == 0 else 0.5
                row = Keyframe(1, "/front", "", 1, 1, 0, n * SECOND, n * SECOND, n * SECOND, novelty=novelty)
                store.add(row, {"keys_glance": b"k", **blobs})

            def steps(action):
                counted.clear()
                store.database._connected().set_progress_handler(lambda: counted.append(1), 100)
                action()
                return len(counted)

            def frames():
                retention = Retention(store)
                for n in range(size, size + 100):
                    add(n, embeddings=b"e")
                    assert retention.step(1) and retention.step(1)

            for n in range(size):
                add(n)
            return (
                steps(lambda: finish(list_events(store, None))),
                steps(lambda: events(store)),
                steps(frames),
            )

    (listing, outline, frames), larger = work(400), work(4000)
    assert larger[0] < 12 * listing and larger[1] < 12 * outline and larger[2] < 2 * frames
