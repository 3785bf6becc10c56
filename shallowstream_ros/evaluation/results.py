"""A results file: for each question one line, with its labels, its reply and what the run was made with."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation import free_text
from shallowstream_ros.evaluation.asking import NO_ANSWER
from shallowstream_ros.evaluation.changes import Reported, change_outcomes
from shallowstream_ros.evaluation.inventories import Listed
from shallowstream_ros.evaluation.journal import Row
from shallowstream_ros.evaluation.provenance import Provenance
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.inputs.documents import DocumentError, parse_json
from shallowstream_ros.language.choices import UNABLE, index_of
from shallowstream_ros.serialising import to_json
from shallowstream_ros.types import Pose, Region, Timing, Verdict

Outcome = Literal["right", "refused", "false"]
Mark = Literal["right", "miss", "unlabelled"]

MAX_LINE_BYTES = 16 * 2**20

_IN_EVERY_ROW = {"question", "evidence", "ranked", "timing"}
_OWN_KEYS = {
    *to_json(NO_ANSWER),
    "ranked",
    "listed",
    "reported",
    "error",
    "timeout",
    "cost",
    "outcome",
    "method",
    "run",
}


@dataclass
class Spent:
    """What one memory has cost up to a question."""

    frames: int = 0
    keyframes: int = 0
    indexing_seconds: float = 0.0
    peak_mb: float = 0.0
    peak_gpu_mb: float = 0.0


class Hit(BaseModel):
    """A piece of evidence, as the file has it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    id: int
    run: int
    camera: str
    width: int
    height: int
    offset: float
    score: float
    recent: bool
    region: Region
    rotation: int = 0
    pose: Pose | None = None
    image: str | None = None


class Seen(BaseModel):
    """A sighting, as the file has it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    position: tuple[float, float, float] | None
    goal: Pose | None


class Result(Question):
    """A question with its labels and its reply. What a baseline does not have is None."""

    text: str
    choice: int
    found: bool
    evidence: tuple[Hit, ...]
    timing: Timing
    ranked: tuple[Hit, ...] | None = None
    retrieved: bool | None = None
    seen: float | None = None
    confidence: float | None = None
    verdict: Verdict = Verdict.NONE
    error: str = ""
    sightings: tuple[Seen, ...] = ()
    listed: tuple[Listed, ...] = ()
    reported: tuple[Reported, ...] = ()
    cost: Spent | None = None
    method: str = ""
    run: Provenance | None = None

    @field_validator("verdict", mode="before")
    @classmethod
    def _from_json(cls, spelt: Any) -> Any:
        return next((verdict for verdict in Verdict if to_json(verdict) == spelt), spelt)

    @property
    def findable(self) -> bool:
        """Whether the labels say when the answer was in view."""
        return bool(self.spans) and self.kind in ("past", None)

    @property
    def rank(self) -> int | None:
        """The place, from 1, of the first search result in a labelled span."""
        hits = enumerate(self.ranked or (), 1)
        return next((place for place, hit in hits if self.shown_at(hit.offset)), None)

    @property
    def refused(self) -> bool:
        """Whether it said "I cannot tell", or gave no reply. With choices, its pick is then a guess."""
        return bool(self.error) or self.verdict == Verdict.UNKNOWN

    @property
    def correct(self) -> bool | None:
        """Whether it meets its labels, as a lucky guess does too. None if it has none to be judged by."""
        if self.answer is not None:
            return self.choice == self.answer
        if free_text.judged(self):
            return not (self.error or self._free_text_faults)
        if self.finds and self.findable:
            return self.found and any(self.shown_at(hit.offset) for hit in self.evidence[:1])
        return None

    @property
    def outcome(self) -> Outcome | None:
        """A guess is refused, however it fell, unless the right choice is itself "unable to answer"."""
        if self.correct is None:
            return None
        if self.refused and not (self.correct and self.answer == index_of(UNABLE, self.choices)):
            return "refused"
        return "right" if self.correct else "false"

    @property
    def list_outcomes(self) -> dict[str, list[bool]]:
        """A list is scored entry by entry, so it has no `outcome` of its own."""
        if self.changes:
            return change_outcomes(self.changes, self.reported)
        return self.inventory.outcomes(self.listed) if self.inventory else {}

    @property
    def faults(self) -> list[str]:
        if self.error:
            return ["refused"]
        looked = any(self.shown_at(hit.offset) for hit in self.evidence)
        checks = {
            "wrong answer": self.answer is not None and self.choice != self.answer,
            "wrong list": not all(map(all, self.list_outcomes.values())),
            "history not searched": (self.findable or self.kind == "past") and self.retrieved is False,
            "wrong frames": self.findable and self.retrieved is not False and not looked,
            "seen but denied": self.findable and not self.found,
            "unseen but found": self.kind == "unseen" and self.found,
        }
        failed = [name for name, failed in checks.items() if failed]
        return list(dict.fromkeys([*self._free_text_faults, *failed]))

    @property
    def place_error(self) -> float | None:
        """The metres from the labelled position to the answer's, if the question asks where."""
        known = free_text.asks_place(self) and self.given_position
        return free_text.place_error(self, self.given_position) if known else None

    @property
    def given_position(self) -> tuple[float, float, float] | None:
        """A find gives the thing's own position, and a question the robot's."""
        if self.finds:
            return self.sightings[0].position if self.sightings else None
        return self.robot_position

    @property
    def robot_position(self) -> tuple[float, float, float] | None:
        return self.evidence[0].pose.position if self.evidence and self.evidence[0].pose else None

    @property
    def _free_text_faults(self) -> list[str]:
        if not free_text.judged(self):
            return []
        return free_text.faults(self, self.text, self.found, self.given_position, self.verdict)

    @property
    def mark(self) -> Mark:
        """A labelled answer decides, whatever the way to it. Without one, any fault is a miss."""
        if self.correct:
            return "right"
        if self.faults:
            return "miss"
        return "right" if self.findable or self.lists or self.kind == "unseen" else "unlabelled"


def labelled(question: Question, reply: Row, method: str, run: Provenance | None = None) -> Row:
    """Join a question's labels and its reply. A label with the name of a reply's field gains a prefix."""
    row = {}
    for name, value in question.model_dump(mode="json").items():
        row[f"label_{name}" if name in _OWN_KEYS else name] = value
    row |= reply
    row["outcome"] = Result.model_validate(row).outcome
    return row | {"method": method, "run": to_json(run)}


def as_lines(rows: Sequence[Row]) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def is_results(start: bytes) -> bool:
    """Tell from its first bytes whether `eval` wrote a file."""
    lines = start.splitlines()
    try:
        rows = [parse_json(line) for line in lines[:-1] or lines]  # the last may be cut short
    except DocumentError:
        return False
    return all(isinstance(row, dict) and row.keys() >= _IN_EVERY_ROW for row in rows)


def read_results(path: Path) -> list[Result]:
    """A bad line is named by its number."""
    results = []
    with path.open("rb") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
            if not line.strip():
                continue
            refusal = f"{path}, line {number}: not a result of `shallowstream eval`"
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"{refusal} (longer than the limit of {MAX_LINE_BYTES // 2**20} MiB)")
            try:
                results.append(Result.model_validate(parse_json(line)))
            except DocumentError as error:
                raise InputError(f"{refusal} (not JSON that can be read: {error})") from None
            except ValidationError as error:
                first = error.errors()[0]
                cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".lstrip(": ")
                raise InputError(f"{refusal} ({cause})") from None
    if not results:
        raise InputError(f"{path} holds no results")
    return results
