"""The boxes of the robot's own detector, from a vision_msgs/Detection2DArray of any ROS release."""

import math
import re
from typing import Any

from shallowstream_ros.inputs.records import Detections, header_of
from shallowstream_ros.types import Detection, Region

MAX_BOXES = 256
"""Of one message. Past it, those with the lowest scores are passed over."""

_MAX_LABEL = 64  # characters
_MAX_PIXELS = 1e6
_NUMBER = re.compile(r"[-+]?[\d.]+")


def detections_record(message: Any) -> Detections:
    """Some detectors fill in the header of each box, and not that of the array."""
    headers = [header_of(item) for item in (message, *message.detections[:1])]
    stamp_ns = next((stamp_ns for stamp_ns, _ in headers if stamp_ns > 0), 0)
    frame_id = next((frame_id for _, frame_id in headers if frame_id), "").lstrip("/")
    if not stamp_ns:
        return Detections(0, frame_id, None, "a message has no stamp; give it the header of its image")
    boxes = []
    fault = ""
    for item in message.detections:
        try:
            boxes.append(Detection(_region(item.bbox), *_best_hypothesis(item.results)))
        except ValueError as error:
            fault = str(error)
    if fault and not boxes:
        return Detections(stamp_ns, frame_id, None, fault)
    if len(boxes) > MAX_BOXES:
        boxes = sorted(boxes, key=lambda box: -box.score)[:MAX_BOXES]
        fault = f"a message has more than the limit of {MAX_BOXES} boxes"
    return Detections(stamp_ns, frame_id, tuple(boxes), fault)


def _region(box: Any) -> Region:
    """Return the upright rectangle around a box, which may be turned."""
    centre = getattr(box.center, "position", box.center)  # it has a position from Humble on
    if not all(abs(n) < _MAX_PIXELS for n in (centre.x, centre.y, box.center.theta, box.size_x, box.size_y)):
        raise ValueError("a box has a number that is not finite, or is larger than any picture")
    if min(box.size_x, box.size_y) <= 1:
        raise ValueError("a box is no more than a pixel wide or high; give boxes in the camera's pixels")
    cos, sin = abs(math.cos(box.center.theta)), abs(math.sin(box.center.theta))
    across = (box.size_x * cos + box.size_y * sin) / 2
    down = (box.size_x * sin + box.size_y * cos) / 2
    left, top = max(round(centre.x - across), 0), max(round(centre.y - down), 0)
    right, bottom = round(centre.x + across), round(centre.y + down)
    if right <= left or bottom <= top:
        raise ValueError("a box lies outside the picture")
    return Region(left, top, right - left, bottom - top)


def _best_hypothesis(results: Any) -> tuple[str, float]:
    """Return a name and a score. A class that is only a number has no name."""
    if not results:
        return "", 1.0
    hypotheses = [getattr(result, "hypothesis", result) for result in results]  # nested from Galactic on
    scored = [one for one in hypotheses if 0 <= one.score <= 1]
    if not scored:
        raise ValueError("a box has no score from 0 to 1")
    best = max(scored, key=lambda one: one.score)
    name = " ".join(str(best.class_id if hasattr(best, "class_id") else best.id).split())
    is_name = not _NUMBER.fullmatch(name) and name.isprintable() and len(name) <= _MAX_LABEL
    return name if is_name else "", float(best.score)
