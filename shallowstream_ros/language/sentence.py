"""A text as the grammar matched it: each token with its role, in parts that begin at the grammar's marks."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from shallowstream_ros.language.grammar import Step
from shallowstream_ros.language.plan import Kind, Role, Word
from shallowstream_ros.language.tokens import Token

SCOPES = (Role.TIME, Role.PLACE, Role.CAMERA)
_KINDS = {kind.name.lower(): kind for kind in Kind}


@dataclass(eq=False)
class Part:
    """A mark, and the tokens from it to the next mark, in the roles that the grammar gave them."""

    mark: str
    value: str = ""
    roles: dict[Token, Role] = field(default_factory=dict)

    def having(self, role: Role) -> list[Token]:
        return [token for token, own in self.roles.items() if own == role]


class Sentence:
    def __init__(self, text: str, steps: list[Step]) -> None:
        self.text = text
        self.roles = {step.token: step.role for step in steps if step.token}
        self.parts = [Part("")]
        for step in steps:
            if step.token:
                self.parts[-1].roles[step.token] = step.role
                continue
            mark, _, value = step.mark.partition(" ")
            if mark != "t":  # those inside a time are read with that time
                self.parts.append(Part(mark, value))
        self.kind = next((_KINDS[part.mark] for part in self.parts if part.mark in _KINDS), Kind.OTHER)

    def has(self, mark: str) -> bool:
        return bool(self.marked(mark))

    def marked(self, mark: str) -> list[Part]:
        return [part for part in self.parts if part.mark == mark]

    def inside(self, mark: str) -> list[Part]:
        """Return the parts from each such mark to the one that closes it, which ends in "-end"."""
        parts = []
        is_open = False
        for part in self.parts:
            is_open = part.mark == mark or (is_open and part.mark != f"{mark}-end")
            if is_open:
                parts.append(part)
        return parts

    def having(self, role: Role) -> list[Token]:
        return [token for token, own in self.roles.items() if own == role]

    def give(self, role: Role, tokens: Iterable[Token]) -> None:
        self.roles.update(dict.fromkeys(tokens, role))

    def leave_out(self, parts: list[Part]) -> None:
        """Take their marks away, so that the plan gets nothing from them."""
        self.parts = [part for part in self.parts if part not in parts]

    def words(self) -> tuple[Word, ...]:
        runs = groupby(self.roles, key=self.roles.__getitem__)
        return tuple(Word(self.written(list(tokens)), role) for role, tokens in runs)

    def written(self, tokens: list[Token]) -> str:
        """Return the tokens as the user wrote them, with a space where something was left out."""
        pieces = []
        for before, token in zip([None, *tokens], tokens, strict=False):
            if before and before.end != token.start:
                pieces.append(" ")
            pieces.append(self.text[token.start : token.end])
        return "".join(pieces)
