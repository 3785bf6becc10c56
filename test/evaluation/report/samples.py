"""Memories and evaluations with known contents, made without a model."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from shallowstream_ros.evaluation.asking import Task, put
from shallowstream_ros.evaluation.journal import Journal, run_folder
from shallowstream_ros.evaluation.methods import PRODUCT
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.results import Result, labelled
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND, Answer, Evidence, Pose, Region, SearchResult, Timing

PATCH = Region(20, 10, 40, 30)
TIMING = Timing(1.0, 20.0, 9.0, 400.0, 430.0, 1500.0)


def frame(number, rotation=0, camera="/front", pose_frame="map", run=1):
    """Keyframe `number`, from 1, is 10 s and 2 m after the one before. It is grey, with a red `PATCH`."""
    picture = np.full((120, 160, 3), 128, np.uint8)
    picture[10:40, 20:60] = (255, 0, 0)
    offset = 10 * (number - 1)
    return Evidence(
        *(number, run, camera, "lens", 160, 120, (100 + offset) * SECOND, (105 + offset) * SECOND, offset),
        score=0.5,
        pose=Pose(pose_frame, (2.0 * number, number % 2, 0.0)),
        region=PATCH,
        image=encode_jpeg(np.ascontiguousarray(np.rot90(picture, -rotation // 90))),
        rotation=rotation,
    )


def write_memory(folder, frames):
    """Each two keyframes make an event."""
    with Store(folder, read_only=False) as store:
        for e in frames:
            fields = (e.run, e.camera, e.frame_id, e.width, e.height, e.rotation, e.stamp_ns, e.last_seen_ns)
            keyframe = Keyframe(*fields, round(e.offset * SECOND), e.pose, event=0 if e.id % 2 else e.id - 1)
            store.add(keyframe, {"images": e.image})
    return folder


def row(number=0, journal=None, evidence=(), labels=None, **changes):
    """Return what `eval` writes for a question that was answered from this evidence."""
    answer = replace(Answer("red", -1, True, 1.0, True, 0.9, 0, tuple(evidence), TIMING), **changes)
    found = SearchResult(True, 0.9, 0, answer.evidence, TIMING)
    question = Question.model_validate({"question": "What colour was it?", **(labels or {})})
    memory = SimpleNamespace(ask=lambda _: answer, search=lambda _: found)
    reply = put(Task(PRODUCT, str(number), question), memory, 60)
    if journal:
        journal.add(PRODUCT.name, reply.task.key, reply.row, reply.images)
    return labelled(question, reply.row, PRODUCT.name)


def result(**case):
    return Result.model_validate(row(**case))


def write_evaluation(out, cases):
    """`cases` are the arguments of `row`. The memory has six keyframes."""
    journal = Journal(out)
    journal.start()
    write_memory(run_folder(out) / "memory", [frame(number) for number in range(1, 7)])
    rows = [row(number, journal, **case) for number, case in enumerate(cases)]
    out.write_text("".join(f"{json.dumps(each)}\n" for each in rows))
    return out


def three_cases():
    """A right answer, a wrong one from the wrong frame, and one without labels."""
    labels = {"choices": ["red", "blue"], "answer": 0, "spans": [[20, 25]]}
    return [
        {"labels": labels, "evidence": [frame(3), frame(1)], "choice": 0},
        {"labels": {**labels, "question": "What colour was the van?"}, "evidence": [frame(6)], "choice": 1},
        {"evidence": [frame(2)]},
    ]
