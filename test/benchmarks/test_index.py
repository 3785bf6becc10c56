import json
from dataclasses import asdict
from importlib.util import find_spec

import pytest
import torch
from index.scenes import random_probe, scene, unit

from shallowstream_ros.benchmarks.index import bench_index
from shallowstream_ros.benchmarks.index.data import choose_planted, synthetic_events
from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.errors import InvalidError


@pytest.fixture
def keys():
    """Twelve scenes, in two frames each."""
    torch.manual_seed(0)
    return torch.cat([scene(2, 16, 128) for _ in range(12)])


@pytest.fixture
def probes(keys):
    return [Probe(frame[[0, 5]], torch.ones(2) / 2) for frame in keys[:8]]


def test_twins_of_planted_frames_are_neither_planted_nor_distractors(keys, probes):
    planted, others = choose_planted(keys, probes)
    assert sorted(frame // 2 for frame in planted) == [0, 1, 2, 3]
    assert others == list(range(8, 24))


def test_frames_are_planted_once_among_events_that_change_like_video(keys):
    events = list(synthetic_events(keys[:6:2], keys[8:], 400))
    frames = torch.cat([event for event, _ in events])
    assert len(frames) == 400
    assert torch.equal(torch.stack([event[0] for event, is_planted in events if is_planted]), keys[:6:2])
    assert [
        int((torch.cosine_similarity(frames, key, dim=-1).mean(1) > 0.4).sum()) for key in keys[:6:2]
    ] == [1] * 3
    steps = [
        torch.cosine_similarity(event[1:], event[:-1], dim=-1) for event, planted in events if not planted
    ]
    assert torch.cat(steps).mean().item() == pytest.approx(0.86, abs=0.02)


def test_the_report(keys, probes):
    stages = []
    result = bench_index(keys, probes, (150, 400), seconds_per_keyframe=1, budget=16, progress=stages.append)
    report = json.loads(json.dumps(asdict(result), allow_nan=False))
    assert report["synthetic"] is True
    assert report["planted_recall"] == 1
    assert report["reader_over_writer"] == result.sizes[-1].reader_over_writer > 0
    assert [size["keyframes"] for size in report["sizes"]] == [150, 400]
    assert all(size.planted_hits >= 8 for size in result.sizes)
    assert min(result.speedup_over_flat, result.growth_10x, result.upkeep_share, len(stages)) > 0
    assert [each.planted_recall for each in result.sizes[-1].faiss] == [1, 1] * bool(find_spec("faiss"))


def test_no_budget_recalls_all_that_the_flat_scan_finds(keys, probes, monkeypatch):
    monkeypatch.setattr("shallowstream_ros.benchmarks.index.find_spec", lambda _: None)
    result = bench_index(keys, probes, [200], seconds_per_keyframe=1, budget=0)
    assert (result.growth_10x, result.sizes[0].faiss, result.sizes[0].index.recall_at_8) == (None, [], 1)


def test_refusals(keys, probes):
    for frames, questions, size, message in [
        (keys, [], 1000, "at least two keyframes and one question"),
        (unit(torch.ones(1, 16, 128)), [random_probe(128, 1)], 1000, "at least two keyframes"),
        (keys, probes, 10, "each size must be at least"),
        (keys, probes, 10**12, "choose smaller sizes"),
    ]:
        with pytest.raises(InvalidError, match=message):
            bench_index(frames, questions, [size], seconds_per_keyframe=1)
