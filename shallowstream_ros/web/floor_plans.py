"""Reads the map files of Nav2's map server, to draw the route over."""

import io
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.documents import DocumentError, parse_yaml

_MOST_PIXELS = 80_000_000
_MOST_YAML = 2**16  # bytes
_LONGEST_SIDE = 4096  # that a phone's browser is given


class _MapFile(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    image: str
    resolution: Annotated[float, Field(gt=0)]
    origin: tuple[float, float, float]
    """The x and y of the picture's lower left corner, and its turn about that."""
    negate: bool = False


@dataclass(frozen=True)
class FloorPlan:
    name: str
    png: bytes
    corners: tuple[tuple[float, float], tuple[float, float]]
    """The least x and y that it covers, and the greatest."""


def read_floor_plan(path: Path) -> FloorPlan:
    described = _read_map_file(path)
    file = path.parent / Path(described.image).expanduser()
    try:
        with Image.open(file) as opened:
            if opened.width * opened.height > _MOST_PIXELS:
                raise ValueError(f"it has over {_MOST_PIXELS:,} pixels")
            picture = opened.convert("L")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {file}, which {path} names: {error}") from None
    width, height = (side * described.resolution for side in picture.size)
    x, y, yaw = described.origin
    turn = np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ turn + (x, y)
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture = ImageOps.invert(picture) if described.negate else picture
    png = io.BytesIO()
    picture.convert("LA").rotate(math.degrees(yaw), expand=True).save(png, "PNG")
    return FloorPlan(
        path.stem, png.getvalue(), (tuple(corners.min(0).tolist()), tuple(corners.max(0).tolist()))
    )


def _read_map_file(path: Path) -> _MapFile:
    refusal = f"{path} is not the YAML file of a Nav2 map"
    if path.stat().st_size > _MOST_YAML:
        raise InputError(f"{refusal}: it is too large")
    try:
        return _MapFile.model_validate(parse_yaml(path.read_bytes()))
    except DocumentError as error:
        raise InputError(f"{refusal}: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = (
            f"{first['loc'][0]}: {first['msg']}" if first["loc"] else "it has no image, resolution or origin"
        )
        raise InputError(f"{refusal}: {cause}") from None
