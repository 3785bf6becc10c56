"""Finds the cheapest way in which a rule of the grammar fits a row of tokens.

The rules are in `data/`, and `english.txt` explains how they are written. No rule holds itself, so the
grammar is a finite automaton. All its live states advance together, a token at a time: nothing backtracks.
"""

import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from shallowstream_ros.language.plan import Role
from shallowstream_ros.language.tokens import Token, data

_FILES = ("english.txt", "needs.txt", "times.txt", "chinese.txt")
_PIECE = re.compile(r"\{[^}]*\}|[A-Z]+\(|[\u3400-\u9fff()\[\]|*+^]|[^\s()\[\]|*+^{\u3400-\u9fff]+")
_UNREAD_COST = 10.0
_SPLIT_NAME_COST = 4.0  # of an aside that ends just before a noun: "in the kitchen sink", "the night bus"
_MOST_STATES = 400  # that are followed at once


class Step(NamedTuple):
    """A token with its role, or a mark, which lies between tokens."""

    token: Token | None
    role: Role
    mark: str = ""


@dataclass(frozen=True, eq=False)
class _Node:
    kind: str
    """With parts: "row", "choice", "repeat" or "role". Without: "rule", "mark", "cost", "tight" or "word"."""
    text: str = ""
    parts: tuple["_Node", ...] = ()


class _Arc(NamedTuple):
    cost: float = 0.0
    marks: tuple[Step, ...] = ()
    role: Role = Role.ASKING
    tight: bool = False
    """Whether its token must directly follow the one before."""
    to: "_State | None" = None


@dataclass(eq=False)
class _State:
    """What is left to match: a node in a role, and then the rest. None is the end."""

    node: _Node
    role: Role
    rest: "_State | None"

    @cached_property
    def arcs(self) -> dict[str, list[_Arc]]:
        """The ways on, by the key of the token that each takes. Those under "" reach the end with none."""
        arcs: dict[str, list[_Arc]] = {}
        for key, arc in _ways_on(self, _Arc()):
            arcs.setdefault(key, []).append(arc)
        return arcs


_state = cache(_State)  # paths that have the same left to match meet in one state


class _Path(NamedTuple):
    cost: float
    steps: tuple[Step, ...] = ()
    """The newest ones. The others are in `before`."""
    before: "_Path | None" = None

    def all_steps(self) -> list[Step]:
        pieces = []
        path: _Path | None = self
        while path:
            pieces.append(path.steps)
            path = path.before
        return [step for piece in reversed(pieces) for step in piece]


@dataclass
class _Column:
    """The cheapest path to each state at one position, apart by whether its last token was passed over."""

    paths: dict[tuple[_State | None, bool], _Path] = field(default_factory=dict)

    def offer(self, state: _State | None, passed_over: bool, path: _Path) -> None:
        held = self.paths.get((state, passed_over))
        if held is None or path.cost < held.cost:
            self.paths[state, passed_over] = path

    def advanced(self, token: Token) -> "_Column":
        following = _Column()
        keys = sorted(token.keys)  # so that a tie falls the same way in every process
        for (state, passed_over), path in self.paths.items():
            if state is None:
                continue
            for key in keys:
                for arc in state.arcs.get(key, ()):
                    if not (arc.tight and passed_over):
                        steps = (*arc.marks, Step(token, arc.role))
                        following.offer(arc.to, False, _Path(path.cost + arc.cost, steps, path))
        return following

    def finished(self) -> _Path | None:
        ends = []
        for (state, passed_over), path in self.paths.items():
            for arc in state.arcs.get("", ()) if state else [_Arc()]:
                if not (arc.tight and passed_over):
                    ends.append(_Path(path.cost + arc.cost, arc.marks, path))
        return min(ends, key=lambda path: path.cost, default=None)


def match(rule: str, tokens: Sequence[Token], asides: str = "", unread: bool = False) -> list[Step] | None:
    """Return the cheapest steps through all the tokens, or None if the rule does not fit them.

    Phrases of the rule `asides` may stand anywhere. With `unread`, so may any token, at a high cost.
    """
    columns = [_start(rule), *(_Column() for _ in tokens)]
    for at, token in enumerate(tokens):
        cheapest = heapq.nsmallest(_MOST_STATES, columns[at].paths.items(), key=lambda item: item[1].cost)
        column = _Column(dict(cheapest))
        for (state, _), path in column.advanced(token).paths.items():
            columns[at + 1].offer(state, False, path)
        detours = list(_phrases(asides, tokens, at)) if asides and cheapest else []
        if unread:
            detours.append((at + 1, _Path(_UNREAD_COST, (Step(token, Role.UNREAD),))))
        for end, detour in detours:
            steps = tuple(detour.all_steps())
            for (state, _), path in cheapest:
                columns[end].offer(state, True, _Path(path.cost + detour.cost, steps, path))
    best = columns[-1].finished()
    return best.all_steps() if best else None


