from dataclasses import replace
from datetime import datetime

from shallowstream_ros import Evidence, Pose, Sighting
from shallowstream_ros.language.replies import Replies
from shallowstream_ros.types import SECOND

FRAME = Evidence(1, 1, "", "", 1, 1, 0, 0, 0.0, pose=Pose("map", (1.04, -2.0, 0.0)))
SEEN = Sighting(FRAME, 0, 60 * SECOND, 0.9)


def test_a_sighting_counts_from_when_the_thing_was_last_in_view():
    assert Replies(False, 660, True).sighting(SEEN) == "Seen 10 min ago, from x=1.0, y=-2.0 in map."
    assert Replies(False, 61, True).sighting(SEEN).startswith("Seen just now")
    assert Replies(False, 61, True).sighting(SEEN, "first seen").startswith("First seen 61 s ago")


def test_the_things_own_position_and_its_place_come_before_the_robots():
    placed = replace(SEEN, position=(3.0, 4.0, 1.0), place="dock {0}")
    assert Replies(False, 90, True).sighting(placed) == "Seen 30 s ago, in dock {0}, at x=3.0, y=4.0 in map."


def test_a_wall_clocks_stamp_gives_the_time_and_on_another_day_the_date():
    frame = replace(FRAME, stamp_ns=int(datetime(2026, 3, 4, 15, 0, 7).timestamp()) * SECOND)
    assert Replies(False, 20, True).when(frame, frame.stamp_ns) == "20 s ago (15:00:07)"
    assert Replies(False, 86400, True).when(frame, frame.stamp_ns) == "24 h ago (2026-03-04 15:00:07)"
    assert Replies(True, 20, True).when(frame, frame.stamp_ns).startswith("20 秒前")
