"""Order and ages come from the timeline, whatever the clocks and the ids say."""

from dataclasses import replace
from datetime import datetime

import pytest
from footage import kept, offsets, open_memory, picture

from shallowstream_ros import Frame, Order, Pose, Query, Retrieval, Scope, Search
from shallowstream_ros.types import SECOND

WALL = 1_700_000_000
DAY = 86_400
NOW = Query("What is this?", retrieval=Retrieval.NEVER)


def film(stamps, first=0, camera="/front", **more):
    return [Frame(camera, round(s * SECOND), picture(first + n), **more) for n, s in enumerate(stamps)]


def when(memory, key):
    return memory.ask(Query("When did you see it?", scope=Scope(ids=[key]))).text


def test_boots_in_1970_that_ntp_corrects_have_true_ages(tiny_model, tmp_path):
    for boot in range(7):
        with open_memory(tiny_model, tmp_path) as memory:
            memory.index(film([5, 6], 10 * boot))
            memory.index(film([WALL + 60 * boot + 1, WALL + 60 * boot + 2], 10 * boot + 2))
    with open_memory(tiny_model, tmp_path, read_only=True) as memory:
        assert offsets(kept(memory)) == [60 * boot + n for boot in range(7) for n in (0, 1, 1, 2)]
        assert memory.info().duration == pytest.approx(362)
        assert when(memory, 1).startswith("Seen 6 min ago")


def test_a_frame_stamped_a_day_ahead_leaves_its_neighbours_ages(tiny_model):
    with open_memory(tiny_model) as memory:
        for frame in film([WALL, WALL + 1, WALL + 2 + DAY, WALL + 3, WALL + 4]):
            memory.index([frame])
        assert (offsets(kept(memory)), memory.info().runs) == ([0, 1, 2, 3, 4], 1)
        assert when(memory, 2).startswith("Seen 3 s ago")


@pytest.mark.parametrize("skew", [15, -3000])
def test_the_last_seconds_and_now_cover_cameras_whose_clocks_differ(tiny_model, skew):
    left, right = (
        film([WALL + s + n for n in range(6)], abs(s), c) for s, c in ((0, "/left"), (skew, "/right"))
    )
    with open_memory(tiny_model) as memory:
        for pair in zip(left, right, strict=True):
            memory.index(pair)
        assert sorted(e.camera for e in memory.ask(NOW).evidence) == ["/left", "/right"]
        assert offsets(kept(memory, last_seconds=1.5)) == [4, 4, 5, 5]
        assert memory.forget(Scope(last_seconds=1.5)) == 4
        assert offsets(kept(memory)) == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("simulated", [False, True])
def test_tuesday_is_latest_though_monday_was_indexed_after_it(tiny_model, simulated):
    def recording(start, x):
        frames = film([start, start + 1, start + 2], pose=Pose("odom", (x, 0.0, 0.0)))
        logged = [
            replace(f, stamp_ns=f.stamp_ns - (start - 9) * SECOND, received_ns=f.stamp_ns) for f in frames
        ]
        return logged if simulated else frames

    with open_memory(tiny_model) as memory:
        memory.index(recording(WALL + DAY, 2.0), "tuesday")
        memory.index(recording(WALL, 1.0), "monday")
        assert [(e.id, e.offset) for e in kept(memory).evidence][2:4] == [(6, 2), (1, DAY)]
        assert [k.source for k in memory.engine.parts.store.keyframes([1, 4])] == ["tuesday", "monday"]
        assert memory.ask(NOW).evidence[0].id == 3
        found = [memory.search(Search("mug", order=o)).evidence[0].id for o in (Order.LATEST, Order.EARLIEST)]
        assert found[0] <= 3 < found[1]
        assert [e.id for e in kept(memory, last_seconds=60).evidence] == [1, 2, 3]
        assert [e.id for e in kept(memory, radius=5).evidence] == [1, 2, 3]
        clock = "" if simulated else f" ({datetime.fromtimestamp(WALL + 2):%F %T})"
        ending = (
            "from x=1.0, y=0.0 in odom. I cannot go there: it was seen in odom before a restart, and that "
            "frame starts anew each time. Times count from the last recorded frame."
        )
        assert when(memory, 6) == f"Seen 24 h ago{clock}, {ending}"


def test_a_video_has_no_date_and_lies_next_to_what_came_before(tiny_model):
    with open_memory(tiny_model) as memory:
        for name, start in (("video", 0), ("bag", WALL), ("another video", 0)):
            memory.index(film([start, start + 2]), name)
        assert offsets(kept(memory)) == [0, 2, 2, 4, 4, 6]
