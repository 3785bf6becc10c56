"""The demo's scene: a round room, with flat cut-outs that stand on a bench along its wall, and signs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.types import Picture

WIDTH, HEIGHT = 640, 480
FOCAL = 520.0  # pixels
EYE = 1.05  # metres, here and below: the camera's height

_WALL = 3.5  # from the room's centre, as are the next two
_BENCH = 2.75
_THINGS = 3.1
_TOP = 0.6  # the bench's height
_WALL_COLOUR, _TOP_COLOUR, _FRONT_COLOUR = (214, 219, 222), (190, 150, 105), (96, 104, 118)


@dataclass(frozen=True)
class Cutout:
    """It faces the room's centre."""

    pixels: NDArray[np.uint8]
    """RGBA."""
    degrees: float
    """Its bearing from there."""
    height: float
    foot: float = _TOP
    distance: float = _THINGS


def furnishings(second_round: bool) -> list[Cutout]:
    """By the second round, the extinguisher has gone, a cone has come, and the cup has moved."""
    shots = photographs()
    cup = _cut(shots["coffee"][5:400, 65:495], oval=True)
    staying = [
        Cutout(_sign("BAY A-1"), 30, 0.16, 1.3, _WALL - 0.03),
        Cutout(_sign("BAY B-2"), 150, 0.16, 1.3, _WALL - 0.03),
        Cutout(_sign("BAY C-3"), 270, 0.16, 1.3, _WALL - 0.03),
        Cutout(_cut(shots["motorcycle"]), 90, 0.36),
        Cutout(_cut(shots["cat"]), 210, 0.3),
    ]
    if second_round:
        return [*staying, Cutout(cup, 272, 0.26), Cutout(_cone(), 320, 0.42)]
    return [*staying, Cutout(cup, 32, 0.26), Cutout(_extinguisher(), 152, 0.4)]


def film(radius: float, bearing: float, cutouts: list[Cutout]) -> tuple[Picture, NDArray[np.float64]]:
    """Return the picture and the depth of a level camera that looks straight out from the room's centre."""
    right = (np.arange(WIDTH) - WIDTH / 2) / FOCAL  # metres for each metre of depth, as is the next
    down = (np.arange(HEIGHT)[:, None] - HEIGHT / 2 + 0.5) / FOCAL

    def depth_of_circle(reach: float) -> NDArray[np.float64]:
        slant = 1 + right**2
        return np.asarray((np.sqrt(radius**2 + slant * (reach**2 - radius**2)) - radius) / slant)

    wall, front = depth_of_circle(_WALL), depth_of_circle(_BENCH)
    top = np.where(down > 0, (EYE - _TOP) / down, math.inf)
    depth = np.clip(top, front, wall)
    surface = np.select([top > wall, top > front], [0, 1], 2)
    picture = np.array([_WALL_COLOUR, _TOP_COLOUR, _FRONT_COLOUR], np.uint8)[surface]
    for cutout in cutouts:
        turn = math.radians(cutout.degrees) - bearing
        if math.cos(turn) < 0.5:  # it is well out of view
            continue
        ahead = (cutout.distance - radius * math.cos(turn)) / (math.cos(turn) - right * math.sin(turn))
        along = (radius + ahead) * math.sin(turn) + ahead * right * math.cos(turn)
        rows, columns = cutout.pixels.shape[:2]
        scale = rows / cutout.height
        row = np.floor((cutout.foot + cutout.height - EYE + down * ahead) * scale).astype(int)
        column = np.broadcast_to(np.floor(along * scale + columns / 2).astype(int), row.shape)
        inside = (
            (row >= 0) & (row < rows) & (column >= 0) & (column < columns) & (ahead > 0) & (ahead < depth)
        )
        seen = cutout.pixels[row.clip(0, rows - 1), column.clip(0, columns - 1)]
        inside &= seen[..., 3] > 127
        picture[inside] = seen[inside, :3]
        depth = np.where(inside, ahead, depth)
    return picture, depth


def _cut(photograph: Picture, oval: bool = False) -> NDArray[np.uint8]:
    image = Image.fromarray(photograph)
    image.thumbnail((200, 200))  # about as large as it is ever seen
    mask = Image.new("L", image.size, 0 if oval else 255)
    ImageDraw.Draw(mask).ellipse((0, 0, *image.size), 255)
    image.putalpha(mask)
    return np.array(image)


def _sign(text: str) -> NDArray[np.uint8]:
    image = Image.new("RGBA", (200, 60), "#1d4f9c")
    ImageDraw.Draw(image).text((100, 30), text, "white", ImageFont.load_default(42), "mm")
    return np.array(image)


def _extinguisher() -> NDArray[np.uint8]:
    image = Image.new("RGBA", (84, 180))
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((24, 38, 80, 200), 24, "#d21f1f")
    pen.rectangle((32, 90, 72, 140), "#f4f4f0")
    pen.rectangle((45, 18, 59, 40), "#8b8f94")
    pen.line([(40, 18), (80, 2)], "#202020", 6)
    pen.line([(48, 24), (80, 24)], "#202020", 5)
    pen.line([(46, 30), (18, 36), (8, 60), (8, 130)], "#202020", 7, "curve")
    return np.array(image)


def _cone() -> NDArray[np.uint8]:
    image = Image.new("RGBA", (120, 160))
    pen = ImageDraw.Draw(image)
    pen.polygon([(52, 0), (68, 0), (102, 150), (18, 150)], "#ff6410")
    for top, bottom in ((38, 60), (88, 112)):
        edges = [(52 - 0.227 * y, y) for y in (top, bottom)] + [(68 + 0.227 * y, y) for y in (bottom, top)]
        pen.polygon(edges, "#f4f4f0")
    pen.rectangle((0, 148, 120, 160), "#e2520a")
    return np.array(image)
