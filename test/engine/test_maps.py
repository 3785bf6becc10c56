"""Poses compare only within one map, one run of odometry and one floor, and no other gives a goal."""

import shutil

import numpy as np
import pytest
from engine.placing import HEAD, MOUNT, approach, index, shoot, sightings
from footage import at, kept, open_memory
from inputs.scene import TO_OPTICAL, link, motion
from inputs.writers import write_mcap

from shallowstream_ros import Place, Pose, Scope, open_source
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.ingest.maps import MapNames
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.records import Transform
from shallowstream_ros.inputs.tree import Lens
from shallowstream_ros.store.database import FILE_NAME
from shallowstream_ros.store.views import Whereabouts


@pytest.fixture(scope="module")
def opened(tiny_model):
    with open_memory(tiny_model, prefill="lazy") as memory:
        yield memory


@pytest.fixture
def memory(opened):
    opened.forget(everything=True)
    return opened


def visit(seconds, frame="map", x=0.5):
    base = motion(x, 0.6)
    return [MOUNT, link(seconds, frame, "base_link", base), *shoot(seconds, base @ HEAD @ TO_OPTICAL)]


def reasons(memory):
    seen = sightings(memory)
    assert all(one.position and (one.goal is None) == bool(one.no_goal) for one in seen)
    return [one.no_goal for one in seen]


def test_a_goal_comes_with_its_distance_from_the_thing(memory, tmp_path):
    index(memory, tmp_path, visit(100))
    assert sightings(memory)[0].goal_distance == pytest.approx(2.28, abs=0.05)


def test_odometry_of_an_earlier_boot_gives_no_goal(memory, tmp_path):
    index(memory, tmp_path, visit(100, "odom"))
    memory.place("dock")
    places = memory.engine.parts.places
    assert (reasons(memory), places.why_no_goal_at("dock")) == ([""], "")
    index(memory, tmp_path, visit(200, "odom"))
    assert reasons(memory) == [
        "it was seen in odom before a restart, and that frame starts anew each time",
        "",
    ]
    assert "named in odom before a restart" in places.why_no_goal_at("dock")
    assert "before a restart" in memory.ask("Where is the dock?").text


def test_another_map_gives_no_goal_and_shares_no_place(memory, tmp_path):
    index(memory, tmp_path, visit(100), map_id="cellar")
    memory.place(Place("boiler", radius=5.0))
    index(memory, tmp_path, visit(200))
    assert reasons(memory) == ["", ""], "with no name, the robot is where it was"
    assert index(memory, tmp_path, visit(300), map_id="attic").maps == ("attic", "cellar")
    assert reasons(memory) == ["it was seen in the map 'cellar', not in 'attic'"] * 2 + [""]
    assert [seen.place for seen in sightings(memory)] == ["boiler", "boiler", ""]
    assert len(kept(memory, near=(0.5, 0.6, 0.0), radius=1.0).evidence) == 1
    with pytest.raises(InvalidError, match="another spot in each of the maps attic, cellar"):
        memory.forget(Scope(near=(0.5, 0.6, 0.0), radius=1.0))


def test_a_new_map_at_each_start(memory, tmp_path):
    for seconds in (100, 200, 200):
        info = index(memory, tmp_path, visit(seconds), map_id="new")
    assert len(info.maps) == 2 and [bool(reason) for reason in reasons(memory)] == [True, False]


def test_a_recording_that_is_read_again_can_be_given_its_map(memory, tmp_path):
    assert index(memory, tmp_path, visit(100)).maps == ("default",)
    assert index(memory, tmp_path, visit(100), map_id="attic").maps == ("attic",)


@pytest.mark.parametrize(
    ("left_at", "fix", "odometry", "afresh"),
    [(9.0, 0.0, 0.0, True), (0.3, 0.0, 0.0, False), (9.0, 0.02, 0.0, False), (9.0, 0.0, 9.0, False)],
    ids=["SLAM starts again", "it went home", "a localiser", "only the node restarted"],
)
def test_a_node_tells_that_slam_has_started_an_unnamed_map(memory, left_at, fix, odometry, afresh):
    memory.index([at(0, 0, pose=Pose("map", (left_at, 0.0, 0.0)))], "earlier")
    poses = PoseBuffer()
    for parent, child, x in (("map", "odom", fix), ("odom", "base_link", odometry)):
        poses.add_transform(Transform(1, parent, child, (x, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)))
    names = MapNames(memory.engine.parts.store, live=True)
    names.follow("")
    names.note(10**6, Whereabouts(poses.lookup(1), anchor=poses.anchor(1, Lens())))
    assert (names.current != "default") == afresh


