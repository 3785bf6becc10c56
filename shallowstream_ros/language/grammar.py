"""Finds the cheapest way in which a rule of the grammar fits a row of tokens.

No rule holds itself, so the grammar is a finite automaton. All its live states advance together, a token at
a time: nothing backtracks.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from shallowstream_ros.language.plan import Role
from shallowstream_ros.language.rules import Node, rules
from shallowstream_ros.language.tokens import Token

_UNREAD_COST = 10.0
_SLIP_COST = 4.0  # of taking "sea" for "see". It is above a name's, so "a farm hen" is no "a farm when"
_SPLIT_NAME_COST = 4.0  # of an aside that ends just before a noun: "in the kitchen sink", "the night bus"
_MOST_STATES = 400  # only the cheapest are followed, which bounds the work for each token


class Step(NamedTuple):
    """A token with its role, or a mark, which lies between tokens."""

    token: Token | None
    role: Role
    mark: str = ""


class _Arc(NamedTuple):
    """A move from one state to the next, which takes one token and passes the marks before it."""

    cost: float = 0.0
    marks: tuple[Step, ...] = ()
    role: Role = Role.ASKING
    tight: bool = False
    """Whether its token must directly follow the one before."""
    to: "_State | None" = None


@dataclass(eq=False)
class _State:
    """What is left to match: a node in a role, and then the rest. None is the end."""

    node: Node
    role: Role
    rest: "_State | None"

    @cached_property
    def arcs(self) -> dict[str, list[_Arc]]:
        """By the key of the token that each takes. Those under "" reach the end with none."""
        arcs: dict[str, list[_Arc]] = {}
        for key, arc in _arcs_from(self, _Arc()):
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
    """The cheapest path to each state, at one position in the tokens.

    A path is `interrupted` if it ends in an aside or an unread word, which no tight arc may follow.
    """

    paths: dict[tuple[_State | None, bool], _Path] = field(default_factory=dict)

    def offer(self, state: _State | None, interrupted: bool, path: _Path) -> None:
        held = self.paths.get((state, interrupted))
        if held is None or path.cost < held.cost:
            self.paths[state, interrupted] = path

    def advanced(self, token: Token) -> "_Column":
        following = _Column()
        # They are sorted so that a tie falls the same way in every process.
        keys = sorted((dict.fromkeys(token.slips, _SLIP_COST) | dict.fromkeys(token.keys, 0.0)).items())
        for (state, interrupted), path in self.paths.items():
            if state is None:
                continue
            for key, cost in keys:
                for arc in state.arcs.get(key, ()):
                    if not (arc.tight and interrupted):
                        steps = (*arc.marks, Step(token, arc.role))
                        following.offer(arc.to, False, _Path(path.cost + arc.cost + cost, steps, path))
        return following

    def finished(self) -> _Path | None:
        ends = []
        for (state, interrupted), path in self.paths.items():
            for arc in state.arcs.get("", ()) if state else [_Arc()]:
                if not (arc.tight and interrupted):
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
            cost = _UNREAD_COST - at / len(tokens)  # the thing that is asked about tends to come first
            detours.append((at + 1, _Path(cost, (Step(token, Role.UNREAD),))))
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
    return _Column({(_state(rules()[rule], Role.ASKING, None), False): _Path(0.0)})


def _arcs_from(state: _State | None, arc: _Arc) -> Iterator[tuple[str, _Arc]]:
    """Extend an arc over everything that takes no token, as far as each word that could come next."""
    if state is None:
        yield "", arc
        return
    node, role, rest = state.node, state.role, state.rest
    if node.kind == "word":
        yield node.text, arc._replace(role=role, to=rest)
    elif node.kind == "tight":
        yield from _arcs_from(rest, arc._replace(tight=True))
    elif node.kind == "mark":
        yield from _arcs_from(rest, arc._replace(marks=(*arc.marks, Step(None, role, node.text))))
    elif node.kind == "cost":
        yield from _arcs_from(rest, arc._replace(cost=arc.cost + float(node.text)))
    elif node.kind == "rule":
        yield from _arcs_from(_state(rules()[node.text], role, rest), arc)
    elif node.kind == "role":
        yield from _arcs_from(_state(node.parts[0], Role[node.text], rest), arc)
    elif node.kind == "choice":
        for part in node.parts:
            yield from _arcs_from(_state(part, role, rest), arc)
    elif node.kind == "repeat":
        yield from _arcs_from(_state(node.parts[0], role, state), arc)
        yield from _arcs_from(rest, arc)
    else:
        for part in reversed(node.parts):
            rest = _state(part, role, rest)
        yield from _arcs_from(rest, arc)
