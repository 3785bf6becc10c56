"""OVO-Bench (Li et al. 2025). Its backward and real-time tasks are run, and its forward ones are not."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from string import ascii_uppercase
from typing import Any

from pydantic import BaseModel, FiniteFloat

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.formats.benchmark import (
    MISSING,
    TASK_NOT_RUN,
    NotRun,
    TaskScore,
    first_present,
)
from shallowstream_ros.evaluation.questions import MAX_FILE_BYTES, Question, refusing
from shallowstream_ros.evaluation.results import Result
from shallowstream_ros.evaluation.words import keyword
from shallowstream_ros.inputs.files import read_limited

NAME = "OVO-Bench"

_BACKWARD = ("EPM", "ASI", "HLD")
_REALTIME = ("OCR", "ACR", "ATR", "STU", "FPD", "OJR")


class _Choice(BaseModel):
    id: int
    task: str
    video: str
    realtime: FiniteFloat
    question: str
    options: list[str]
    gt: int


class _Forward(BaseModel):
    task: str
    test_info: list[dict[str, Any]]


class _Response(BaseModel):
    task: str
    response: str | list[str] | None
    ground_truth: str


class _Moment(BaseModel):
    response: str | list[str] | None
    count: int | None = None
    type: int | None = None


class _ForwardResponse(BaseModel):
    task: str
    test_info: list[_Moment]


class _Responses(BaseModel):
    """A results file of the benchmark's own, from any model."""

    backward: list[_Response]
    realtime: list[_Response]
    forward: list[_ForwardResponse]


def recognises(entry: dict[str, Any]) -> bool:
    return entry.keys() >= {"id", "task", "video"} and ("gt" in entry or "test_info" in entry)


def read(entry: Any, number: int, videos: Path) -> list[Question | NotRun]:
    if "test_info" in entry:
        forward = _Forward.model_validate(entry)
        return [NotRun(forward.task, TASK_NOT_RUN, len(forward.test_info))]
    item = _Choice.model_validate(entry)
    task = keyword(item.task).upper()
    if task not in _BACKWARD + _REALTIME:
        return [NotRun(item.task, TASK_NOT_RUN)]
    video = first_present(videos, item.video, f"{item.id}.mp4")  # a source video, or a clip cut from it
    question = Question.model_validate(
        {
            "question": item.question,
            "choices": item.options,
            "answer": item.gt,
            "at": math.ceil(item.realtime),  # where the benchmark cuts its clips
            "kind": "past" if task in _BACKWARD else "present",
            "type": item.task,
            "recording": video,
            "id": item.id,
            "video": item.video,
        }
    )
    return [question if video else NotRun(item.video, MISSING)]


def export(entries: Sequence[Any], results: Sequence[Result]) -> dict[str, list[Any]]:
    """Its scorer fails on a file with no forward tasks, so those are listed with no response."""
    forward = []
    for entry in entries:
        if "test_info" in entry:
            moments = [moment | {"response": None} for moment in entry["test_info"]]
            forward.append(entry | {"test_info": moments})
    return _responses(results) | {"forward": forward}


def table(results: Sequence[Result]) -> list[TaskScore]:
    return _table([_Responses.model_validate(_responses(results))])


def score_folder(folder: Path) -> list[TaskScore]:
    """Score a folder of the benchmark's own result files, as its scorer does."""
    files = []
    for path in sorted(folder.glob("*.json")):
        with refusing(f"{path} is not a result file of {NAME}"):
            files.append(_Responses.model_validate_json(read_limited(path, MAX_FILE_BYTES)))
    lines = _table(files)
    if not lines:
        raise InputError(f"{folder} holds no results of {NAME}; for those of `eval`, give its --out file")
    return lines


def _table(files: Sequence[_Responses]) -> list[TaskScore]:
    """An average is over a group's tasks, and not over its questions."""
    groups: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        for group, items in (("Backward", file.backward), ("Realtime", file.realtime)):
            for item in items:
                groups[group][item.task].append(item.ground_truth in (item.response or ""))
        for forward in file.forward:
            for moment in forward.test_info:
                groups["Forward"][forward.task].append(_is_right(moment))
    lines = []
    averages = []
    for group in ("Backward", "Realtime", "Forward"):
        if tasks := [TaskScore.of(task, outcomes) for task, outcomes in sorted(groups[group].items())]:
            averages.append(_average(group, tasks))
            lines += [*tasks, averages[-1]]
    return [*lines, _average("Total", averages)] if len(averages) == 3 else lines


def _average(name: str, parts: Sequence[TaskScore]) -> TaskScore:
    return TaskScore(f"{name} Avg.", fmean(part.percent for part in parts), sum(part.count for part in parts))


def _is_right(moment: _Moment) -> bool:
    response = "".join(moment.response or "")
    if moment.count is not None:
        return "".join(re.findall(r"\d", response)) == str(moment.count)
    expected = "Yes" if moment.type else "No"
    return expected in response or response == expected[0]


def _responses(results: Sequence[Result]) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {"backward": [], "realtime": [], "forward": []}
    for result in results:
        if result.answer is not None:
            groups["backward" if result.kind == "past" else "realtime"].append(
                {
                    "id": result.carried("id"),
                    "video": result.carried("video"),
                    "task": result.type.upper(),
                    "question": result.question,
                    "response": ascii_uppercase[result.choice] if result.choice >= 0 else None,
                    "ground_truth": ascii_uppercase[result.answer],
                }
            )
    return groups
