"""What a benchmark's module must provide."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.results import Result

TASK_NOT_RUN = "the task is not supported"
MISSING = "the video is missing"


@dataclass(frozen=True)
class NotRun:
    name: str
    """A task's, or a recording's."""
    cause: str
    questions: int = 1


@dataclass(frozen=True)
class TaskScore:
    """One line of a benchmark's own table."""

    name: str
    percent: float
    count: int

    @classmethod
    def of(cls, name: str, outcomes: Sequence[bool]) -> "TaskScore":
        return cls(name, 100 * sum(outcomes) / len(outcomes), len(outcomes))


class Benchmark(Protocol):
    NAME: str

    def recognises(self, entry: dict[str, Any]) -> bool:
        """Tell whether an item of a JSON file is one of its annotations."""

    def read(self, entry: Any, number: int, videos: Path) -> list[Question | NotRun]:
        """Return the questions of the file's item of this number. A bad one raises `ValueError`."""

    def export(self, entries: Sequence[Any], results: Sequence[Result]) -> Any:
        """Return what its own scorer reads."""

    def table(self, results: Sequence[Result]) -> list[TaskScore]:
        """Score as its own scorer does. The list is empty if that takes a model."""


def first_present(videos: Path, *names: str) -> str | None:
    return next((name for name in names if (videos / name).exists()), None)
