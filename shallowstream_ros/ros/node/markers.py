"""Draws, on ~/markers, the memories, the things, the named places, and what the last reply pointed to."""

import time
from collections.abc import Sequence

from geometry_msgs.msg import Vector3
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from shallowstream_ros.ros import to_ros
from shallowstream_ros.types import Evidence, MemoryInfo, NamedPlace, Pose, Sighting

MAX_MEMORIES = 2000
MAX_THINGS = 250
_REDRAW = 3.0
_MAX_LABEL = 80
_BLUE = ColorRGBA(r=0.2, g=0.55, b=0.95, a=0.8)
_GREEN = ColorRGBA(r=0.1, g=0.7, b=0.3, a=1.0)
_GREY = ColorRGBA(r=0.5, g=0.5, b=0.5, a=0.25)
_PURPLE = ColorRGBA(r=0.7, g=0.4, b=0.95, a=1.0)
_ORANGE = ColorRGBA(r=1.0, g=0.5, b=0.1, a=1.0)


class Markers:
    """Every message redraws everything, so a late viewer needs only the last one."""

    def __init__(self, node: Node) -> None:
        qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publisher = node.create_publisher(MarkerArray, "~/markers", qos)
        self._memories: list[Marker] = []
        self._inventory: list[Marker] = []
        self._places: list[Marker] = []
        self._answer: list[Marker] = []
        self._drawn: MemoryInfo | None = None
        self._drawn_at = -_REDRAW

    def due(self, memory: MemoryInfo | None) -> bool:
        """Tell whether the memories need drawing: someone is looking, and the memory has changed."""
        rested = time.monotonic() - self._drawn_at > _REDRAW
        return rested and memory != self._drawn and bool(self._publisher.get_subscription_count())

    def show_memories(self, keyframes: Sequence[Evidence], memory: MemoryInfo | None) -> None:
        self._drawn, self._drawn_at = memory, time.monotonic()
        poses = [item.pose for item in keyframes if item.pose is not None]
        self._memories = []
        for number, frame_id in enumerate(sorted({pose.frame_id for pose in poses})):
            dots = _marker("memories", number, Marker.SPHERE_LIST, Pose(frame_id, (0, 0, 0)), _BLUE)
            dots.scale = Vector3(x=0.12, y=0.12, z=0.12)
            dots.points = [to_ros.point(pose.position) for pose in poses if pose.frame_id == frame_id]
            self._memories.append(dots)
        self._publish()

    def show_inventory(self, things: Sequence[tuple[str, Pose]]) -> None:
        """Dots and names are small, since the things on one desk stand close together."""
        self._inventory = []
        for number, (name, pose) in enumerate(things):
            dot = _marker("inventory", number, Marker.SPHERE, pose, _PURPLE)
            dot.scale = Vector3(x=0.08, y=0.08, z=0.08)
            self._inventory += [dot, _label("inventory_names", number, pose, name, _PURPLE, height=0.08)]
        self._publish()

    def show_places(self, places: Sequence[NamedPlace]) -> None:
        self._places = []
        for number, place in enumerate(places):
            disc = _marker(
                "places", number, Marker.CYLINDER, Pose(place.pose.frame_id, place.pose.position), _GREY
            )
            disc.scale = Vector3(x=2.0 * place.radius, y=2.0 * place.radius, z=0.01)
            self._places += [disc, _label("place_names", number, place.pose, place.name, _BLUE)]
        self._publish()

    def show_answer(self, text: str, evidence: Sequence[Evidence], sightings: Sequence[Sighting]) -> None:
        poses = [item.pose for item in evidence if item.pose is not None]
        self._answer = [_arrow("evidence", number, pose, _ORANGE) for number, pose in enumerate(poses)]
        if poses and text.strip():
            self._answer.append(_label("answer", 0, poses[0], text, _ORANGE))
        self._answer += _things("", sightings)
        self._publish()

    def show_sightings(self, name: str, sightings: Sequence[Sighting]) -> None:
        self._answer = _things(name, sightings)
        self._publish()

    def clear(self) -> None:
        self._memories, self._inventory, self._answer, self._drawn = [], [], [], None
        self._publish()

    def _publish(self) -> None:
        wipe = Marker(action=Marker.DELETEALL)
        markers = [wipe, *self._memories, *self._inventory, *self._places, *self._answer]
        self._publisher.publish(MarkerArray(markers=markers))


def _things(name: str, sightings: Sequence[Sighting]) -> list[Marker]:
    markers = []
    for number, sighting in enumerate(sightings):
        place = sighting.goal
        if sighting.goal:
            markers.append(_arrow("goals", number, sighting.goal, _GREEN))
        if sighting.position and sighting.evidence.pose:
            place = Pose(sighting.evidence.pose.frame_id, sighting.position)
            ball = _marker("things", number, Marker.SPHERE, place, _ORANGE)
            ball.scale = Vector3(x=0.2, y=0.2, z=0.2)
            markers.append(ball)
        if place and name.strip():
            markers.append(_label("thing_names", number, place, name, _ORANGE))
    return markers


def _arrow(namespace: str, number: int, pose: Pose, colour: ColorRGBA) -> Marker:
    arrow = _marker(namespace, number, Marker.ARROW, pose, colour)
    arrow.scale = Vector3(x=0.6, y=0.1, z=0.1)
    return arrow


def _label(
    namespace: str, number: int, pose: Pose, text: str, colour: ColorRGBA, height: float = 0.25
) -> Marker:
    label = _marker(namespace, number, Marker.TEXT_VIEW_FACING, pose, colour)
    label.pose.position.z += 2 * height
    label.scale.z = height
    label.text = text[:_MAX_LABEL]
    return label


def _marker(namespace: str, number: int, kind: int, pose: Pose, colour: ColorRGBA) -> Marker:
    # A zero stamp makes a viewer use its newest transform; it has long dropped the frame's own.
    placed = to_ros.pose(pose, 0)
    return Marker(header=placed.header, pose=placed.pose, ns=namespace, id=number, type=kind, color=colour)
