"""What a fleet opens and copies, and that it accounts for every memory."""

import shutil

import pytest
from fleet.robots import NOON, open_fleet, record
from footage import kept, open_memory, picture

from shallowstream_ros import Frame, Scope, Search
from shallowstream_ros.index.history import History
from shallowstream_ros.store import catalogue
from shallowstream_ros.store.fleet import FleetStore
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND


@pytest.fixture
def opened(monkeypatch):
    """The names of the memories that have been opened."""
    names, original = set(), Store.__init__

    def note(self, folder, read_only):
        names.add(folder.name)
        original(self, folder, read_only)

    monkeypatch.setattr(Store, "__init__", note)
    return names


def test_a_reopened_fleet_touches_only_the_members_in_a_scope(fleet, opened):
    with FleetStore(fleet) as first:
        info = first.info()
    opened.clear()
    with open_fleet(fleet) as memory:
        assert memory.info() == info and opened == {"north"}  # for the profiles, which all have
        opened.clear()
        hour_before = memory.search(Search("a mug", Scope(end_ns=(NOON - 60) * SECOND))).evidence
        assert {frame.source for frame in hour_before} == {"old/memory"} and "south" not in opened
        south = kept(memory, sources=["site/south"]).evidence
        assert south == tuple(frame for frame in kept(memory).evidence if frame.source == "site/south")


@pytest.mark.parametrize("damage", [b"", b"[{}]", b"\xff" * 99])
def test_a_damaged_catalogue_is_rebuilt(fleet, run, damage):
    before = run("info", fleet, "--json")
    (file,) = fleet.glob(".catalogue-*")
    file.write_bytes(damage)
    assert run("info", fleet, "--json") == before and file.read_bytes() != damage


def test_a_place_is_known_in_any_scope_and_the_catalogue_does_not_hold_it(fleet, run):
    run("place", fleet / "north", "secret lab")
    with open_fleet(fleet) as memory:
        kept(memory, sources=["site/south"])
        assert [place.name for place in memory.place()] == ["secret lab"]
    assert b"secret" not in next(fleet.glob(".catalogue-*")).read_bytes()
    run("forget", fleet, "--everything")
    assert not list(fleet.glob(".catalogue-*"))


def test_a_member_that_is_being_written_is_caught_up(fleet, tiny_model, tiny_glance, monkeypatch):
    def frames(first, count):
        return [
            Frame("/front", (NOON + 100 + n) * SECOND, picture(100 + n)) for n in range(first, first + count)
        ]

    monkeypatch.setattr(catalogue, "_BLOCK", 4)
    with open_memory(tiny_model, fleet / "live", glance_model=str(tiny_glance), prefill="lazy") as live:
        live.index(frames(0, 60))
        with open_fleet(fleet) as memory:
            everything = Search("a mug", max_results=100)
            memory.search(everything)
            held = memory.engine.parts.store.catalogue
            copied = held.rows_copied
            live.index(frames(60, 1))
            live.forget(Scope(ids=[9]))
            with monkeypatch.context() as meanwhile:
                meanwhile.delattr(History, "__init__")  # no index is loaded anew
                caught_up = memory.search(everything).evidence
            assert held.rows_copied - copied < 30 and len(caught_up) == 80
            with open_fleet(fleet) as afresh:
                assert afresh.search(everything).evidence == caught_up


def test_a_copy_counts_once_and_is_named_unless_it_has_gone_its_own_way(fleet, run, tiny_model, tiny_glance):
    shutil.copytree(fleet / "north", fleet / "backup")
    record(fleet / "north", tiny_model, tiny_glance, NOON + 50, [40])
    info = run("info", fleet, "--json")
    assert (info["keyframes"], info["left_out"]) == (
        21,
        ["backup: it is a copy of north, which is used in its place"],
    )
    record(fleet / "backup", tiny_model, tiny_glance, NOON + 90, [41])
    assert run("info", fleet, "--json")["memories"] == 4


def test_a_memory_that_is_deep_or_inside_another_is_used_and_erased(fleet, run, tiny_model):
    hidden = [fleet / "a/b/c/d/e", fleet / "north" / "replays" / "one"]
    for number, folder in enumerate(hidden):
        record(folder, tiny_model, "none", NOON + 500, [50 + number])
    assert run("info", fleet, "--json")["keyframes"] == 22
    assert run("forget", fleet, "--everything", "--json") == {"removed": 22}
    assert [run("info", folder, "--json")["keyframes"] for folder in hidden] == [0, 0]
