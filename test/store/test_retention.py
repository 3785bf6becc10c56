from itertools import pairwise

import numpy as np
from footage import START, at, changing, open_memory

from shallowstream_ros import Query, Scope
from shallowstream_ros.store.images import COLD, HOT, decode_jpeg, encode_jpeg
from shallowstream_ros.types import SECOND


def kept(memory):
    return [keyframe.evidence for keyframe in memory.history.store.keyframes(memory.history.ids())]


def test_redundant_keyframes_merge_first_then_old_ones_cool_and_only_then_thin(tiny_model):
    with open_memory(tiny_model) as memory:
        memory.index(changing(12))
        with memory.history.store.database.transaction() as sql:
            sql.execute("UPDATE keyframes SET novelty = iif(id = 5, 0.01, 0.5)")
        states = []
        while memory.history.compress(1):
            states.append((memory.info().thinned_keyframes, memory.info().cold_keyframes))
            if len(states) == 1:
                assert kept(memory)[3].last_seen_ns == START + 4 * SECOND and 5 not in memory.history.ids()
            if len(states) == 2:
                assert memory.ask(Query("What was it?", scope=Scope(ids=[1]))).evidence[0].id == 1
        assert states[:9] == [(1, cold) for cold in range(8)] + [(2, 6)]
        assert [evidence.id for evidence in memory.search("mug").evidence if evidence.id < 9] == []


def test_at_the_budget_the_oldest_history_thins_rather_than_vanishes(tiny_model, tmp_path):
    with open_memory(tiny_model, tmp_path, max_size_mb=1) as memory:
        memory.index(at(n, n) for n in range(500))
        times = [evidence.offset for evidence in kept(memory)]
        assert memory.info().thinned_keyframes == 500 - len(times) > 250
        assert max(later - earlier for earlier, later in pairwise([0, *times])) < 25
        assert sum(time < 250 for time in times) < sum(time >= 250 for time in times)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 2**20


def test_even_noise_fits_the_jpeg_limits():
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    for limits in (HOT, COLD):
        jpeg = encode_jpeg(noise, limits)
        height, width, _ = decode_jpeg(jpeg).shape
        assert len(jpeg) <= limits[1] and abs(width / height - 4 / 3) < 0.02
