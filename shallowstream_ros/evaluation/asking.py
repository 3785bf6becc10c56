"""Puts one question to a memory or a node, and makes a row of the reply."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

from shallowstream_ros.errors import BusyError, EmptyError, ModelError, TimedOutError
from shallowstream_ros.evaluation.journal import Row
from shallowstream_ros.evaluation.methods import PRODUCT, Method
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.requests import MAX_RESULTS, Changes, Find, Query, Retrieval, Search, Things
from shallowstream_ros.serialising import to_json
from shallowstream_ros.types import (
    SECOND,
    Answer,
    ChangeKind,
    ChangesResult,
    FindResult,
    SearchResult,
    ThingsResult,
    Timing,
)

RANKED = 8
NO_ANSWER = Answer("", -1, False, 0.0, False, 0.0, 0, (), Timing())


class Asked(Protocol):
    """A memory, or a node's client."""

    def ask(self, query: Query, /) -> Answer: ...

    def find(self, find: Find, /) -> FindResult: ...

    def search(self, search: Search, /) -> SearchResult: ...

    def changes(self, changes: Changes, /) -> ChangesResult: ...

    def things(self, things: Things, /) -> ThingsResult: ...


@dataclass(frozen=True)
class Task:
    """One question for one method."""

    method: Method
    key: str
    question: Question

    @property
    def moment(self) -> float:
        """The offset at which it is asked. A frame at that very time has been seen."""
        return math.inf if self.question.at is None else self.question.at + 1e-6


@dataclass(frozen=True)
class Reply:
    task: Task
    row: Row
    images: tuple[bytes | None, ...] = ()
    """The pictures of its evidence, which only the product's replies keep."""


def put(task: Task, memory: Asked, timeout: float) -> Reply:
    """Ask one question and search for it. A refusal is a reply with an `error`, not the run's end."""
    question = task.question
    images = task.method == PRODUCT
    answer = NO_ANSWER
    row: Row = {"ranked": []}
    try:
        if question.inventory:
            return Reply(task, row | to_json(answer) | _listed(memory, timeout))
        if question.changes:
            return Reply(task, row | to_json(answer) | _reported(memory, timeout))
        if question.finds:
            answer = _as_answer(memory.find(replace(question.find(), include_images=images, timeout=timeout)))
        else:
            retrieval = Retrieval.AUTO if task.method.gate else Retrieval.ALWAYS
            query = replace(question.query(), retrieval=retrieval, include_images=images, timeout=timeout)
            answer = memory.ask(query)
        row["ranked"] = to_json(memory.search(Search(question.question, max_results=RANKED)).evidence)
    except (EmptyError, BusyError) as error:
        row["error"] = str(error)
    except TimedOutError as error:
        row["error"] = str(error)
        row["timeout"] = timeout
    return Reply(task, row | to_json(answer), tuple(evidence.image for evidence in answer.evidence))


def _listed(memory: Asked, timeout: float) -> Row:
    try:
        result = memory.things(Things(max_results=MAX_RESULTS, timeout=timeout))
    except ModelError as error:  # this memory keeps no things
        return {"error": str(error)}
    if result.more:
        return {"error": f"the memory has more things than the {MAX_RESULTS} that one list can hold"}
    listed = [
        {"id": thing.id, "name": thing.name, "position": thing.sighting.position, "size": thing.size}
        for thing in result.things
    ]
    return {
        "text": f"Things: {len(listed)}.",
        "found": bool(listed),
        "pending": result.pending,
        "listed": listed,
    }


def _reported(memory: Asked, timeout: float) -> Row:
    try:
        result = memory.changes(Changes(timeout=timeout))
    except ModelError as error:  # this memory keeps no things
        return {"error": str(error)}
    reported = []
    for change in result.changes:
        frames = [] if change.kind == ChangeKind.APPEARED else [change.before]
        frames += [] if change.kind == ChangeKind.GONE else [change.after]
        reported.append(
            {
                "kind": to_json(change.kind),
                "name": change.thing.name,
                "old_position": change.old_position,
                "new_position": change.new_position,
                "stamps": [frame.stamp_ns / SECOND for frame in frames],
            }
        )
    text = f"Changes: {len(reported)}. Coverage: {result.coverage:.0%}."
    return {"text": text, "found": bool(reported), "pending": result.pending, "reported": reported}


def _as_answer(found: FindResult) -> Answer:
    return Answer(
        text=f"Sightings: {len(found.sightings)}.",
        choice=-1,
        retrieved=True,
        gate_score=0.0,
        found=bool(found.sightings),
        seen=found.sightings[0].confidence if found.sightings else 0.0,
        indexed_until_ns=found.indexed_until_ns,
        evidence=tuple(sighting.evidence for sighting in found.sightings),
        timing=found.timing,
        verdict=found.verdict,
        confidence=found.sightings[0].confidence if found.sightings else 0.0,
        sightings=found.sightings,
        pending=found.pending,
        gaps=found.gaps,
    )
