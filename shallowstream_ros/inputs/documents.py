"""A user's JSON and YAML, within limits. Every failure is a `DocumentError` that says why in one line."""

import json
import re
from typing import Any

import yaml

from shallowstream_ros.errors import InputError

MAX_DEPTH = 64
MAX_DIGITS = 100
MAX_YAML_BYTES = 16 * 2**20
MAX_YAML_VALUES = 1_000_000
"""With each alias counted as all that it stands for."""

_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"
_TOO_LONG = f"a number is longer than the limit of {MAX_DIGITS} digits"
_YAML_NUMBER = re.compile(r"[-+]?(0x[0-9a-fA-F_]+|0b[01_]+|[0-9][0-9_:.]*)")
_YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # PyYAML may be built without libyaml


class DocumentError(InputError):
    """The message does not name the file, which the caller does. `line` is 0 where it is not known."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.line = line


def parse_json(text: str | bytes) -> Any:
    try:
        value = json.loads(text, parse_int=_whole_number, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        raise DocumentError(error.msg, error.lineno) from None
    except UnicodeDecodeError:
        raise DocumentError("the text is not UTF-8") from None
    except RecursionError:
        raise DocumentError(_TOO_DEEP) from None
    _check_depth(value, 1)
    return value


def parse_yaml(text: str | bytes) -> Any:
    if len(text) > MAX_YAML_BYTES:
        raise DocumentError(f"it is larger than the limit of {MAX_YAML_BYTES // 2**20} MiB")
    try:
        _check_events(text)
        return yaml.load(text, _YAML_LOADER)
    except DocumentError:
        raise
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        raise DocumentError(f"{error.problem or error.context}, at line {line}", line) from None
    except Exception as error:  # PyYAML lets out the errors of whatever builds a value, such as a date
        raise DocumentError(f"a value cannot be read: {' '.join(str(error).split())}") from None


def _whole_number(digits: str) -> int:
    if len(digits.lstrip("-")) > MAX_DIGITS:
        raise DocumentError(_TOO_LONG)
    return int(digits)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {}
    for key, value in pairs:
        if key in fields:
            raise DocumentError(f"the key {key[:40]!r} is given twice")
        fields[key] = value
    return fields


def _check_depth(value: Any, depth: int) -> None:
    if not isinstance(value, dict | list):
        return
    if depth > MAX_DEPTH:
        raise DocumentError(_TOO_DEEP)
    for item in value.values() if isinstance(value, dict) else value:
        _check_depth(item, depth + 1)


def _check_events(text: str | bytes) -> None:
    """Go through the text once without building anything, since building is what costs."""
    values = 0
    anchored: dict[str | None, int] = {}  # how many values each anchor stands for
    unclosed: list[tuple[str | None, int]] = []  # each list's or map's anchor, and the count before it
    for event in yaml.parse(text, _YAML_LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values))
            anchored[event.anchor] = MAX_YAML_VALUES  # an alias inside it would make it endless
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            anchored[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            values += anchored.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
            if not event.style and len(event.value) > MAX_DIGITS and _YAML_NUMBER.fullmatch(event.value):
                raise DocumentError(_TOO_LONG)
        if len(unclosed) > MAX_DEPTH:
            raise DocumentError(_TOO_DEEP)
        if values > MAX_YAML_VALUES:
            raise DocumentError(f"it holds more than the limit of {MAX_YAML_VALUES:,} values")
