"""The questions file: one JSON object a line, or one array of them."""

import codecs
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.documents import DocumentError, parse_json
from shallowstream_ros.inputs.files import read_limited
from shallowstream_ros.requests import Query

MAX_FILE_BYTES = 64 * 2**20

_TOLERANCE = 1.0  # seconds by which a result may miss a span
_SHORT = 3.2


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
    finds: bool = False
    """It is the name of a thing, which goes to `find`. A line says so by giving `text` for `question`."""

    @field_validator("type")
    @classmethod
    def _one_spelling(cls, name: str) -> str:
        return _keyword(name)

    @field_validator("accept", "reject", mode="before")
    @classmethod
    def _one_for_a_list(cls, words: Any) -> Any:
        return words if isinstance(words, list | tuple) else [words] * (words != "")

    @field_validator("kind", mode="before")
    @classmethod
    def _any_case(cls, kind: Any) -> Any:
        """A kind of the user's own is scored with the past."""
        kind = _keyword(str(kind))
        return kind if kind in ("present", "unseen") else "past"

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, fields: Any) -> Any:
        """Take null for absent, and an answer in words for its choice's index, or else for a reference."""
        if not isinstance(fields, dict):
            return fields
        if "text" in fields and "question" not in fields:
            absent = {"kind": "unseen"} if fields.get("position", ()) is None else {}
            fields = {"radius": 0.0, **absent, **fields, "question": fields["text"], "finds": True}
            del fields["text"]
        fields = {name: value for name, value in fields.items() if value is not None}
        answer, choices = fields.get("answer"), fields.get("choices")
        if not choices and isinstance(answer, list):
            fields["accept"] = [*fields.pop("answer"), *cls._one_for_a_list(fields.get("accept", []))]
        elif not choices and answer is not None:
            fields["reference"] = ("no", "yes")[answer] if isinstance(answer, bool) else answer
            del fields["answer"]
        elif isinstance(answer, bool) and isinstance(choices, list | tuple):
            fields["answer"] = _choice_that_means(answer, choices)
        elif isinstance(answer, str) and isinstance(choices, list) and answer in choices:
            fields["answer"] = choices.index(answer)
        return fields

    @model_validator(mode="after")
    def _check(self) -> "Question":
        self.query()
        if self.answer is not None and self.answer >= len(self.choices):
            raise ValueError(
                f"answer is {self.answer}, but the choices are numbered 0 to {len(self.choices) - 1}"
            )
        if len(self.position) == 1:
            raise ValueError("position must be [x, y] or [x, y, z]")
        if any(end < start for start, end in self.spans):
            raise ValueError("a span ends before it starts")
        return self

    def query(self) -> Query:
        return Query(self.question, self.choices)

    def shown_at(self, offset: float) -> bool:
        return any(start - _TOLERANCE <= offset <= end + _TOLERANCE for start, end in self.spans)

    @property
    def short(self) -> bool:
        return sum(end - start for start, end in self.spans) <= _SHORT + 1e-6


def _keyword(word: str) -> str:
    """Give one spelling to a word in capitals, in full-width letters or with a full stop."""
    return unicodedata.normalize("NFKC", word).strip().rstrip(".").casefold()


def _choice_that_means(answer: bool, choices: Sequence[Any]) -> int:
    """As a number, true would be the second choice, which is often "no"."""
    words = ("yes", "true") if answer else ("no", "false")
    places = [place for place, choice in enumerate(choices) if _keyword(str(choice)) in words]
    if len(places) != 1:
        raise ValueError(f"answer is {words[1]}, but no one choice is '{words[0]}'; give the choice's index")
    return places[0]


def read_questions(path: Path) -> list[Question]:
    """Read a questions file, naming any bad line by its number."""
    data = read_limited(path, MAX_FILE_BYTES)
    try:
        text = data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {number}: the text is not UTF-8") from error
    questions = []
    for where, fields in _entries(path, text):
        try:
            questions.append(Question.model_validate(fields))
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join([*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")])
            raise InputError(f"{path}, {where}: {cause}") from None
    if not questions:
        raise InputError(f"{path} holds no questions")
    return questions


def _entries(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Yield each question's place in the file, and its fields."""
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
