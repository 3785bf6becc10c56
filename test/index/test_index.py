import random
from collections import Counter

import numpy as np
import pytest
import torch
from index.scenes import CPU, random_probe, scene, unit

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.index.index import Index
from shallowstream_ros.index.kernels import score_in_torch
from shallowstream_ros.index.tree import Tree
from shallowstream_ros.steps import finish
from shallowstream_ros.store.codecs import decode_keys, encode_keys


class Memory:
    """An index, with a dictionary as its store."""

    def __init__(self, width, **limits):
        self.width, self.stored, self.last_id, self.reads = width, {}, 0, 0
        self.index = Index(self.load, width, CPU, **limits)

    def load(self, ids):
        self.reads += len(ids)
        padding = bytes(4 + self.width // 2)
        return decode_keys([self.stored.get(id, padding) for id in ids], self.width)

    def add(self, frames, close=True):
        ids = list(range(self.last_id + 1, self.last_id + 1 + len(frames)))
        self.last_id = ids[-1]
        self.stored.update(zip(ids, map(encode_keys, frames), strict=True))
        self.index.add(ids)
        if close:
            self.index.close_event(ids)
        return ids

    def remove(self, ids):
        self.index.remove(ids)
        for id in ids:
            del self.stored[id]

    def settle(self):
        while self.index.upkeep():
            pass

    def search(self, probe, count, budget, allowed=None):
        only = None if allowed is None else np.array(allowed, np.int64)
        return finish(self.index.search(probe, count, budget, only))

    def flat(self, probe, allowed=None):
        """Return every score by id, best first, without the index."""
        ids = [id for id in self.stored if allowed is None or id in allowed]
        scores = score_in_torch(probe, self.load(ids), CPU).tolist() if ids else []
        return dict(sorted(zip(ids, scores, strict=True), key=lambda hit: -hit[1]))

    def question_about(self, id):
        """A weak match, as real ones are, for three things in one keyframe."""
        keys = self.load([id]).unpack()[0, [0, 4, 8]]
        return Probe(unit(keys + 1.3 * unit(torch.randn(3, self.width))), torch.ones(3) / 3)


def assert_equal_to_flat(hits, flat, count):
    assert len(dict(hits)) == len(hits)
    assert [score for _, score in hits] == pytest.approx(list(flat.values())[:count], abs=1e-4)
    assert [score for _, score in hits] == pytest.approx([flat[id] for id, _ in hits], abs=1e-4)


def assert_sound(memory):
    """Each fine node has one parent and a true count, and each key is within both its nodes' radii."""
    tree = memory.index.tree
    parents = np.zeros(tree.fine.end, np.int64)
    for parent, below in tree.children.items():
        parents[below] = parent
    assert sorted(node for below in tree.children.values() for node in below) == tree.fine.used().tolist()
    assert sorted(tree.children) == tree.coarse.used().tolist()
    groups = np.bincount(tree.units.nodes.ravel(), minlength=tree.fine.end)
    assert (groups[1:] == tree.fine.weights[1 : tree.fine.end]).all()
    if tree.units.slots:
        codes = memory.load(list(tree.units.slots))
        nodes = tree.units.nodes_of(np.array(list(tree.units.slots.values())))
        keys, nodes = codes.unpack()[codes.scales != 0].numpy(), nodes[nodes > 0]
        for balls in (tree.fine.balls(nodes), tree.coarse.balls(parents[nodes])):
            assert (np.linalg.norm(keys - balls.centres, axis=1) <= balls.radii + 1e-5).all()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def varied():
    """2,400 keyframes of 300 unrelated scenes, in a tree too small to hold them without merging."""
    torch.manual_seed(1)
    memory = Memory(128, capacity=1500, fan_out=64)
    for _ in range(300):
        memory.add(scene(8, 24, 128))
    memory.settle()
    return memory


@pytest.mark.parametrize("seed", range(6))
def test_no_budget_equals_a_flat_scan_after_any_changes(seed, monkeypatch):
    done = Counter()
    for name in ("graft", "_split", "_thin", "_purge"):
        step = getattr(Tree, name)
        monkeypatch.setattr(Tree, name, lambda *args, step=step: (done.update([step]), step(*args)))
    rng = random.Random(seed)
    torch.manual_seed(seed)
    memory, unclosed = Memory(16, capacity=30, fan_out=12), []
    for _ in range(80):
        action = rng.choice(["event", "event", "open", "close", "remove", "upkeep", "upkeep"])
        if action in ("event", "open"):
            frames = [keys[: rng.randint(4, 20)] for keys in scene(rng.randint(1, 20), 20, 16)]
            ids = memory.add(frames, close=action == "event")
            unclosed += ids * (action == "open")
        elif action == "close":
            memory.index.close_event(unclosed)
        elif action == "remove":
            memory.remove(
                rng.sample(list(memory.stored), int(len(memory.stored) * rng.choice([0.1, 0.5, 1])))
            )
        else:
            for _ in range(rng.choice([1, 10, 150])):
                memory.index.upkeep()
        probe, count = random_probe(16, rng.randint(1, 4)), rng.choice([1, 8, 1000])
        allowed = rng.choice([None, rng.sample(range(memory.last_id + 9), memory.last_id // 2)])
        flat = memory.flat(probe, allowed)
        assert_equal_to_flat(memory.search(probe, count, 0, allowed), flat, count)
        hits = memory.search(probe, 2, 1, allowed)
        assert_equal_to_flat(hits, {id: flat[id] for id, _ in hits}, 2)
        assert len(hits) == min(2, len(flat))
        assert_sound(memory)
    assert len(done) == 4


@pytest.mark.parametrize(("budget", "least"), [(32, 0.9), (2, 0.4)], ids=["all nodes", "best coarse nodes"])
def test_a_budget_finds_the_best_scene_and_is_kept(varied, budget, least):
    found = []
    for id in range(1, 2400, 80):
        probe = varied.question_about(id)
        best = next(iter(varied.flat(probe)))
        varied.reads = 0
        ((hit, _),) = varied.search(probe, 1, budget)
        assert varied.reads == budget
        found.append((hit - 1) // 8 == (best - 1) // 8)
    assert np.mean(found) >= least


def test_a_narrow_filter_loses_nothing(varied):
    probe, allowed = random_probe(128, 3), list(range(5, 2400, 40))
    assert_equal_to_flat(varied.search(probe, 8, 16, allowed), varied.flat(probe, allowed), 8)
    assert varied.search(probe, 8, 16, []) == []


def test_a_wide_filter_spends_the_whole_budget_inside_it(varied):
    allowed = list(range(1, 2400, 3))
    for id in allowed[::80]:
        hits = varied.search(varied.question_about(id), 32, 32, allowed)
        assert len(hits) == 32
        assert id in dict(hits).keys() <= set(allowed)


def test_a_small_thing_seen_once_in_a_still_scene_is_found():
    memory, room = Memory(128, capacity=200, fan_out=32), scene(1, 64, 128)
    thing = unit(torch.randn(1, 128))
    for event in range(40):
        frames = unit(room + 0.03 * torch.randn(16, 64, 128))
        if event == 11:
            frames[5, 20:22] = thing
        memory.add(frames)
    memory.settle()
    assert memory.search(Probe(thing, torch.ones(1)), 1, 4)[0][0] == 11 * 16 + 6


def test_a_glimpse_does_not_share_groups_with_the_rest_of_its_event():
    memory = Memory(128)
    ids = memory.add([*scene(1, 32, 128), *scene(20, 32, 128)])
    memory.settle()
    units = memory.index.tree.units
    assert np.bincount([units.units[units.slots[id]] for id in ids]).tolist() == [0, 1, 16, 4]


def test_the_tree_is_bounded_even_on_noise_and_reuses_freed_space():
    memory = Memory(32, capacity=100, fan_out=16)
    tree = memory.index.tree
    for _ in range(4):
        ids = [id for _ in range(20) for id in memory.add(unit(torch.randn(2, 16, 32)))]
        memory.settle()
        assert len(tree.fine) <= 100
        assert max(map(len, tree.children.values())) <= 16
        memory.remove(ids)
        memory.settle()
        assert len(memory.index) == len(tree.fine) == len(tree.coarse) == 0
    assert tree.fine.end <= 1 + 100 + 16
    assert (tree.units.slot_numbers.end, tree.units.unit_numbers.end) == (41, 41)


def test_a_backlog_costs_no_reading_and_is_searched_in_full():
    memory, probe = Memory(32), random_probe(32, 2)
    for _ in range(30):
        memory.add(scene(5, 8, 32))
    assert memory.reads == 0
    assert_equal_to_flat(memory.search(probe, 8, 1), memory.flat(probe), 8)


@pytest.mark.parametrize("budget", [0, 8])
@pytest.mark.parametrize("grafted", [False, True])
def test_keyframes_gone_from_the_store_are_not_returned(budget, grafted):
    memory = Memory(32)
    for _ in range(20):
        memory.add(scene(4, 8, 32))
    if grafted:
        memory.settle()
    memory.stored = {7: memory.stored[7]}
    assert {id for id, _ in memory.search(random_probe(32, 2), 8, budget)} <= {7}
    memory.settle()
    assert [id for id, _ in memory.search(random_probe(32, 2), 8, 0)] == [7]


@pytest.mark.parametrize("budget", [0, 8])
def test_the_index_may_change_while_a_search_is_paused(budget):
    memory = Memory(64, capacity=100, fan_out=16)
    events = [memory.add(scene(4, 16, 64)) for _ in range(30)]
    memory.settle()
    waiting = memory.add(memory.load(events[3]).unpack())
    probe = memory.question_about(waiting[0])
    search = memory.index.search(probe, 4, budget)
    next(search)
    memory.remove([id for event in events[:10] for id in event])
    for _ in range(10):
        memory.add(scene(4, 16, 64))
    memory.settle()
    hits = finish(search)
    assert_equal_to_flat(hits, memory.flat(probe, waiting), 4)


def test_a_failed_read_leaves_the_event_waiting():
    memory = Memory(32)
    memory.add(scene(4, 8, 32))
    stored, memory.stored = memory.stored, None
    with pytest.raises(AttributeError):
        memory.index.upkeep()
    memory.stored = stored
    memory.settle()
    assert len(memory.index.tree.units.slots) == 4
