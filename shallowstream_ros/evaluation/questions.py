"""The questions file: one JSON object a line, or one array of them."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation import labels
from shallowstream_ros.evaluation.changes import ChangeList
from shallowstream_ros.evaluation.inventories import Inventory
from shallowstream_ros.evaluation.words import keyword, words_of
from shallowstream_ros.inputs.documents import DocumentError, parse_json
from shallowstream_ros.inputs.files import read_limited
from shallowstream_ros.requests import Find, Order, Query

Entry = tuple[str, Any]
"""A place in a file, such as "line 3", and what stands there."""

MAX_FILE_BYTES = 64 * 2**20
SPAN_TOLERANCE = 1.0
"""Seconds by which a result may miss a span."""

_SHORT = 3.2  # seconds
_KINDS = ("past", "present", "unseen")


class Question(BaseModel):
    """Only `question` and `choices` reach the engine. The rest are labels, and others are carried along."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, extra="allow")

    question: str
    choices: tuple[str, ...] = ()
    answer: Annotated[int, Field(ge=0)] | None = None
    at: Annotated[float, Field(ge=0)] | None = None
    spans: tuple[tuple[float, float], ...] = ()
    kind: Literal["past", "present", "unseen"] | None = None
    type: str = ""
    accept: tuple[str, ...] = ()
    reject: tuple[str, ...] = ()
    reference: str = ""
    position: Annotated[tuple[float, ...], Field(max_length=3)] = ()
    radius: Annotated[float, Field(ge=0)] = 2.0
    within: Annotated[float, Field(ge=0)] | None = None
    recording: tuple[str, ...] = ()
    """The recordings that make its memory, where a run has many."""
    inventory: Inventory | None = None
    """With it, the memory is asked for its list of things, and `question` is only a title."""
    changes: ChangeList | None = None
    """With it, the memory is asked what changed since the round before the last."""
    finds: bool = False
    """It is the name of a thing, which goes to `find`. A line says so by giving `text` for `question`."""

    @field_validator("type")
    @classmethod
    def _one_spelling(cls, name: str) -> str:
        return keyword(name)

    @field_validator("accept", "reject", "recording", mode="before")
    @classmethod
    def _one_for_a_list(cls, words: Any) -> Any:
        if isinstance(words, list | tuple):
            return words
        return [] if words == "" else [words]

    @field_validator("spans", mode="before")
    @classmethod
    def _one_for_many(cls, spans: Any) -> Any:
        is_one = isinstance(spans, list) and spans and not isinstance(spans[0], list | tuple)
        return [spans] if is_one else spans

    @field_validator("at", "radius", "within", mode="before")
    @classmethod
    def _not_a_truth(cls, number: Any) -> Any:
        if isinstance(number, bool):
            raise ValueError("it must be a number")
        return number

    @field_validator("kind", mode="before")
    @classmethod
    def _any_case(cls, kind: Any) -> Any:
        """A kind of the user's own is scored with the past."""
        kind = keyword(str(kind))
        if kind in _KINDS:
            return kind
        if kind != "seen" and (meant := labels.nearest(kind, _KINDS)):
            raise ValueError(f"there is no kind '{kind}'; did you mean '{meant}'?")
        return "past"

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, fields: Any) -> Any:
        """Take null for absent, and an answer in words for its choice's index, or else for a reference."""
        if not isinstance(fields, dict):
            return fields
        if "text" in fields and "question" not in fields:
            fields = _as_find(fields)
        fields = {name: value for name, value in fields.items() if value is not None}
        if "inventory" in fields:
            fields.setdefault("question", "What things are there?")
        if "changes" in fields:
            fields.setdefault("question", "What has changed?")
            if isinstance(fields["changes"], list):
                fields["changes"] = {"list": fields["changes"]}
        answer = fields.pop("answer", None)
        if choices := labels.listed(fields.get("choices")):
            fields["choices"] = choices
            if answer is not None and isinstance(choices, list | tuple):
                fields["answer"] = labels.choice_meant(answer, choices)
        elif isinstance(answer, list):
            fields["accept"] = [*answer, *cls._one_for_a_list(fields.get("accept", []))]
        elif isinstance(answer, bool):
            fields["reference"] = "yes" if answer else "no"
        elif answer is not None:
            fields["reference"] = answer
        elif type(fields.get("count")) is int and not (fields.get("accept") or fields.get("reference")):
            fields["reference"] = fields["count"]
        return fields

    @model_validator(mode="after")
    def _check(self) -> "Question":
        self.query()
        if self.answer is not None and self.answer >= len(self.choices):
            raise ValueError(
                f"answer is {self.answer}, but the choices are numbered 0 to {len(self.choices) - 1}"
            )
        if self.choices and self.answer is None and (self.accept or self.reject or self.reference):
            raise ValueError("with choices, the right one is given as answer")
        if self.finds and (self.choices or self.accept or self.reject or self.reference):
            raise ValueError("text names a thing to find, which has no choices or answer; give question")
        labelled = self.choices or self.accept or self.reject or self.reference or self.position or self.spans
        if self.lists and (labelled or self.finds or self.kind or (self.inventory and self.changes)):
            raise ValueError(
                "an inventory or a list of changes has no other labels; give it a line of its own"
            )
        for phrase in (*self.accept, *self.reject, *filter(None, [self.reference])):
            if not words_of(phrase):
                raise ValueError(f"the label {phrase!r} has no word to look for in a reply")
        if len(self.position) == 1:
            raise ValueError("position must be [x, y] or [x, y, z]")
        if any(end < start for start, end in self.spans):
            raise ValueError("a span ends before it starts")
        if self.finds:
            self.find()
        return self

    def query(self) -> Query:
        return Query(self.question, self.choices)

    def find(self) -> Find:
        """`order` is read only here, since beside a question it may be the user's own key."""
        orders = {order.name.lower(): order for order in Order}
        order = keyword(str(self.carried("order") or "best"))
        if order not in orders:
            raise ValueError(f"order is '{order}'; give one of {', '.join(orders)}")
        return Find(self.question, order=orders[order])

    @property
    def lists(self) -> bool:
        """Whether it asks for a list, which is scored entry by entry."""
        return bool(self.inventory or self.changes)

    def with_order(self, order: str) -> "Question":
        """Return it with this order, if it is a find that gives none."""
        return self.model_copy(update={"order": order}) if self.finds and not self.carried("order") else self

    def carried(self, key: str) -> Any:
        """Return the value of a key that is only carried along, or None."""
        return (self.model_extra or {}).get(key)

    def shown_at(self, offset: float) -> bool:
        return any(start - SPAN_TOLERANCE <= offset <= end + SPAN_TOLERANCE for start, end in self.spans)

    @property
    def short(self) -> bool:
        return sum(end - start for start, end in self.spans) <= _SHORT + 1e-6


