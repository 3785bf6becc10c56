"""A label that lists what changed between two rounds, and how well a memory's own list agrees with it."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.optimize import linear_sum_assignment

from shallowstream_ros.evaluation.inventories import Triple
from shallowstream_ros.requests import MAX_RESULTS

Kind = Literal["appeared", "gone", "moved", "altered"]

_SLACK = 1.0  # seconds around a label's stamps


class Labelled(BaseModel):
    """One change, by its positions, or else by the stamps between which its thing was in view."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Kind
    old_position: Triple | None = None
    new_position: Triple | None = None
    stamps: tuple[float, float] | None = None
    optional: bool = False
    """It need not be found, and is no fault if it is."""

    @model_validator(mode="before")
    @classmethod
    def _from_things(cls, fields: Any) -> Any:
        """A label may give the thing `before` and `after`, each with its position."""
        if not isinstance(fields, dict):
            return fields
        kind = {"added": "appeared", "removed": "gone"}.get(str(fields.get("kind")), fields.get("kind"))
        sides = {"old_position": fields.get("before"), "new_position": fields.get("after")}
        positions = {name: thing.get("position") for name, thing in sides.items() if isinstance(thing, dict)}
        return positions | fields | {"kind": kind}

    @model_validator(mode="after")
    def _check(self) -> "Labelled":
        if not (self.old_position or self.new_position or self.stamps):
            raise ValueError("a change needs old_position, new_position or stamps")
        return self


class Reported(BaseModel):
    """A change that the memory lists, as the results file has it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Kind
    name: str
    old_position: Triple | None
    new_position: Triple | None
    stamps: tuple[float, ...]
    """Of its pictures that show the thing."""


class ChangeList(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    list: Annotated[tuple[Labelled, ...], Field(max_length=MAX_RESULTS)]
    within: Annotated[float, Field(gt=0)] = 0.25
    """Metres."""


def change_outcomes(label: ChangeList, reported: Sequence[Reported]) -> dict[str, list[bool]]:
    """Return whether each labelled change is found, and whether each reported one is real.

    With positions, each spot that was emptied or filled counts by itself, so a move is two.
    """
    if any(one.stamps for one in label.list):
        pairs = _pairs([[_is_seen(one, other) for other in reported] for one in label.list])
        found = [at in pairs for at, one in enumerate(label.list) if not one.optional]
        return {"changes_found": found, "changes_real": [at in pairs.values() for at in range(len(reported))]}

    def is_near(one: Triple | None, other: Triple | None) -> bool:
        return bool(one and other and math.dist(one, other) <= label.within)

    found, real = [], [False for one in reported if not (one.old_position or one.new_position)]
    for side in ("old_position", "new_position"):
        ours = [one for one in label.list if getattr(one, side)]
        theirs = [spot for one in reported if (spot := getattr(one, side))]
        pairs = _pairs([[is_near(getattr(one, side), spot) for spot in theirs] for one in ours])
        found += [at in pairs for at, one in enumerate(ours) if not one.optional]
        real += [at in pairs.values() for at in range(len(theirs))]
    told = [
        any(
            other.kind == "moved"
            and is_near(one.old_position, other.old_position)
            and is_near(one.new_position, other.new_position)
            for other in reported
        )
        for one in label.list
        if one.kind == "moved"
    ]
    return {"changes_found": found, "changes_real": real, "changes_told_as_moves": told}


def _is_seen(one: Labelled, other: Reported) -> bool:
    start, end = one.stamps or (math.inf, math.inf)
    return one.kind == other.kind and any(start - _SLACK <= stamp <= end + _SLACK for stamp in other.stamps)


def _pairs(fits: Sequence[Sequence[bool]]) -> dict[int, int]:
    """Match rows to columns one to one, as many as can be."""
    if not (fits and fits[0]):
        return {}
    rows, columns = linear_sum_assignment(np.array(fits), maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if fits[row][column]}
