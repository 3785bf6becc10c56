"""A label that lists every thing in a volume, and how well a memory's own list agrees with it."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from shallowstream_ros.evaluation.words import words_of
from shallowstream_ros.requests import MAX_RESULTS

Triple = tuple[float, float, float]


class Labelled(BaseModel):
    """A thing that is there. Any of its names will do."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    names: Annotated[tuple[str, ...], Field(min_length=1)]
    position: Triple

    @field_validator("names", mode="before")
    @classmethod
    def _one_for_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("names")
    @classmethod
    def _have_words(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not all(map(words_of, names)):
            raise ValueError("a name has no word in it")
        return names

    def is_called(self, name: str) -> bool:
        """A "coffee mug" is a "mug", and a "baseball" is no "ball"."""
        return any(set(words_of(own)) <= set(words_of(name)) for own in self.names)


class Listed(BaseModel):
    """A thing that the memory lists, as the results file has it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    id: int
    name: str
    position: Triple | None
    size: Triple | None


class Inventory(BaseModel):
    """Lengths are in metres. An axis with no range has no bounds."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")

    things: Annotated[tuple[Labelled, ...], Field(max_length=MAX_RESULTS)]
    within: Annotated[float, Field(gt=0)]
    x: tuple[float, float] | None = None
    y: tuple[float, float] | None = None
    z: tuple[float, float] | None = None
    max_size: Annotated[float, Field(gt=0)] | None = None
    """Longer things, such as the furniture, are not scored."""

    @model_validator(mode="after")
    def _check(self) -> "Inventory":
        if any(low > high for low, high in filter(None, (self.x, self.y, self.z))):
            raise ValueError("a range ends before it starts")
        for thing in self.things:
            if not self._holds(thing.position):
                raise ValueError(f"the {thing.names[0]} at {list(thing.position)} lies outside x, y and z")
        return self

    def outcomes(self, listed: Sequence[Listed]) -> dict[str, list[bool]]:
        """Return whether each labelled thing is listed, and whether each listed one is real, and named."""
        scored = [one for one in listed if self._is_scored(one)]
        pairs = self._pairs(scored)
        return {
            "inventory_listed": [at in pairs.values() for at in range(len(self.things))],
            "inventory_real": [at in pairs for at in range(len(scored))],
            "inventory_rightly_named": [
                at in pairs and self.things[pairs[at]].is_called(one.name) for at, one in enumerate(scored)
            ],
        }

    def _holds(self, position: Triple) -> bool:
        ranges = (self.x, self.y, self.z)
        return all(not ends or ends[0] <= at <= ends[1] for at, ends in zip(position, ranges, strict=True))

    def _is_scored(self, one: Listed) -> bool:
        is_small = max(one.size or [0.0]) <= (self.max_size or math.inf)
        return one.position is not None and self._holds(one.position) and is_small

    def _pairs(self, scored: Sequence[Listed]) -> dict[int, int]:
        """Match listed things to labelled ones, one to one: as many as can be, and then the nearest."""
        if not (scored and self.things):
            return {}
        distances = cdist([one.position for one in scored], [thing.position for thing in self.things])
        near = distances <= self.within
        rows, columns = linear_sum_assignment(np.where(near, distances / self.within, len(scored) + 1))
        return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if near[row, column]}