def _as_find(fields: dict[str, Any]) -> dict[str, Any]:
    """A thing that is labelled as being nowhere, or never in view, is absent."""
    find = {"radius": 0.0, **fields, "question": fields["text"], "finds": True}
    del find["text"]
    if fields.get("position", ()) is None or (fields.get("spans") == [] and "position" not in fields):
        find.setdefault("kind", "unseen")
    return find


def read_questions(path: Path) -> list[Question]:
    """Read a questions file, naming any bad line by its number."""
    return questions_in(path, read_entries(path))


def questions_in(path: Path, entries: list[Entry]) -> list[Question]:
    known = [*(name for name in Question.model_fields if name != "finds"), "text"]
    questions = []
    for where, fields in entries:
        with refusing(f"{path}, {where}"):
            if not isinstance(fields, dict):
                raise ValueError("it is not a JSON object")
            questions.append(Question.model_validate(labels.with_known_keys(fields, known)))
    return questions


@contextmanager
def refusing(where: str) -> Iterator[None]:
    """Turn a fault in an entry into one line that says where it is."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
        raise InputError(f"{where}: {cause}") from None
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def read_entries(path: Path) -> list[Entry]:
    """Read a file's lines, or its array's items. There is at least one."""
    data = read_limited(path, MAX_FILE_BYTES)
    try:
        text = data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {number}: the text is not UTF-8") from error
    entries = list(_entries(path, text))
    if not entries:
        raise InputError(f"{path} holds no questions")
    return entries


def _entries(path: Path, text: str) -> Iterator[Entry]:
    text, number = text.replace("\r\n", "\n").replace("\r", "\n"), 0
    try:
        if text.lstrip().startswith("["):
            yield from ((f"item {place}", item) for place, item in enumerate(parse_json(text), 1))
            return
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield f"line {number}", parse_json(line)
    except DocumentError as error:
        what = "one JSON object" if number else "a JSON array"
        place = f", line {number or error.line}" if number or error.line else ""
        raise InputError(f"{path}{place}: not {what} that can be read ({error})") from None
