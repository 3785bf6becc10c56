"""Made-up entries in each benchmark's form, run end to end."""

import json
from pathlib import Path

import cv2
import pytest
from evaluation.runs import rows_of, write_pictures
from footage import picture


def write_video(path, first=0):
    """Five seconds, with a new picture in each."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 1, (160, 120))
    for number in range(first, first + 5):
        writer.write(picture(number))
    writer.release()


def ovo(number, task, video="set/one.mp4", **changes):
    asked = {"question": "Which mug?", "answer": "blue", "options": ["red", "blue"], "gt": 1, "realtime": 1.4}
    return {"id": number, "task": task, "video": video, **asked, **changes}


def streaming(video, *tasks):
    asked = {
        "question": "Which?",
        "time_stamp": "00:00:03",
        "answer": "B",
        "options": ["A. Red.", "B. Blue."],
    }
    return {"video_path": f"./videos/{video}", "questions": [{"task_type": task, **asked} for task in tasks]}


def percents(table):
    return {line["name"]: line["percent"] for line in table}


def not_run(result):
    return {each["name"]: each["questions"] for each in result["not_run"]}


def test_ovo_bench(evaluate, run, tmp_path):
    videos = tmp_path / "videos"
    write_video(videos / "set/one.mp4")
    write_video(videos / "3.mp4", 10)
    forward = {"id": 6, "task": "REC", "video": "a.mp4", "test_info": [{"realtime": 1, "count": 1}] * 3}
    entries = [ovo(0, "EPM"), ovo(1, "epm ", gt=0), ovo(2, "OCR"), ovo(3, "OCR", "cut.mp4", realtime=99)]
    entries += [ovo(4, "HLD", "absent.mp4"), ovo(5, "ASI", "absent.mp4"), forward]
    result = evaluate(videos, entries)
    assert not_run(result) == {"absent.mp4": 2, "REC": 3}
    rows = rows_of(tmp_path / "out.jsonl")
    assert [row["indexed_until"] for row in rows] == [2, 2, 2, 4]
    table = percents(result["benchmark"]["shallowstream"])
    assert list(table) == ["EPM", "Backward Avg.", "OCR", "Realtime Avg."] and table["EPM"] == 50

    export = Path(result["export"])
    assert json.loads(export.read_text())["backward"][0] == {
        "id": 0,
        "video": "set/one.mp4",
        "task": "EPM",
        "question": "Which mug?",
        "response": "AB"[rows[0]["choice"]],
        "ground_truth": "B",
    }
    exported = percents(run("score", export.parent, "--json")["benchmark"]["shallowstream"])
    assert exported.items() >= {**table, "REC": 0}.items()
    printed = run("score", tmp_path / "out.jsonl")
    assert "Backward Avg." in printed and "5 more questions were not run" in printed


def test_another_models_ovo_bench_results_are_scored_by_its_rules(run, tmp_path):
    def item(task, response):
        return {"task": task, "response": response, "ground_truth": "B"}

    backward = [
        item("EPM", "B"),
        item("EPM", "A or B"),
        item("EPM", None),
        item("EPM", "b"),
        item("HLD", ["B"]),
    ]
    forward = [
        {"task": "REC", "test_info": [{"count": 12, "response": "1 or 2"}, {"count": 1, "response": "one"}]},
        {"task": "SSR", "test_info": [{"type": 0, "response": "N"}, {"type": 1, "response": "Yes."}]},
    ]
    (tmp_path / "a.json").write_text(json.dumps({"backward": backward, "realtime": [], "forward": forward}))
    (tmp_path / "b.json").write_text(
        json.dumps({"backward": [], "realtime": [item("OCR", "C")], "forward": []})
    )
    assert percents(run("score", tmp_path, "--json")["benchmark"][tmp_path.name]) == {
        "EPM": 50,
        "HLD": 100,
        "Backward Avg.": 75,
        "OCR": 0,
        "Realtime Avg.": 0,
        "REC": 50,
        "SSR": 100,
        "Forward Avg.": 75,
        "Total Avg.": 50,
    }
    (tmp_path / "c.json").write_text("{}")
    assert "c.json is not a result file of OVO-Bench" in run("score", tmp_path, status=1)


def test_streaming_bench_goes_on_past_a_video_that_cannot_be_read(evaluate, run, tmp_path):
    videos = tmp_path / "videos"
    write_video(videos / "sample_1_real.mp4")
    write_video(videos / "sample_2/video.mp4", 10)
    entries = [
        streaming("sample_1_real.mp4", "Emotion Recognition", "Counting"),
        streaming("sample_2_real.mp4", "Clips Summarize", " clips\xa0summarize"),
        streaming("sample_3_real.mp4", "Counting"),
    ]
    result = evaluate(videos, entries)
    assert not_run(result) == {"Emotion Recognition": 1, "sample_3_real.mp4": 1}
    rows = rows_of(tmp_path / "out.jsonl")
    assert (rows[0]["choices"], rows[0]["indexed_until"]) == (["Red.", "Blue."], 3)
    table = percents(result["benchmark"]["shallowstream"])
    assert table["total"] == pytest.approx((table["Counting"] + 2 * table["Clips Summarize"]) / 3)
    exported = json.loads(Path(result["export"]).read_text())
    responses = [each.pop("shallowstream", None) for entry in exported for each in entry["questions"]]
    assert (responses, exported) == ([None, *("AB"[row["choice"]] for row in rows), None], entries)

    (videos / "sample_3_real.mp4").write_bytes(b"not a video" * 100)
    assert str(videos / "sample_3_real.mp4") in not_run(evaluate(videos, entries, status=1))
    assert len(rows_of(tmp_path / "out.jsonl")) == 3


def test_open_eqa_is_exported_and_its_depth_maps_are_no_frames(evaluate, tmp_path):
    episode = write_pictures(tmp_path / "frames/homes/0", range(6))
    for number, path in enumerate(sorted(episode.iterdir())):
        path.rename(episode / f"{number // 2:05}-{'rgb' if number % 2 else 'depth'}.png")
    asked = {"question": "Is there a sofa?", "answer": "No", "category": "object recognition"}
    entries = [{**asked, "question_id": f"q{n}", "episode_history": f"homes/{n}"} for n in range(2)]
    result = evaluate(tmp_path / "frames", entries)
    (row,) = rows_of(tmp_path / "out.jsonl")
    assert json.loads(Path(result["export"]).read_text()) == [{"question_id": "q0", "answer": row["text"]}]
    assert (not_run(result), row["cost"]["frames"]) == ({"homes/1": 1}, 3)


@pytest.mark.parametrize(
    ("source", "entries", "message"),
    [
        ("set/one.mp4", [ovo(0, "EPM")], "must be the folder of its videos"),
        ("set", [ovo(0, "EPM")], "has none of the 1 videos"),
        ("", [ovo(0, "EPM"), ovo(1, "EPM", "absent.mp4", gt=2)], "item 2: answer is 2"),
        ("", [ovo(0, "EPM"), {"question": "Why?"}], "item 2: it is not of OVO-Bench"),
        ("", [[streaming("a.mp4", "Sequential Question Answering")]], "not supported: Sequential Question"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(evaluate, tmp_path, source, entries, message):
    write_video(tmp_path / "set/one.mp4")
    assert message in evaluate(tmp_path / source, entries, status=1)
