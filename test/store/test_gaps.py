"""The memory records each span that it lacks, with the cause."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from footage import START, at, changing, kept, offsets, open_memory

from shallowstream_ros.errors import FrameError
from shallowstream_ros.store.fleet import FleetStore
from shallowstream_ros.store.gaps import MAX_GAPS, Span, add_gap, load_gaps
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND


def spans(gaps):
    return [(gap.cause, gap.offset, (gap.end_ns - gap.start_ns) / SECOND) for gap in gaps]


def broken():
    raise FrameError("the JPEG is cut")


def test_silence_bad_frames_and_a_damaged_part_are_gaps_also_in_a_fleet(tiny_model, tmp_path, run):
    frames = [*changing(3), at(3, broken), at(4, broken), *changing(2, 5), *changing(2, 40)]
    frames.append(replace(at(43, 43), after_damage=True))
    expected = [("damaged", 3, 2), ("silent", 6, 34), ("damaged", 41, 2)]
    with open_memory(tiny_model, tmp_path / "robot", source="robot") as memory:
        for _ in range(2):
            memory.index(frames, "bag")
            assert spans(memory.info().gaps) == expected
        assert memory.info().gaps[1].start_ns == START + 6 * SECOND
        gaps = memory.engine.parts.gaps
        assert spans(gaps.within(10 * SECOND, 20 * SECOND)) == expected[1:2]
        assert gaps.within(cameras=["/rear"]) == gaps.within(sources=["other"]) == ()
    assert "/front: 34.0 s silent, between 6.0 and 40.0 s" in run("info", tmp_path / "robot")
    with FleetStore(tmp_path) as fleet:
        assert spans(fleet.info().gaps) == expected and fleet.info().gaps[0].source == "robot"


def test_a_slow_camera_is_not_silent(tiny_model):
    with open_memory(tiny_model) as memory:
        memory.index(at(20 * n, n) for n in range(5))
        assert memory.info().gaps == ()


def test_the_time_between_two_lives_of_a_camera_is_a_gap(tiny_model, tmp_path):
    for first in (0, 100):
        with open_memory(tiny_model, tmp_path) as memory:
            memory.index(changing(2, first))
            gaps = memory.info().gaps
    assert spans(gaps) == [("silent", 1, 99)]


def test_every_thinned_keyframe_lies_in_a_gap(tiny_model):
    with open_memory(tiny_model) as memory:
        memory.index(changing(20))
        while memory.info().thinned_keyframes < 6:
            memory.engine.parts.retention.step(1)
        gaps = memory.info().gaps
        lacking = [n for gap in spans(gaps) for n in range(int(gap[1]), int(gap[1] + gap[2]))]
        assert sorted([*lacking, *offsets(kept(memory))]) == list(range(20))
        assert {gap.cause for gap in gaps} == {"thinned"} and sum(gap.missing for gap in gaps) == 6


def test_their_number_is_bounded_and_no_missing_second_is_lost(tmp_path):
    starts = [n * n * SECOND for n in range(2, 2 * MAX_GAPS)]
    with Store(tmp_path, read_only=False) as store:
        with store.database.transaction() as sql:
            for start in starts:
                add_gap(sql, Span(1, "/front", "dropped", start, start, SECOND, SECOND))
        gaps = load_gaps(store.database)
    assert len(gaps) == MAX_GAPS and sum(gap.missing for gap in gaps) == len(starts)
    assert all(any(gap.start_ns <= start < gap.end_ns for gap in gaps) for start in starts)


@pytest.mark.parametrize("version", [1, 2])
def test_what_an_older_format_had_thinned_is_a_gap(tmp_path, version):
    shutil.copy(Path(__file__).with_name("formats") / f"{version}.sqlite3", tmp_path / "memory.sqlite3")
    with closing(sqlite3.connect(tmp_path / "memory.sqlite3")) as sql, sql:
        sql.execute("INSERT OR REPLACE INTO meta VALUES ('thinned', 3)")
    for read_only in (True, False):
        with Store(tmp_path, read_only) as store:
            (gap,) = store.info().gaps
            assert (spans([gap]), gap.missing) == ([("thinned", 0, 1)], 0.75)