def test_a_robot_that_changes_maps_on_its_way_leaves_its_past_where_it_was(memory, tmp_path):
    rows = [MOUNT]
    for seconds, x, fix in ((100, 0.5, np.eye(4)), (110, 1.0, motion(20.0))):
        rows += [
            link(seconds, "map", "odom", fix),
            *visit(seconds, "odom", x)[1:],
            visit(seconds + 2, "odom", x)[1],
        ]
    frames = open_source(write_mcap(tmp_path / "bag.mcap", rows)).frames()
    before = memory.shared.settings
    for map_id in ("ground", "first"):
        memory.shared.settings = before.replace(map_id=map_id)
        memory.index([next(frames)], "bag" if map_id == "ground" else "")
    memory.shared.settings = before
    assert [seen.evidence.pose.position[0] for seen in sightings(memory)] == [0.5, 21]
    assert reasons(memory) == ["it was seen in the map 'ground', not in 'first'", ""]


def test_floors_are_told_apart(memory):
    spots = [(0.0, 0.0, 0.0), (0.5, 0.0, 3.0), (30.0, 0.0, 0.0), (1.0, 0.0, 0.2)]
    memory.index([at(n, n, pose=Pose("map", spot)) for n, spot in enumerate(spots)], "bag")
    memory.place(Place("lobby", Pose("map", (0.0, 0.0, 0.0))))
    memory.place(Place("office", Pose("map", (0.0, 0.0, 3.0))))
    places, frames = memory.engine.parts.places, kept(memory).evidence
    assert [places.name_at(frame.pose, frame.run) for frame in frames] == ["lobby", "office", "", "lobby"]
    assert places.keyframes_in("office") == [frames[1].id]
    assert places.keyframes_near(0.0, 0.0, 2.0) == [frames[0].id, frames[3].id]
    distance = places.distance_from(None)
    assert sorted(frames, key=lambda frame: distance(frame, None)) == [frames[n] for n in (3, 0, 2, 1)]


def test_a_place_without_a_height_is_on_the_ground_of_a_map_above_sea_level(memory):
    memory.index([at(0, 0, pose=Pose("map", (5.0, 0.0, 310.0)))], "bag")
    memory.place(Place("gate", Pose("map", (5.0, 1.0, 0.0))))
    assert len(memory.engine.parts.places.keyframes_in("gate")) == 1


def test_a_fleet_knows_its_members_maps_places_and_doubts(tiny_model, tmp_path):
    fleet = tmp_path / "fleet"
    with open_memory(tiny_model, fleet / "a", prefill="lazy") as member:
        index(member, tmp_path, visit(100), map_id="cellar")
        member.place(Place("boiler", radius=5.0))
    with open_memory(tiny_model, fleet / "b", prefill="lazy") as member:
        index(member, tmp_path, approach(MOUNT, HEAD @ TO_OPTICAL, 3, scale=4)[0], map_id="attic")
    with open_memory(tiny_model, fleet, read_only=True, map_id="cellar") as memory:
        assert memory.info().maps == ("attic", "cellar")
        memory.engine.parts.store.focus(Scope())  # as a request does
        found = {(s.place, bool(s.goal), bool(s.position)) for s in sightings(memory)}
        assert found == {("boiler", True, True), ("", False, False)}
        shutil.rmtree(fleet / "b")
        assert memory.info().maps == ("cellar",)


def test_forgetting_and_thinning_erase_where_a_keyframe_was(tiny_model, tmp_path):
    def rows(table, column="*"):
        return [row[0] for row in store.database.rows(f"SELECT {column} FROM {table}")]

    def on_disk(data):
        return any(data in path.read_bytes() for path in folder.glob(f"{FILE_NAME}*"))

    folder = tmp_path / "memory"
    with open_memory(tiny_model, folder, prefill="lazy") as memory:
        store = memory.engine.parts.store
        index(memory, tmp_path, approach(MOUNT, HEAD @ TO_OPTICAL, 7, scale=4)[0], map_id="the vault")
        memory.place("safe")
        odometry = rows("anchors", "odometry")
        assert len(odometry) == len(store.ids()) == 7 and on_disk(odometry[1])
        memory.forget(Scope(ids=[2]))
        assert not on_disk(odometry[1])
        while memory.engine.parts.retention.step(1):
            pass
        assert rows("anchors") == rows("depths") == rows("geometries") == store.ids()
        assert len(store.ids()) < 6

        tables = "maps", "doubts", "anchors", "place_maps", "place_anchors"
        assert all(map(rows, tables))
        memory.forget(everything=True)
        assert not any(map(rows, tables)) and not on_disk(b"the vault")
