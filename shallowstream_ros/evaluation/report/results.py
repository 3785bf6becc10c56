"""Reads an evaluation's output file, and says what went wrong with each question."""

from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation import free_text
from shallowstream_ros.evaluation.journal import Row
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.inputs.documents import DocumentError, parse_json
from shallowstream_ros.types import Pose, Region, Timing

Verdict = Literal["right", "miss", "unlabelled"]

MAX_LINE_BYTES = 16 * 2**20

_OWN_KEYS = {"question", "evidence", "ranked", "timing"}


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
    """A question with its labels and its answer."""

    text: str
    choice: int
    retrieved: bool
    found: bool
    seen: float
    evidence: tuple[Hit, ...]
    ranked: tuple[Hit, ...]
    timing: Timing
    error: str = ""
    sightings: tuple[Seen, ...] = ()

    @property
    def findable(self) -> bool:
        """Whether the labels say when the answer was in view."""
        return bool(self.spans) and self.kind in ("past", None)

    @property
    def rank(self) -> int | None:
        """The place, from 1, of the first search result in a labelled span."""
        return next((place for place, hit in enumerate(self.ranked, 1) if self.shown_at(hit.offset)), None)

    @property
    def faults(self) -> list[str]:
        if self.error:
            return ["refused"]
        looked = any(self.shown_at(hit.offset) for hit in self.evidence)
        checks = {
            "wrong answer": self.answer is not None and self.choice != self.answer,
            "history not searched": (self.findable or self.kind == "past") and not self.retrieved,
            "wrong frames": self.findable and self.retrieved and not looked,
            "seen but denied": self.findable and not self.found,
            "unseen but found": self.kind == "unseen" and self.found,
        }
        failed = [name for name, failed in checks.items() if failed]
        return list(dict.fromkeys([*self._free_text_faults, *failed]))

    @property
    def place_error(self) -> float | None:
        """The metres from the labelled position to the answer's, if the question asks where."""
        known = free_text.asks_place(self) and self._position
        return free_text.place_error(self, self._position) if known else None

    @property
    def _position(self) -> tuple[float, float, float] | None:
        if self.finds:
            return self.sightings[0].position if self.sightings else None
        return self.evidence[0].pose.position if self.evidence and self.evidence[0].pose else None

    @property
    def _free_text_faults(self) -> list[str]:
        if not free_text.judged(self):
            return []
        unknown = free_text.refused(self.model_extra or {})
        return free_text.faults(self, self.text, self.found, self._position, unknown)

    @property
    def verdict(self) -> Verdict:
        """A labelled answer decides, whatever the way to it. Without one, any fault is a miss."""
        if self.answer is not None and self.choice == self.answer:
            return "right"
        if free_text.judged(self) and not (self.error or self._free_text_faults):
            return "right"
        if self.faults:
            return "miss"
        return "right" if self.findable or self.kind == "unseen" else "unlabelled"


def is_results(start: bytes) -> bool:
    """Tell from its first bytes whether `eval` wrote a file."""
    lines = start.splitlines()
    try:
        rows = [parse_json(line) for line in lines[:-1] or lines]  # the last may be cut short
    except DocumentError:
        return False
    return all(isinstance(row, dict) and row.keys() >= _OWN_KEYS for row in rows)


def read_results(path: Path) -> tuple[list[Result], list[Row]]:
    """Return each line both checked and as it is, naming any bad one by its number."""
    results, rows = [], []
    with path.open("rb") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
            if not line.strip():
                continue
            refusal = f"{path}, line {number}: not a result of `shallowstream eval`"
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"{refusal} (longer than the limit of {MAX_LINE_BYTES // 2**20} MiB)")
            try:
                rows.append(parse_json(line))
                results.append(Result.model_validate(rows[-1]))
            except DocumentError as error:
                raise InputError(f"{refusal} (not JSON that can be read: {error})") from None
            except ValidationError as error:
                first = error.errors()[0]
                cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".lstrip(": ")
                raise InputError(f"{refusal} ({cause})") from None
    if not results:
        raise InputError(f"{path} holds no results")
    return results, rows
