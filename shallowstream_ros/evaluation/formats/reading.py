"""Reads a file of questions, in the product's own form or as a benchmark publishes them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.formats import open_eqa, ovo_bench, streaming_bench
from shallowstream_ros.evaluation.formats.benchmark import MISSING, Benchmark, NotRun, TaskScore
from shallowstream_ros.evaluation.questions import Question, questions_in, read_entries, refusing
from shallowstream_ros.evaluation.results import Result

BENCHMARKS: tuple[Benchmark, ...] = (ovo_bench, streaming_bench, open_eqa)


@dataclass(frozen=True)
class QuestionSet:
    questions: list[Question]
    not_run: list[NotRun] = field(default_factory=list)
    benchmark: Benchmark | None = None
    entries: Sequence[Any] = ()
    """The benchmark's annotations."""


def read_set(path: Path, videos: Path) -> QuestionSet:
    entries = read_entries(path)
    benchmark = _benchmark_of(entries[0][1])
    if benchmark is None:
        return QuestionSet(questions_in(path, entries))
    if not videos.is_dir():
        raise InputError(f"{path} is of {benchmark.NAME}, so {videos} must be the folder of its videos")
    questions = []
    counts: Counter[tuple[str, str]] = Counter()
    for number, (where, entry) in enumerate(entries):
        with refusing(f"{path}, {where}"):
            if _benchmark_of(entry) is not benchmark:
                raise ValueError(f"it is not of {benchmark.NAME}, as the first is")
            for each in benchmark.read(entry, number, videos):
                if isinstance(each, NotRun):
                    counts[each.name, each.cause] += each.questions
                else:
                    questions.append(each)
    not_run = [NotRun(name, cause, count) for (name, cause), count in counts.items()]
    if not questions:
        missing = [each.name for each in not_run if each.cause == MISSING]
        if missing:
            raise InputError(
                f"{videos} has none of the {len(missing)} videos of {path}, such as {missing[0]}"
            )
        tasks = ", ".join(each.name for each in not_run)
        raise InputError(f"{path} has only tasks of {benchmark.NAME} that are not supported: {tasks}")
    return QuestionSet(questions, not_run, benchmark, [entry for _, entry in entries])


def own_table(results: Sequence[Result]) -> list[TaskScore]:
    """Return the table of the benchmark that results are of, or nothing."""
    run = results[0].run
    return next((each.table(results) for each in BENCHMARKS if run and run.benchmark == each.NAME), [])


def _benchmark_of(entry: Any) -> Benchmark | None:
    if isinstance(entry, list) and entry and isinstance(entry[0], dict):  # only StreamingBench has dialogues
        return streaming_bench if streaming_bench.recognises(entry[0]) else None
    return next((each for each in BENCHMARKS if isinstance(entry, dict) and each.recognises(entry)), None)
