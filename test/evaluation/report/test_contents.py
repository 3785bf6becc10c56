"""What a report holds, what it does without, and how large it gets."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from evaluation.report.samples import TIMING, frame, row, three_cases, write_evaluation, write_memory

from shallowstream_ros.cli.report import command
from shallowstream_ros.evaluation.journal import Journal, run_folder
from shallowstream_ros.evaluation.report import contents
from shallowstream_ros.evaluation.report.charts import stages
from shallowstream_ros.evaluation.report.contents import read_report
from shallowstream_ros.evaluation.report.page import clock, render
from shallowstream_ros.store.database import Database
from shallowstream_ros.store.images import encode_jpeg


@pytest.fixture
def out(tmp_path):
    return write_evaluation(tmp_path / "first" / "out.jsonl", three_cases())


def pictures(report):
    return [sum(exhibit.picture is not None for exhibit in card.exhibits) for card in report.cards]


def test_an_evaluation_can_be_moved_with_its_folder(out, tmp_path):
    report = read_report(out.parent.rename(tmp_path / "second") / out.name)
    assert (pictures(report), report.notes) == ([2, 1, 1], [])
    assert [(e.start, e.end, e.keyframes) for e in report.survey.events] == [
        (0, 15, 2),
        (20, 35, 2),
        (40, 55, 2),
    ]
    assert [card.wanted and card.wanted[0] for card in report.cards] == [None, 20, None]
    assert report.scores.shares["accuracy_past"].percent == 50


@pytest.mark.parametrize(
    ("gone", "count", "note"),
    [("", [0, 0, 0], "no pictures or events"), ("memory", [2, 1, 1], "kept no memory")],
)
def test_a_missing_folder_is_explained(out, gone, count, note):
    shutil.rmtree(run_folder(out) / gone)
    report = read_report(out)
    assert (pictures(report), report.survey) == (count, None)
    assert note in render(report)


def test_damage_costs_only_what_is_damaged(out):
    (run_folder(out) / "question-0-1.jpg").write_bytes(b"not a picture")
    (run_folder(out) / "memory" / "memory.sqlite3").write_bytes(b"not a database" * 100)
    report = read_report(out)
    assert pictures(report) == [1, 1, 1]
    assert "it is damaged" in report.notes[0]


def test_no_picture_comes_from_outside_the_run_folder(out, tmp_path):
    elsewhere = Journal(tmp_path / "other")
    elsewhere.start()
    out.write_text(json.dumps(row(0, None, [frame(1)])) + "\n" + json.dumps(row(9, elsewhere, [frame(1)])))
    assert (elsewhere.folder / "question-9-0.jpg").exists()
    assert pictures(read_report(out)) == [0, 0]


def test_misses_get_the_pictures_when_there_is_no_room_for_all(out, monkeypatch):
    monkeypatch.setattr(contents, "MAX_PICTURES", 3)
    report = read_report(out)
    assert pictures(report) == [0, 1, 0]
    assert "misses first" in report.notes[0]


def test_a_sideways_picture_of_unknown_rotation_gets_no_outline(tmp_path):
    evidence = [frame(1, rotation=90), replace(frame(1, rotation=90), rotation=0)]
    (card,) = read_report(write_evaluation(tmp_path / "out", [{"evidence": evidence}])).cards
    assert [exhibit.box is not None for exhibit in card.exhibits] == [True, False]


def test_a_questions_stages_add_up_to_its_total():
    assert stages(TIMING) == {"queue": 1, "gate": 20, "search": 9, "prefill": 400, "decode": 1070}


def test_an_empty_memory_and_a_run_of_refusals_have_pages(tmp_path):
    assert "The memory is empty." in render(read_report(write_memory(tmp_path / "memory", [])))
    (tmp_path / "out").write_text(json.dumps({**row(), "error": "no frame has arrived yet"}))
    assert "no frame has arrived yet" in render(read_report(tmp_path / "out"))


def test_the_page_of_100_000_keyframes_is_small(tmp_path):
    noise = encode_jpeg(np.random.default_rng(0).integers(0, 256, (168, 224, 3), np.uint8), (224, 12_000))
    with closing(Database(tmp_path, read_only=False)) as database, database.transaction() as sql:
        sql.execute(
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99999)"
            " INSERT INTO keyframes SELECT i + 1, 1, i / 50 * 50 + 1, 'camera' || (i / 50 % 4),"
            " '', 224, 168, 0, i * 1e9, i * 1e9, i * 1e9, 'map', i % 977, i % 313,"
            " 0, 0, 0, 0, 1, 2, 2, i % 50 = 7 FROM n"
        )
        sql.execute("INSERT INTO images SELECT id, ?, 'jpeg' FROM keyframes WHERE novelty", (noise,))
    report = read_report(tmp_path, number=0)
    page = render(report)
    assert (report.survey.events[0].start, report.survey.events[-1].end) == (0, 99_999)
    assert page.count("<img ") == 240
    assert "240 of 2,000 events" in page
    assert len(page) < 3_500_000


def test_clock():
    assert [clock(s) for s in (-0.1, 65.9, 7265, 266465)] == ["0:00", "1:05", "2:01:05", "3d 2:01:05"]


def test_the_command_says_what_it_wrote(out, tmp_path):
    page = tmp_path / "pages" / "page.html"
    result = CliRunner().invoke(command, [str(out), "--out", str(page), "--json"])
    counts = {"keyframes": 6, "events": 3, "questions": 3, "misses": 1, "round": None, "changes": None}
    assert json.loads(result.stdout) == {
        "out": str(page),
        "size_bytes": page.stat().st_size,
        "notes": [],
        **counts,
    }


def test_the_command_does_not_overwrite_what_it_reads(out):
    memory = run_folder(out) / "memory"
    for path, target in [(out, out), (memory, memory / "memory.sqlite3")]:
        before = target.read_bytes()
        assert "will not overwrite" in str(
            CliRunner().invoke(command, [str(path), "--out", str(target)]).exception
        )
        assert target.read_bytes() == before
