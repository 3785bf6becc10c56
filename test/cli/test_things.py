"""The list of things, from the command and from an agent's tool, on a folder and on a fleet."""

import csv
import shutil
import sqlite3
from contextlib import closing

import pytest
from stocking import BOOK, KETTLE, LADDER, MUG, stock

from shallowstream_ros import Settings
from shallowstream_ros.engine.folder_backend import FolderBackend


@pytest.fixture(scope="module")
def folder(tiny_model, named_glance, tmp_path_factory):
    folder = tmp_path_factory.mktemp("things")
    stock(tiny_model, named_glance, folder, source="@rover, 红")
    return folder


def ids(result):
    return [thing["id"] for thing in result["things"]]


def test_json_gives_each_things_fields_at_its_top_level(run, folder, tmp_path):
    result = run("things", folder, "--include-gone", "--save-images", tmp_path, "--json")
    things = {thing["id"]: thing for thing in result["things"]}
    assert {
        key: [thing[name] for name in ("name", "state", "size", "position")] for key, thing in things.items()
    } == {
        MUG: ["mug", "present", [0.125, 0.125, 0.25], [11.0, -0.5, 0.75]],
        KETTLE: ["kettle", "gone", [0.125, 0.125, 0.25], [11.0, 0.5, 0.75]],
        LADDER: ["ladder", "present", [0.125, 0.125, 0.25], [22.0, 0.0, 1.0]],
        BOOK: ["book", "present", None, None],
    }
    assert things[LADDER]["sighting"]["evidence"]["image"] == str(tmp_path / "keyframe-2.jpg")
    assert (result["pending"], result["more"], result["partial"]) == (0, False, False)


def test_the_list_is_narrowed_by_a_place_and_by_a_scope(run, folder):
    assert ids(run("things", folder, "--json")) == [BOOK, LADDER, MUG]
    assert ids(run("things", folder, "--place", "=desk", "--json")) == [MUG]
    assert ids(run("things", folder, "--id", 2, "--json")) == [LADDER]
    assert "no place 'attic'" in run("things", folder, "--place", "attic", status=1)
    assert "not both" in run("things", folder, "--csv", "--json", status=2)


def test_csv_keeps_text_as_text_and_numbers_as_numbers(run, folder):
    book, _, mug = csv.DictReader(run("things", folder, "--csv").splitlines())
    assert (mug["name"], mug["place"], mug["source"]) == ("mug", "'=desk", "'@rover, 红")
    assert [float(mug[name]) for name in ("x", "y", "height", "last_seen")] == [11, -0.5, 0.25, 1001]
    assert (book["x"], book["width"]) == ("", "")


def test_what_is_left_out_is_said_but_not_among_the_rows(run, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    with closing(sqlite3.connect(copy / "memory.sqlite3")) as database, database:
        database.execute("INSERT INTO unannotated VALUES (4), (5)")
    _, book, ladder, more, pending = run("things", copy, "--max-results", 2).splitlines()
    assert book.split()[:3] == [str(BOOK), "book", "present"]
    assert "22.00, 0.00, 1.00 in map" in ladder and "0.12 x 0.25 m" in ladder
    assert "--max-results" in more and pending.startswith("2 keyframes have not been searched")
    assert len(run("things", copy, "--max-results", 2, "--csv").splitlines()) == 3
    rows = [line.split() for line in run("info", copy).splitlines()]
    assert ["things", "4"] in rows and ["not", "searched", "2"] in [row[:3] for row in rows]


def test_a_fleet_lists_each_robots_things_under_ids_of_their_own(run, tiny_model, named_glance, tmp_path):
    for name in ("north", "south"):
        stock(tiny_model, named_glance, tmp_path / name, source=name)
    result = run("things", tmp_path, "--json")
    listed = sorted((thing["sighting"]["source"], thing["name"]) for thing in result["things"])
    # They share a map, so only the books, which have no position, are not known to be one.
    assert sorted(name for _, name in listed) == ["book", "book", "ladder", "mug"]
    assert {source for source, name in listed if name == "book"} == {"north", "south"}
    assert len(set(ids(result))) == 4


def test_an_agent_gets_what_the_command_prints(run, folder):
    pytest.importorskip("mcp")
    from agents.calls import connect

    from shallowstream_ros.agents.server import Server

    every, named = run("things", folder, "--json"), run("things", folder, "a mug", "--json")
    with (
        closing(FolderBackend(Settings(memory_dir=str(folder)))) as backend,
        connect(Server(backend)) as agent,
    ):
        assert agent.call("things") == (every, [])
        assert agent.call("things", text="a mug") == (named, [])
        result, images = agent.call("things", place="=desk", include_gone=True, include_images=True)
        assert sorted(ids(result)) == [MUG, KETTLE] and len(images) == 2


def test_a_thing_is_taught_and_its_changes_are_listed(run, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    thing = run("teach", copy, KETTLE, "--name", "urn 2", "--note", "=1+1", "--json")["thing"]
    assert (thing["name"], thing["taught"], thing["note"]) == ("urn 2", True, "=1+1")
    assert "'=1+1" in run("things", copy, "urn 2", "--include-gone", "--csv")
    assert "give the thing's ID" in run("teach", copy, "kettle", status=2)
    (change,) = run("changes", copy, "--json")["changes"]
    assert (change["kind"], change["old_position"], change["new_position"]) == ("gone", [11, 0.5, 0.75], None)
    assert "urn 2" in run("changes", copy, "--place", "=desk")
