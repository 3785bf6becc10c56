"""Replays a recording into a memory, asking each question at its time with no sight of later frames."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from shallowstream_ros.errors import BusyError, EmptyError, TimedOutError
from shallowstream_ros.evaluation.footage import with_offsets
from shallowstream_ros.evaluation.journal import Journal, Row
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.outputs import write_private
from shallowstream_ros.requests import Find, Query, Search
from shallowstream_ros.serialising import to_json
from shallowstream_ros.types import Answer, FindResult, Frame, SearchResult, Timing

if TYPE_CHECKING:
    from shallowstream_ros.engine.memory import VisualMemory

PRODUCT = "shallowstream"
FLAT = "flat"
RANKED = 8


class Asked(Protocol):
    """A memory, or a node's client."""

    def ask(self, query: Query, /) -> Answer: ...

    def find(self, find: Find, /) -> FindResult: ...

    def search(self, search: Search, /) -> SearchResult: ...


def replay(
    memory: "VisualMemory",
    frames: Iterable[Frame],
    source: str,
    questions: Sequence[Question],
    journal: Journal,
    flat: bool = False,
    on_answer: Callable[[], object] = lambda: None,
) -> None:
    """Put every question's result in the journal. With `flat`, also that of a search with no budget."""
    timed = with_offsets(frames)
    upcoming = next(timed, None)

    def until(moment: float) -> Iterator[Frame]:
        nonlocal upcoming
        while upcoming and upcoming[0] <= moment + 1e-6:
            yield upcoming[1]
            upcoming = next(timed, None)

    settings = memory.shared.settings
    for number, question in sorted(enumerate(questions), key=lambda pair: asked_at(pair[1])):
        memory.index(until(asked_at(question)), source)
        source = ""
        for method in (PRODUCT, FLAT) if flat else (PRODUCT,):
            if (method, number) not in journal.rows:
                memory.shared.settings = settings.replace(search_budget=0) if method == FLAT else settings
                images = journal.folder if method == PRODUCT else None
                journal.add(method, number, put(question, number, memory, images))
        memory.shared.settings = settings
        on_answer()


def asked_at(question: Question) -> float:
    return math.inf if question.at is None else question.at


def put(
    question: Question,
    number: int,
    memory: Asked,
    images: Path | None,
) -> Row:
    """Ask one question and search for it. A refusal is a wrong answer with an `error`, not the run's end."""
    answer = Answer("", -1, False, 0.0, False, 0.0, 0, (), Timing())
    ours, labels = {*to_json(answer), "ranked", "error"}, question.model_dump(mode="json")
    row: Row = {
        **{f"label_{key}" if key in ours else key: value for key, value in labels.items()},
        "ranked": [],
    }
    try:
        if question.finds:
            found = memory.find(Find(question.question, include_images=images is not None))
            answer = _as_answer(found)
        else:
            answer = memory.ask(replace(question.query(), include_images=images is not None))
        row["ranked"] = to_json(memory.search(Search(question.question, max_results=RANKED)).evidence)
    except (EmptyError, BusyError, TimedOutError) as error:
        row["error"] = str(error)
    row.update(to_json(answer))
    for place, evidence in enumerate(answer.evidence):
        if images and evidence.image:
            path = images.resolve() / f"question-{number}-{place}.jpg"
            write_private(path, evidence.image)
            row["evidence"][place]["image"] = str(path)
    return row


def _as_answer(found: FindResult) -> Answer:
    frames = tuple(sighting.evidence for sighting in found.sightings)
    seen = found.sightings[0].confidence if frames else 0.0
    return Answer(
        f"Sightings: {len(frames)}.",
        -1,
        True,
        0.0,
        bool(frames),
        seen,
        found.indexed_until_ns,
        frames,
        found.timing,
        verdict=found.verdict,
        confidence=seen,
        sightings=found.sightings,
    )
