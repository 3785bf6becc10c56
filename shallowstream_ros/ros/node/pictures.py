"""Publishes, on ~/evidence/compressed, the first frame of each reply, with its box drawn."""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import is_dataclass, replace
from typing import Any

import cv2
import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage

from shallowstream_ros.requests import MAX_RESULTS, BaseRequest, Find, Query, Things
from shallowstream_ros.ros import to_ros
from shallowstream_ros.ros.topics import EVIDENCE
from shallowstream_ros.store.images import DamagedImageError, decode_jpeg, encode_jpeg
from shallowstream_ros.types import Answer, Evidence, FindResult, Picture, ThingsResult

_ORANGE = (255, 128, 25)
_LINE = 3


class Pictures:
    """The topic keeps nothing for late subscribers, so no picture outlives its being forgotten."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(CompressedImage, f"~/{EVIDENCE}", 1)

    def with_images(self, request: BaseRequest[Any]) -> BaseRequest[Any]:
        """Return the request, asking for pictures too while anything subscribes."""
        if isinstance(request, Things) and request.max_results > MAX_RESULTS:
            return request
        if isinstance(request, Query | Find | Things) and self._publisher.get_subscription_count():
            return replace(request, include_images=True)
        return request

    def show(self, request: BaseRequest[Any], reply: Any) -> Any:
        """Publish a reply's picture, and return the reply without those that its caller did not ask for."""
        if not isinstance(request, Query | Find | Things):
            return reply
        if frames := _frames(reply):
            self._publish(frames[0])
        return reply if request.include_images else _without_images(reply)

    def _publish(self, frame: Evidence) -> None:
        if not (frame.image and self._publisher.get_subscription_count()):
            return
        with suppress(DamagedImageError):  # the reply is still worth giving
            jpeg = encode_jpeg(with_box(decode_jpeg(frame.image), frame))
            header = to_ros.header(frame.stamp_ns, frame.frame_id)
            self._publisher.publish(CompressedImage(header=header, format="jpeg", data=array("B", jpeg)))


def _frames(reply: Answer | FindResult | ThingsResult) -> Sequence[Evidence]:
    if isinstance(reply, Answer):
        return reply.evidence
    if isinstance(reply, FindResult):
        return [sighting.evidence for sighting in reply.sightings]
    return [thing.sighting.evidence for thing in reply.things]


def _without_images(value: Any) -> Any:
    if isinstance(value, Evidence):
        return replace(value, image=None)
    if isinstance(value, tuple):
        return tuple(map(_without_images, value))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _without_images(item) for name, item in vars(value).items()})
    return value


def with_box(upright: Picture, frame: Evidence) -> Picture:
    """Draw a frame's region, which is in the camera's own pixels, on its upright and smaller picture."""
    box, turns = frame.region, frame.rotation // 90
    if not (box.width and box.height):
        return upright
    picture = np.rot90(upright, turns).copy()
    scale = picture.shape[1] / frame.width
    left, top, right, bottom = (
        round(scale * edge)
        for edge in (box.x_offset, box.y_offset, box.x_offset + box.width, box.y_offset + box.height)
    )
    cv2.rectangle(picture, (left, top), (right - 1, bottom - 1), _ORANGE, _LINE)
    return np.rot90(picture, -turns).copy()
