"""StreamingBench (Lin et al. 2024). Its real-time tasks are run; the others need sound or a dialogue."""

import re
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from pydantic import BaseModel, Field

from shallowstream_ros.evaluation.formats.benchmark import (
    MISSING,
    TASK_NOT_RUN,
    NotRun,
    TaskScore,
    first_present,
)
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.results import Result
from shallowstream_ros.evaluation.words import keyword

NAME = "StreamingBench"

_MODEL = "shallowstream"  # the key of the responses, which its scorer takes as --model
_NO_RESPONSE = "-"  # its scorer fails on an empty one
_REALTIME = (
    "Object Recognition",
    "Causal Reasoning",
    "Clips Summarize",
    "Attribute Recognition",
    "Event Understanding",
    "Text-Rich Understanding",
    "Prospective Reasoning",
    "Spatial Understanding",
    "Action Recognition",
    "Counting",
)


class _Asked(BaseModel):
    task_type: str
    question: str
    time_stamp: str = Field(pattern=r"^\d{1,6}(:\d{1,6}){0,2}$")
    options: list[str] = []
    answer: str = ""


class _Entry(BaseModel):
    video_path: str
    questions: list[_Asked]


def recognises(entry: dict[str, Any]) -> bool:
    return entry.keys() >= {"video_path", "questions"}


def read(entry: Any, number: int, videos: Path) -> list[Question | NotRun]:
    if isinstance(entry, list):  # a dialogue
        asked = [each for turn in entry for each in _Entry.model_validate(turn).questions]
        return [NotRun(each.task_type, TASK_NOT_RUN) for each in asked]
    item = _Entry.model_validate(entry)
    name = Path(item.video_path).name
    # As its preprocessing names a video, or as its archives do.
    video = first_present(videos, name, f"{name.removesuffix('_real.mp4')}/video.mp4")
    questions: list[Question | NotRun] = []
    for place, each in enumerate(item.questions):
        if keyword(each.task_type) not in map(keyword, _REALTIME):
            questions.append(NotRun(each.task_type, TASK_NOT_RUN))
            continue
        if each.answer not in list(ascii_uppercase):
            raise ValueError(f"answer is {each.answer!r}, which is not a letter")
        parts = each.time_stamp.split(":")[::-1]
        question = Question.model_validate(
            {
                "question": each.question,
                "choices": [re.sub(r"^[A-Z]\. ", "", option) for option in each.options],
                "answer": ascii_uppercase.index(each.answer),
                "at": sum(int(part) * 60**power for power, part in enumerate(parts)),
                "kind": "present",
                "type": each.task_type,
                "recording": video,
                "id": [number, place],
            }
        )
        questions.append(question if video else NotRun(name, MISSING))
    return questions


def export(entries: Sequence[Any], results: Sequence[Result]) -> list[Any]:
    """Its annotations, with a response in each question that was run."""
    answered = deepcopy(list(entries))
    for result in results:
        number, place = result.carried("id")
        response = ascii_uppercase[result.choice] if result.choice >= 0 else _NO_RESPONSE
        answered[number]["questions"][place][_MODEL] = response
    return answered


def table(results: Sequence[Result]) -> list[TaskScore]:
    """The total is over the questions, and not over the tasks."""
    outcomes = defaultdict(list)
    for result in results:
        for name in (result.type, "total"):
            outcomes[name].append(bool(result.correct))
    names = [name for name in (*_REALTIME, "total") if name.casefold() in outcomes]
    return [TaskScore.of(name, outcomes[name.casefold()]) for name in names]
