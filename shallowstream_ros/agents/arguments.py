"""The arguments with which a tool limits a request to a time, a place or a camera."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from pydantic import Field

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.requests import Scope
from shallowstream_ros.types import SECOND

_ROUNDING_NS = 1000  # A stamp that went through a JSON number must still take in its own frame.
_LAST_STAMP = 2**63 // SECOND
_RADIUS = 2.0

Moment = float | str | None

Cameras = Annotated[Sequence[str], Field(description="Only these cameras, as named in earlier evidence.")]
Sources = Annotated[
    Sequence[str],
    Field(description="Only these robots or recordings, as in `source`."),
]
Start = Annotated[
    Moment,
    Field(description="From this time: a `stamp` in seconds, as in earlier evidence, or ISO 8601."),
]
End = Annotated[Moment, Field(description="Up to this time, written like `start`.")]
LastSeconds = Annotated[
    float, Field(ge=0, description="Only this many seconds before the newest frame. 0 means no limit.")
]
Near = Annotated[
    Sequence[float],
    Field(description="[x, y] or [x, y, z] in metres: only frames taken within `radius` of this point."),
]
Radius = Annotated[float, Field(ge=0, description=f"Metres around `near`. 0 means {_RADIUS:g}.")]
NearFrame = Annotated[
    str, Field(description="The coordinate frame of `near`, such as map. Empty means the newest pose's.")
]
IncludeImages = Annotated[bool, Field(description="False leaves the pictures out, to save context.")]


def scope_of(
    cameras: Sequence[str],
    start: Moment,
    end: Moment,
    last_seconds: float,
    near: Sequence[float],
    radius: float,
    near_frame: str,
    ids: Sequence[int] = (),
    sources: Sequence[str] = (),
) -> Scope:
    if radius and not near:
        raise InvalidError("radius needs a point in near")
    return Scope(
        cameras=tuple(cameras),
        ids=tuple(ids),
        sources=tuple(sources),
        start_ns=0 if start is None else max(_stamp_ns("start", start) - _ROUNDING_NS, 0),
        end_ns=0 if end is None else _stamp_ns("end", end) + _ROUNDING_NS,
        last_seconds=last_seconds,
        near=point_of("near", near),
        near_frame=near_frame,
        radius=(radius or _RADIUS) if near else 0.0,
    )


def point_of(name: str, numbers: Sequence[float]) -> tuple[float, float, float]:
    if len(numbers) not in (0, 2, 3):
        raise InvalidError(f"{name} must be [x, y] or [x, y, z], not {list(numbers)}")
    x, y, z = (*numbers, 0.0, 0.0, 0.0)[:3]
    return x, y, z


def _stamp_ns(name: str, moment: float | str) -> int:
    try:
        seconds = float(moment)
    except ValueError:
        try:
            seconds = datetime.fromisoformat(str(moment).replace("Z", "+00:00")).timestamp()
        except ValueError:
            raise InvalidError(
                f"{name} must be a stamp in seconds or an ISO 8601 time, not {moment!r}"
            ) from None
    if not 0 <= seconds < _LAST_STAMP:
        raise InvalidError(f"{name} must be between 0 and {_LAST_STAMP} seconds, not {seconds:g}")
    return round(seconds * SECOND)
