"""The fitted numbers that turn a look's signals into a chance, and where they are looked for.

They belong to a pair of models: the encoder that finds frames, and the answerer that looks at them. A
memory keeps no copy, so an old memory gains from a new fit.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from shallowstream_ros.encoders.profile import SHIPPED, user_profiles
from shallowstream_ros.errors import ModelError

Chance = Annotated[float, Field(ge=0, le=1)]
_DEFAULT = SHIPPED / "confidences-default.json"


class Line(BaseModel):
    """A logistic regression: a weight for each named signal, and a constant."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    weights: dict[str, float]
    constant: float
    examples: int = 0
    """How many labelled examples its last fit had."""

    def logit(self, signals: Mapping[str, float]) -> float:
        """A signal that could not be measured adds nothing."""
        return self.constant + sum(weight * signals.get(name, 0.0) for name, weight in self.weights.items())


class Confidences(BaseModel):
    """A look's line gives the logit that a frame shows a thing, and a reply's that the reply is right."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    first_look: Line
    """From the glance's score alone."""
    crop_look: Line
    """Once a crop around the match has had a glance too."""
    verified_look: Line
    """Once the answerer has said yes or no as well."""
    keys_look: Line
    """With no glance model: from the shallow keys' score, and the answerer's yes or no."""
    example_look: Line
    """For an example picture: from the mean cosine of its cells with their best matches."""
    setting_look: Line
    """That a thing stands as it is said to: from a look for each thing named, and the answerer's word."""
    thing_look: Line
    """That a thing is what a name means: from its crops, their frame, and the detector's kind for it."""
    standing_look: Line
    """The same, for one that stands free on a surface. Its crops hold it alone."""
    found: Line
    """For a reply that rests on a sighting."""
    absent: Line
    """For "I have not seen that"."""
    description: Line
    """For the answerer's own words about a thing."""
    yes_or_no: Line
    """For a question about a thing that the answerer affirms or denies."""
    choice: Line
    count: Line
    """For a count of things: from how sure each is, and whether they have positions."""
    reading: Line
    """That a sign says some words: from how they match, the reader's score, and its other readings."""
    change: Line
    """For a change: from how many views show it, and whether range does."""
    plain_verdict: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    """The logit that an answerer's yes stands for, where its server gives no probabilities."""
    least_for_verdict: Chance
    """Under this confidence, "not seen" and the answerer's yes or no become "I cannot tell"."""
    least_to_describe: Chance
    """Under this confidence, a description is not given."""

    def line(self, name: str) -> Line:
        line: Line = getattr(self, name)
        return line

    def to_bytes(self) -> bytes:
        return f"{self.model_dump_json(indent=2)}\n".encode()


def file_name(encoder: str, answerer: str) -> str:
    """Each model is given by its fingerprint, or an answerer on a server by its name there."""
    return f"confidences-{encoder}-{quote(answerer, safe='')[:128]}.json"


def find_confidences(name: str, weights: Path) -> Confidences:
    """Take the first file of this name: beside the weights, the user's own, shipped; or else the default."""
    places = [weights / name, user_profiles() / name, SHIPPED / name]
    return read_confidences(next(filter(Path.exists, places), _DEFAULT))


def read_confidences(path: Path = _DEFAULT) -> Confidences:
    try:
        return Confidences.model_validate_json(path.read_bytes())
    except OSError as error:
        raise ModelError(f"cannot read the confidences in {path}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise ModelError(f"{path} holds no confidences that this release reads ({cause})") from None


def chance(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def logit_of(probability: float) -> float:
    """The inverse of `chance`, kept finite."""
    probability = min(max(probability, 1e-4), 1 - 1e-4)
    return math.log(probability / (1 - probability))
