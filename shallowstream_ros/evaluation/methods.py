"""What can answer an evaluation's questions: the product, its ablations, and the baselines."""

import re
from dataclasses import dataclass, replace

from shallowstream_ros.errors import InvalidError

FULL_DEPTH = -1
BASELINES = ("no-image", "last-4", "uniform", "siglip", "flat", "right-frame")
ABLATIONS = ("no-gate", "no-diversity", "no-glance", "depth-N", "full-depth")


@dataclass(frozen=True)
class Indexing:
    """How a memory is made. Methods that agree on this ask one memory."""

    glance: bool = True
    depth: int = 0
    """The layers of the shallow prefill, or `FULL_DEPTH`. 0 means the profile's own."""


@dataclass(frozen=True)
class Method:
    name: str
    indexing: Indexing | None = Indexing()
    """None for a baseline that picks its own frames, and has no memory."""
    gate: bool = True
    diversity: bool = True
    flat: bool = False
    """Whether its searches score every keyframe."""


PRODUCT = Method("shallowstream")


def method_named(name: str) -> Method:
    if name == PRODUCT.name:
        return PRODUCT
    if name == "flat":
        return Method(name, flat=True)
    return Method(name, indexing=None) if name in BASELINES else ablation(name)


def ablation(name: str) -> Method:
    """Read an ablation's name. Several that are joined by + apply together."""
    method = Method(name)
    indexing = Indexing()
    for part in name.split("+"):
        if part == "no-gate":
            method = replace(method, gate=False)
        elif part == "no-diversity":
            method = replace(method, diversity=False)
        elif part == "no-glance":
            indexing = replace(indexing, glance=False)
        elif part == "full-depth" and not indexing.depth:
            indexing = replace(indexing, depth=FULL_DEPTH)
        elif (depth := re.fullmatch(r"depth-([1-9][0-9]{0,3})", part)) and not indexing.depth:
            indexing = replace(indexing, depth=int(depth[1]))
        else:
            raise InvalidError(
                f"'{name}' is no ablation; give {', '.join(ABLATIONS)}, or several joined by + with one depth"
            )
    return replace(method, indexing=indexing)
