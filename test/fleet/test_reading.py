"""A folder of memories opens as one."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from fleet.robots import NOON, open_fleet, record
from footage import changing, kept, on_disk, open_memory

from shallowstream_ros import Find, Order, Place, Query, Retrieval, Scope, Search, Settings
from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.errors import InvalidError, StoreError
from shallowstream_ros.store.database import FILE_NAME
from shallowstream_ros.store.fleet import FleetStore
from shallowstream_ros.store.staging import publish
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND

FORMAT_1 = Path(__file__).parents[1] / "store" / "formats" / "1.sqlite3"


def execute(memory, sql, *values):
    with closing(sqlite3.connect(memory / FILE_NAME)) as database, database:
        database.execute(sql, values)


def reprofile(memory, change):
    with Store(memory, read_only=True) as store:
        profile = Profile.from_bytes(store.profile("shallow"), "the profile")
    execute(memory, "UPDATE encoders SET profile = ? WHERE name = 'shallow'", change(profile).to_bytes())


def scores(memory, **scope):
    found = memory.search(Search("a mug", Scope(**scope), max_results=100)).evidence
    return {(frame.source, frame.stamp_ns): frame.score for frame in found}


def test_frames_keep_their_own_times_and_sources_and_get_ids_of_their_own(fleet):
    with open_fleet(fleet) as memory:
        frames, info = kept(memory).evidence, memory.info()
        assert (info.keyframes, info.memories, info.left_out) == (20, 3, ())
        assert info.sources == ("old/memory", "site/north", "site/south")
        assert [f.offset for f in frames] == [f.stamp_ns / SECOND - (NOON - 3600) for f in frames]
        assert len({f.id for f in frames}) == 20 and max(f.id for f in frames) < 2**53
        for frame in frames[::7]:
            assert kept(memory, ids=[frame.id]).evidence == (frame,)
        assert {f.source for f in kept(memory, sources=["site"]).evidence} == {"site/north", "site/south"}
        assert {source for source, _ in scores(memory, sources=["site/south"])} == {"site/south"}
        near = kept(memory, sources=["site/north"], near=(3, 0, 0), radius=0.5).evidence
        assert [(f.source, f.stamp_ns) for f in near] == [("site/north", (NOON + 3) * SECOND)]
        with pytest.raises(InvalidError, match=r"names 'sit', but the sources are old/memory, site/north"):
            kept(memory, sources=["sit"])
        for write in (lambda: memory.index(changing(1)), lambda: memory.place(Place("dock"))):
            with pytest.raises(StoreError, match="is a fleet"):
                write()


def test_scores_are_those_of_one_memory_with_the_same_frames(fleet, tmp_path, tiny_model, tiny_glance):
    with open_fleet(fleet) as memory:
        assert len(scores(memory)) == 20  # with those that have no glance
    shutil.rmtree(fleet / "old")
    record(tmp_path / "one", tiny_model, tiny_glance, NOON, range(8), source="site/north")
    record(tmp_path / "one", tiny_model, tiny_glance, NOON + 2, range(10, 18), source="site/south")
    with open_fleet(fleet) as many, open_fleet(tmp_path / "one") as one:
        assert scores(many) == pytest.approx(scores(one), abs=1e-4)


def test_robots_that_see_a_thing_together_are_told_apart(tmp_path, tiny_model, tiny_glance):
    record(tmp_path / "north", tiny_model, tiny_glance, NOON + 2, [1] * 4, source="site/north")
    record(tmp_path / "south", tiny_model, tiny_glance, NOON, [1] * 10, source="site/south")
    with open_fleet(tmp_path) as memory:
        for request in (Find("a mug", order=Order.LATEST), Find(order=Order.LATEST)):
            spans = [
                (s.source, s.start_ns // SECOND, s.end_ns // SECOND) for s in memory.find(request).sightings
            ]
            assert spans == [("site/south", NOON, NOON + 9), ("site/north", NOON + 2, NOON + 5)]
        assert ", by site/south" in memory.ask("Which robot last saw the mug?").text
        now = memory.ask(Query("What do you see?", retrieval=Retrieval.NEVER)).evidence
        assert [frame.source for frame in now] == ["site/south", "site/north"]
        north = Query("Do you see a mug?", scope=Scope(sources=["site/north"]), retrieval=Retrieval.NEVER)
        assert [frame.source for frame in memory.ask(north).evidence] == ["site/north"]


def test_an_open_fleet_follows_its_folder_and_its_ids_stay(fleet, tiny_model, tiny_glance):
    with open_fleet(fleet) as memory:
        before = {frame.id: (frame.source, frame.stamp_ns) for frame in kept(memory).evidence}
        record(fleet / "early", tiny_model, tiny_glance, NOON - 7200, range(30, 33))
        with open_memory(tiny_model, fleet / "north", glance_model=str(tiny_glance)) as north:
            north.forget(Scope(end_ns=(NOON + 1) * SECOND))
        shutil.rmtree(fleet / "old")
        after = {frame.id: (frame.source, frame.stamp_ns) for frame in kept(memory).evidence}
        assert set(scores(memory)) == set(after.values())
    assert len(after) == 17 and len(after.items() & before.items()) == 14


def test_a_stranger_or_a_damaged_memory_is_named_and_left_out(fleet, run, tmp_path):
    for name in ("other", "refitted", "retuned", "torn"):
        shutil.copytree(fleet / "old" / "memory", fleet / name)
        execute(fleet / name, "UPDATE meta SET value = lower(hex(randomblob(16))) WHERE name = 'uuid'")
    reprofile(fleet / "other", lambda p: replace(p, fingerprint="0" * 16))
    reprofile(
        fleet / "refitted",
        lambda p: replace(p, tensors={**p.tensors, "projection": -p.tensors["projection"]}),
    )
    reprofile(fleet / "retuned", lambda p: replace(p, gate_threshold=0.5))
    (fleet / "torn" / FILE_NAME).write_bytes(b"not a database" * 100)
    execute(fleet / "south", "UPDATE keys_glance SET codec = 'unknown'")  # which only a search finds out
    with open_fleet(fleet) as memory:
        found, answer = memory.search(Search("a mug", max_results=100)), memory.ask("Where is the mug?")
        assert memory.find("a mug").left_out == answer.left_out == found.left_out
    assert {frame.source for frame in found.evidence} == {"site/north", "old/memory", "retuned"}
    causes = dict(line.split(": ", 1) for line in found.left_out)
    assert list(causes) == ["other", "refitted", "south", "torn"]
    assert "another model" in causes["other"] and "another profile" in causes["refitted"]
    assert "damaged" in causes["torn"] and "This is partial: 4 of" in answer.text
    info = run("info", fleet, "--json")
    assert (info["partial"], info["memories"], len(info["left_out"])) == (True, 4, 3)
    report = run("report", fleet, "--out", tmp_path / "page.html", "--round", 0, "--json")
    assert report["keyframes"] == 24 and len(report["notes"]) == 3
    assert "site/north /front" in (tmp_path / "page.html").read_text()


def test_many_memories_of_the_first_format_open_unchanged_with_few_files(tmp_path):
    for number in range(150):
        (tmp_path / f"robot{number}").mkdir()
        shutil.copy(FORMAT_1, tmp_path / f"robot{number}" / FILE_NAME)
    before = psutil.Process().num_fds()
    with FleetStore(tmp_path, every=True) as store:  # or the copies would count as one
        assert len(store.blobs("images", store.ids())) == 300
        assert len(store.sources()) == 150 and store.info().format_version == 1
        assert psutil.Process().num_fds() - before < 220
    assert (tmp_path / "robot7" / FILE_NAME).read_bytes() == FORMAT_1.read_bytes()


def test_memories_with_no_wall_clock_lie_by_their_own_stamps_before_the_rest(fleet, tiny_model):
    record(fleet / "sim1", tiny_model, "none", 50, range(2))
    record(fleet / "sim2", tiny_model, "none", 20, range(2))
    with FleetStore(fleet) as store:
        frames = store.keyframes(store.ids())
    assert [(f.source, f.offset_ns // SECOND) for f in frames[:4]] == [
        *(("sim2", 0), ("sim2", 1), ("sim1", 30), ("sim1", 31))
    ]


def test_forgetting_erases_in_every_member_and_names_those_that_it_cannot(fleet, run):
    reprofile(fleet / "old" / "memory", lambda p: replace(p, fingerprint="0" * 16))
    (fleet / ".partial-left" / "memory").mkdir(parents=True)
    with open_fleet(fleet, read_only=False) as memory:
        frames = memory.search(Search(order=Order.EARLIEST, max_results=100, include_images=True)).evidence
        doomed = [frame for frame in frames if frame.stamp_ns == (NOON + 4) * SECOND]
        folders = [fleet / frame.source.removeprefix("site/") for frame in doomed]
        assert [on_disk(folder, f.image) for folder, f in zip(folders, doomed, strict=True)] == [True] * 2
        assert memory.forget(Scope(start_ns=doomed[0].stamp_ns, end_ns=doomed[0].stamp_ns)) == 2
        assert not any(on_disk(folder, f.image) for folder, f in zip(folders, doomed, strict=True))
        assert len(scores(memory)) == 14 and not (fleet / ".partial-left").exists()
    assert run("forget", fleet, "--id", frames[0].id, "--json") == {"removed": 1}
    assert "the scope is empty" in run("forget", fleet, status=1)
    with open_fleet(fleet) as reader, pytest.raises(StoreError, match="read-only"):
        reader.forget(everything=True)
    with Store(fleet / "south", read_only=False):
        refusal = run("forget", fleet, "--everything", status=1)
    assert "forgot 10 keyframes, but could not erase from south: another process is writing" in refusal
    assert run("info", fleet / "old" / "memory", "--json")["keyframes"] == 0
    assert run("forget", fleet, "--source", "site/south", "--everything", "--json") == {"removed": 7}


def test_a_forgetting_that_was_killed_in_a_published_memory_is_finished(fleet, run):
    publish(fleet / "north", fleet / "copy")
    script = """if True:
        import os, sqlite3, sys
        database = sqlite3.connect(sys.argv[1])
        database.execute("PRAGMA cache_size = 1")
        database.execute("DELETE FROM images")
        database.execute("DELETE FROM embeddings")
        os._exit(0)
    """
    subprocess.run([sys.executable, "-c", script, fleet / "copy" / FILE_NAME], check=True)
    assert "copy: cannot use" in run("info", fleet, "--json")["left_out"][0]
    assert run("forget", fleet, "--source", "site/north", "--json") == {"removed": 16}
    assert not run("info", fleet, "--json")["partial"]


def test_an_agent_gets_sources_and_is_told_of_what_is_missing(fleet):
    pytest.importorskip("mcp")
    from agents.calls import connect

    from shallowstream_ros.agents.server import Server
    from shallowstream_ros.engine.folder_backend import FolderBackend

    (fleet / "north" / FILE_NAME).write_bytes(b"not a database" * 100)
    with connect(Server(FolderBackend(Settings(memory_dir=str(fleet), device="cpu")))) as agent:
        result, images = agent.call("search", text="a mug", sources=["site/south"], max_results=1)
        (frame,) = result["evidence"]
        assert (frame["source"], result["partial"], len(result["left_out"])) == ("site/south", True, 1)
        assert agent.call("get_frame", id=frame["id"])[1] == images
