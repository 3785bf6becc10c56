"""What the commands write and print."""

import json
import os
import stat
import subprocess
import sys

import pytest
from evaluation.report.samples import frame, three_cases, write_evaluation, write_memory
from footage import picture
from inputs.writers import image, raw_image, write_mcap
from PIL import Image

from shallowstream_ros.cli.output import echo, save_frames
from shallowstream_ros.errors import InputError, InvalidError
from shallowstream_ros.evaluation.journal import Journal, run_folder
from shallowstream_ros.outputs import Output
from shallowstream_ros.printable import printable

TITLE = "\x1b]0;owned\x07\x9b2J"
ESCAPED = r"\x1b]0;owned\x07\x9b2J"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def files(tmp_path):
    """A user's own files, each under a name that an output could have."""
    write_mcap(tmp_path / "bag.mcap", [image(1)])
    (tmp_path / "questions.jsonl").write_text('{"question": "What was there?"}\n')
    (tmp_path / "results.jsonl").write_text('{"question": "Mine?", "answer": "yes"}\n')
    (tmp_path / "report.html").write_text("<!DOCTYPE html>\n<title>notes · shallowstream</title>")
    Image.fromarray(picture(1)).save(tmp_path / "plot.png")
    (tmp_path / "link.html").symlink_to(tmp_path / "bag.mcap")
    return {path: path.read_bytes() for path in tmp_path.iterdir()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_no_file_of_the_users_is_overwritten_and_no_work_starts(run, files, tmp_path):
    bag, questions = tmp_path / "bag.mcap", tmp_path / "questions.jsonl"
    for path in files:
        assert "overwrite" in run("report", "nowhere", "--out", path, status=1)
        assert "overwrite" in run("eval", bag, questions, "--out", path, "--model", "/nowhere", status=1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_a_report_is_private_and_replaces_only_a_report(run, tmp_path):
    results = write_evaluation(tmp_path / "results.jsonl", three_cases())
    page = tmp_path / "new" / "page"
    run("report", results, "--out", page)
    first = page.read_bytes()
    page.chmod(0o644)
    run("report", run_folder(results) / "memory", "--out", page)
    assert page.read_bytes() != first
    assert (mode(page), mode(page.parent), os.listdir(page.parent)) == (0o600, 0o700, ["page"])


def test_an_evaluation_is_private_and_replaces_its_own_results(run, files, tmp_path, tiny_model):
    out = tmp_path / "out.jsonl"
    command = [
        "eval",
        tmp_path / "bag.mcap",
        tmp_path / "questions.jsonl",
        "--out",
        out,
        "--model",
        tiny_model,
    ]
    command += ["--glance-model", "none", "--max-tokens", 1]
    run(*command)
    (run_folder(out) / "notes.txt").write_text("mine")
    (tmp_path / "questions.jsonl").write_text('{"question": "What else was there?"}\n')
    run(*command)
    assert json.loads(out.read_text())["question"] == "What else was there?"
    assert [mode(out), mode(run_folder(out)), mode(run_folder(out) / "journal.jsonl")] == [
        0o600,
        0o700,
        0o600,
    ]
    assert (run_folder(out) / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"day": 1}\n', "is in the way"),
        ('"a journal of shallowstream eval"\n[1, 2\n', "line 2: it is damaged"),
    ],
)
def test_a_journal_that_cannot_be_resumed_is_left_alone(tmp_path, text, cause):
    (tmp_path / "out.run" / "memory").mkdir(parents=True)
    (tmp_path / "out.run" / "journal.jsonl").write_text(text)
    with pytest.raises(InputError, match=cause):
        Journal(tmp_path / "out")
    assert (tmp_path / "out.run" / "journal.jsonl").read_text() == text
    assert (tmp_path / "out.run" / "memory").is_dir()


def test_saved_pictures_go_beside_those_that_are_there(tmp_path):
    (tmp_path / "keyframe-1.jpg").write_bytes(b"from another memory")
    for _ in range(2):
        entries = [{}, {}]
        save_frames([frame(1), frame(2)], entries, tmp_path)
        assert [os.path.basename(entry["image"]) for entry in entries] == [
            "keyframe-1-2.jpg",
            "keyframe-2.jpg",
        ]
    assert (tmp_path / "keyframe-1.jpg").read_bytes() == b"from another memory"
    assert (tmp_path / "keyframe-1-2.jpg").read_bytes() == frame(1).image
    assert (mode(tmp_path / "keyframe-2.jpg"), len(os.listdir(tmp_path))) == (0o600, 3)


def test_a_write_that_fails_keeps_the_earlier_output(tmp_path):
    (tmp_path / "out").write_text("earlier")
    code = """if True:
        import pathlib, resource, sys
        from shallowstream_ros.outputs import Output
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        Output(pathlib.Path(sys.argv[1]), "a test's", lambda start: True).write(bytes(5000))
    """
    ended = subprocess.run([sys.executable, "-c", code, tmp_path / "out"], capture_output=True, text=True)
    assert f"File too large: '{tmp_path / 'out'}'" in ended.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "earlier"}


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    output = Output(tmp_path / "out", "a report", lambda start: False)
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InvalidError, match="which is not a report"):
        output.write(b"page")
    with pytest.raises(InvalidError, match="not a folder"):
        Output(tmp_path / "out" / "page", "a report", lambda start: False)


def test_only_what_a_terminal_would_act_on_is_escaped(capsys):
    assert (
        printable(f"Küche 厨房 👩‍🍳 {TITLE}\r\n\u202e\udcff") == rf"Küche 厨房 👩‍🍳 {ESCAPED}\r\n\u202e\udcff"
    )
    echo(f"one\ntwo{TITLE}")
    assert capsys.readouterr().out == f"one\ntwo{ESCAPED}\n"


def test_escape_sequences_in_tables_errors_and_logs_are_spelt_out(run, tmp_path):
    memory = write_memory(tmp_path / "memory", [frame(1, pose_frame=f"map{TITLE}")])
    assert f"map{ESCAPED}" in run("place", memory, "dock")
    bag = write_mcap(tmp_path / "a.mcap", [raw_image(1, f"/depth{TITLE}", "32FC1")])
    assert f"/depth{ESCAPED}" in run("index", bag, "--memory", tmp_path / "new", status=1)

    (tmp_path / "bag").mkdir()
    bag.rename(tmp_path / "bag" / "a_0.mcap")
    (tmp_path / "bag" / f"a_1{TITLE}\n.mcap").touch()
    (tmp_path / "questions").write_text('{"question": "a"}')
    command = [
        sys.executable,
        "-m",
        "shallowstream_ros.cli.main",
        "eval",
        tmp_path / "bag",
        tmp_path / "questions",
    ]
    ended = subprocess.run([*command, "--out", tmp_path / "out"], capture_output=True, text=True)
    warning, _ = ended.stderr.splitlines()
    assert warning.startswith("WARNING") and rf"a_1{ESCAPED}\n.mcap" in warning
