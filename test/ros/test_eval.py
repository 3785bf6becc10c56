"""`eval --live`, against a running node."""

import json

from evaluation.runs import rows_of, write_pictures
from ros.robot import Running

from shallowstream_ros.evaluation import live
from shallowstream_ros.ros.client import Client


def test_an_interrupted_live_run_keeps_its_replies(run, tiny_model, tmp_path, monkeypatch):
    source, out = write_pictures(tmp_path / "frames", range(3)), tmp_path / "out.jsonl"
    questions = [{"question": "Which?", "choices": ["a", "b"], "at": 1.5}, {"question": "What was there?"}]
    (tmp_path / "questions").write_text(json.dumps(questions))
    command = (
        "eval",
        source,
        tmp_path / "questions",
        "--out",
        out,
        "--live",
        "--node",
        "evaluated",
        "--json",
    )
    asked, put = [], live.put

    def interrupted(task, *rest):
        asked.append(task.question.at)
        if asked == [1.5, None]:
            raise KeyboardInterrupt
        return put(task, *rest)

    monkeypatch.setattr(live, "put", interrupted)
    parameters = {
        "model": str(tiny_model),
        "glance_model": "none",
        "memory_dir": str(tmp_path / "memory"),
        "image_topics": ["/images"],
        "max_tokens": 3,
    }
    with Running("evaluated", parameters) as node:
        node.wait_until_ready()
        run(*command, status=130)
        assert "1 replies are kept, but the node still holds frames" in run(*command, status=1)
        with Client("evaluated") as client:
            client.forget(everything=True)
        run(*command)
        made_with = run(*command)["run"]
    assert asked == [1.5, None, None]
    assert (made_with["live"], made_with["settings"]["max_tokens"]) == (True, 3)
    # The question follows the last frame at once, so that one may not be indexed yet.
    assert {hit["offset"] for hit in rows_of(out)[1]["ranked"]} - {2} == {0, 1}
