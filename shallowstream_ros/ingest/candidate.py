"""A frame on its way in, which may become a keyframe."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from shallowstream_ros.errors import FrameError
from shallowstream_ros.ingest.change import Sketch
from shallowstream_ros.ingest.clock import Moment
from shallowstream_ros.pictures import shrink
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.views import Whereabouts
from shallowstream_ros.types import Frame, Picture, Pose

if TYPE_CHECKING:
    from torch import Tensor

_LARGEST = 1280  # pixels a side that are kept while a keyframe waits


@dataclass(eq=False)
class Candidate:
    """The picking thread alone writes its fields down to `jpeg`, and the model's thread those after."""

    frame: Frame
    moment: Moment
    rotation: int | None  # None leaves it to the frame
    number: int = 0  # among its camera's frames, from 1
    period_ns: int = 0  # the usual time between its camera's frames
    map_id: str = ""  # the setting, as it was when the frame came
    arrived: float = field(default_factory=time.monotonic)
    picture: Picture = field(init=False)  # once it is decoded, like the next two
    size: tuple[int, int] = (0, 0)  # the camera's own width and height
    sketch: Sketch = field(init=False)
    last_seen_ns: int = 0
    jpeg: bytes = b""  # once it is picked
    whereabouts: Whereabouts = field(default_factory=Whereabouts)  # either thread replaces it whole
    pixels: "Tensor | None" = None  # handed over with the candidate itself
    id: int = 0  # once it is stored
    forgotten: bool = False

    def decode(self) -> "Candidate":
        """Raises `FrameError` for a bad frame."""
        picture = self.frame.picture()
        if (
            not isinstance(picture, np.ndarray)
            or picture.dtype != np.uint8
            or picture.shape[2:] != (3,)
            or not picture.size
        ):
            raise FrameError("a picture must be a uint8 array of shape [height, width, 3]")
        self.picture, self.sketch = picture, Sketch.of(picture)
        self.size = (picture.shape[1], picture.shape[0])
        return self

    def turn_upright(self) -> "Candidate":
        """Give it a picture of its own, of bounded size and the right way up."""
        if self.rotation is None:
            self.rotation = self.frame.rotation() if callable(self.frame.rotation) else self.frame.rotation
        self.picture = np.array(np.rot90(shrink(self.picture, _LARGEST), -self.rotation // 90), order="C")
        return self

    @property
    def length_ns(self) -> int:
        """The time that it stands for: until the frame after the last one that showed the same."""
        return max(self.last_seen_ns - self.frame.stamp_ns, 0) + self.period_ns

    def keyframe(self, run: int, origin_ns: int, pose: Pose | None) -> Keyframe:
        frame = self.frame
        return Keyframe(
            run=run,
            camera=frame.camera,
            frame_id=frame.frame_id,
            width=self.size[0],
            height=self.size[1],
            rotation=self.rotation or 0,
            stamp_ns=frame.stamp_ns,
            last_seen_ns=max(frame.stamp_ns, self.last_seen_ns),
            offset_ns=origin_ns + self.moment.elapsed_ns,
            pose=pose,
        )
