"""Robots on one map share their things. The real glance looks at a drawn table."""

import shutil

import pytest
from footage import open_memory
from things.benches import drive
from things.test_changes import ALONG, CAT, CUP, FLOWER, photo_block, told

from shallowstream_ros import Find, GetImage, Order, RayShards, Scope, Settings, Teach, Things, VisualMemory
from shallowstream_ros.errors import StoreError
from shallowstream_ros.things.checking import Checker

ROUNDS = {
    "first": (0, [photo_block(-0.6, CUP), photo_block(0.0, CAT)], 0.0),
    "second": (3600, [photo_block(0.0, CAT), photo_block(0.6, FLOWER)], 0.03),
}


@pytest.fixture(scope="module")
def models(tiny_model):
    with open_memory(tiny_model, glance_model="") as memory:
        return memory.models


def opening(folder, models, read_only=False, shards=None, **settings):
    values = Settings(memory_dir=str(folder), prefill="lazy", read_text=False, **settings)
    return VisualMemory(values, read_only=read_only, shards=shards, models=models)


def patrol(memory, name):
    start, blocks, error = ROUNDS[name]
    memory.index(drive(start, blocks, ALONG, error=error))


@pytest.fixture(scope="module")
def robots(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("robots")
    for name in ROUNDS:
        with opening(folder / name, models, source=name) as memory:
            patrol(memory, name)
    return folder


@pytest.fixture
def fleet(robots, tmp_path):
    return shutil.copytree(robots, tmp_path / "fleet")


def test_two_robots_give_the_changes_and_the_things_of_one(fleet, models, tmp_path, monkeypatch):
    with opening(tmp_path / "one", models) as one:
        for name in ROUNDS:
            patrol(one, name)
        expected = told(one.changes())
    with opening(fleet, models, read_only=True) as both:
        result = both.changes()
        assert told(result) == expected == [("APPEARED", None, 0.6), ("GONE", -0.6, None)]
        assert result.coverage == 1 and {(one.before.source, one.after.source) for one in result.changes} == {
            ("first", "second")
        }
        _, cat = sorted(both.things().things, key=lambda thing: abs(thing.sighting.position[1]), reverse=True)
        assert [visit.source for visit in both.things(Things(id=cat.id)).history] == ["second", "first"]
        assert both.call(GetImage(cat.sighting.evidence.id, cat.id)).startswith(b"\xff\xd8")
        cup = both.find(Find("a cup of coffee", order=Order.LATEST)).sightings[0]
        assert cup.gone and cup.goal is None
        with pytest.raises(StoreError, match="read-only"):
            both.teach(Teach(cat.id, "Tom"))
    monkeypatch.delattr(Checker, "check")  # what they found has been kept
    with opening(fleet, models, read_only=True) as again:
        assert again.changes() == result


def test_a_name_is_taught_through_a_fleet_and_forgetting_a_robot_undoes_what_it_showed(fleet, models):
    with opening(fleet, models) as both:
        own_id = both.things(Things("a cat", scope=Scope(sources=["second"]))).things[0].id
        cat = both.teach(Teach(own_id, "Tom 2"))
        assert [thing.id for thing in both.things("Tom 2").things] == [cat.id] != [own_id]
        both.forget(Scope(sources=["second"]))
        assert not both.changes().changes and len(both.things().things) == 2
    with opening(fleet / "first", models, read_only=True) as first:
        assert len(first.things("Tom 2").things) == 1


def test_robots_on_different_maps_share_nothing(fleet, models):
    shutil.rmtree(fleet / "second")
    with opening(fleet / "second", models, map_id="another site") as memory:
        patrol(memory, "second")
    with opening(fleet, models, read_only=True) as both:
        assert (both.changes().changes, both.changes().coverage, len(both.things().things)) == ((), 0, 4)


def test_it_is_the_same_with_the_indexes_on_ray(fleet, models):
    pytest.importorskip("ray")
    with opening(fleet, models, read_only=True, shards=RayShards(workers=1)) as both:
        assert len(both.changes().changes) == len(both.things().things) == 2
