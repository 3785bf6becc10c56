"""Loads the grammar's rules from `data/`. The head of `english.txt` explains how they are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from shallowstream_ros.language.lexicon import entries

_FILES = ("english.txt", "needs.txt", "times.txt", "chinese.txt")
_PIECE = re.compile(r"\{[^}]*\}|[A-Z]+\(|[\u3400-\u9fff()\[\]|*+^]|[^\s()\[\]|*+^{\u3400-\u9fff]+")


@dataclass(frozen=True, eq=False)
class Node:
    kind: str
    """With parts: "row", "choice", "repeat" or "role". Without: "rule", "mark", "cost", "tight" or "word"."""
    text: str = ""
    parts: tuple["Node", ...] = ()


@cache
def rules() -> dict[str, Node]:
    choices: dict[str, list[Node]] = {}
    for name in _FILES:
        for entry in entries(name):
            rule, _, body = entry.partition(" = ")
            choices.setdefault(rule, []).append(_parse(iter(_PIECE.findall(body))))
    return {rule: Node("choice", parts=tuple(parts)) for rule, parts in choices.items()}


def _parse(pieces: Iterator[str]) -> Node:
    """Read the pieces of a rule up to a closing bracket, or to their end."""
    rows: list[list[Node]] = [[]]
    for piece in pieces:
        row = rows[-1]
        if piece in (")", "]"):
            break
        if piece == "|":
            rows.append([])
        elif piece == "^":
            row.append(Node("tight"))
        elif piece == "*":
            row.append(Node("repeat", parts=(row.pop(),)))
        elif piece == "+":
            row.append(Node("repeat", parts=(row[-1],)))
        elif piece == "[":
            row.append(Node("choice", parts=(_parse(pieces), Node("row"))))
        elif piece == "(":
            row.append(_parse(pieces))
        elif piece.endswith("("):
            row.append(Node("role", piece[:-1], (_parse(pieces),)))
        elif piece.startswith("{"):
            row.append(Node("mark", piece[1:-1]))
        elif piece.startswith("<"):
            row.append(Node("rule", piece[1:-1]))
        elif piece.startswith("~"):
            row.append(Node("cost", piece[1:]))
        else:
            row.append(Node("word", piece))
    return Node("choice", parts=tuple(Node("row", parts=tuple(row)) for row in rows))
