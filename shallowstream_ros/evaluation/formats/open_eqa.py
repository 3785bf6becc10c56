"""OpenEQA (Majumdar et al. 2024), from episode histories. Its own scorer is a language model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from shallowstream_ros.evaluation.formats.benchmark import MISSING, NotRun, TaskScore, first_present
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.results import Result

NAME = "OpenEQA"

_COLOUR = "*-rgb.png"  # its scripts write depth maps beside them


class _Entry(BaseModel):
    question: str
    answer: str
    category: str
    question_id: str
    episode_history: str


def recognises(entry: dict[str, Any]) -> bool:
    return entry.keys() >= {"question_id", "episode_history"}


def read(entry: Any, number: int, videos: Path) -> list[Question | NotRun]:
    item = _Entry.model_validate(entry)
    episode = first_present(videos, item.episode_history)
    if episode and any((videos / episode).glob(_COLOUR)):
        episode = f"{episode}/{_COLOUR}"
    question = Question.model_validate(
        {
            "question": item.question,
            "reference": item.answer,
            "kind": "past",
            "type": item.category,
            "recording": episode,
            "id": item.question_id,
        }
    )
    return [question if episode else NotRun(item.episode_history, MISSING)]


def export(entries: Sequence[Any], results: Sequence[Result]) -> list[Any]:
    return [
        {"question_id": result.carried("id"), "answer": None if result.error else result.text}
        for result in results
    ]


def table(results: Sequence[Result]) -> list[TaskScore]:
    return []