def _phrases(rule: str, tokens: Sequence[Token], start: int) -> Iterator[tuple[int, _Path]]:
    """Yield the end of each run of tokens from `start` that a rule fits, with its cheapest path."""
    column = _start(rule)
    for at in range(start, len(tokens)):
        column = column.advanced(tokens[at])
        if not column.paths:
            return
        if path := column.finished():
            following = tokens[at + 1].keys if at + 1 < len(tokens) else frozenset()
            in_a_name = "@noun" in following and tokens[at].keys & {"@noun", "@modifier", "@place"}
            yield at + 1, _Path(path.cost + _SPLIT_NAME_COST, before=path) if in_a_name else path


def _start(rule: str) -> _Column:
    return _Column({(_state(_rules()[rule], Role.ASKING, None), False): _Path(0.0)})


def _ways_on(state: _State | None, arc: _Arc) -> Iterator[tuple[str, _Arc]]:
    """Extend an arc over everything that takes no token, as far as each word that could come next."""
    if state is None:
        yield "", arc
        return
    node, role, rest = state.node, state.role, state.rest
    if node.kind == "word":
        yield node.text, arc._replace(role=role, to=rest)
    elif node.kind == "tight":
        yield from _ways_on(rest, arc._replace(tight=True))
    elif node.kind == "mark":
        yield from _ways_on(rest, arc._replace(marks=(*arc.marks, Step(None, role, node.text))))
    elif node.kind == "cost":
        yield from _ways_on(rest, arc._replace(cost=arc.cost + float(node.text)))
    elif node.kind == "rule":
        yield from _ways_on(_state(_rules()[node.text], role, rest), arc)
    elif node.kind == "role":
        yield from _ways_on(_state(node.parts[0], Role[node.text], rest), arc)
    elif node.kind == "choice":
        for part in node.parts:
            yield from _ways_on(_state(part, role, rest), arc)
    elif node.kind == "repeat":
        yield from _ways_on(_state(node.parts[0], role, state), arc)
        yield from _ways_on(rest, arc)
    else:
        for part in reversed(node.parts):
            rest = _state(part, role, rest)
        yield from _ways_on(rest, arc)


@cache
def _rules() -> dict[str, _Node]:
    choices: dict[str, list[_Node]] = {}
    for name in _FILES:
        for entry in data(name):
            rule, _, body = entry.partition(" = ")
            choices.setdefault(rule, []).append(_parse(iter(_PIECE.findall(body))))
    return {rule: _Node("choice", parts=tuple(parts)) for rule, parts in choices.items()}


def _parse(pieces: Iterator[str]) -> _Node:
    """Read the pieces of a rule up to a closing bracket, or to their end."""
    rows: list[list[_Node]] = [[]]
    for piece in pieces:
        row = rows[-1]
        if piece in (")", "]"):
            break
        if piece == "|":
            rows.append([])
        elif piece == "^":
            row.append(_Node("tight"))
        elif piece == "*":
            row.append(_Node("repeat", parts=(row.pop(),)))
        elif piece == "+":
            row.append(_Node("repeat", parts=(row[-1],)))
        elif piece == "[":
            row.append(_Node("choice", parts=(_parse(pieces), _Node("row"))))
        elif piece == "(":
            row.append(_parse(pieces))
        elif piece.endswith("("):
            row.append(_Node("role", piece[:-1], (_parse(pieces),)))
        elif piece.startswith("{"):
            row.append(_Node("mark", piece[1:-1]))
        elif piece.startswith("<"):
            row.append(_Node("rule", piece[1:-1]))
        elif piece.startswith("~"):
            row.append(_Node("cost", piece[1:]))
        else:
            row.append(_Node("word", piece))
    return _Node("choice", parts=tuple(_Node("row", parts=tuple(row)) for row in rows))
