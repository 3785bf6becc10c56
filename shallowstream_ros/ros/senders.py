"""Holds a subscription to one of its topic's publishers, so that a neighbour's topic does not mix in."""

import ctypes
import os
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.serialization import deserialize_message

_DISCOVERY = 3.0  # seconds
_GID_BYTES = 16
_FAST_DDS = b"\x01\x0f"
"""Its ids begin with these two bytes, then two for the computer and two for the process."""


class OneSender(ReentrantCallbackGroup):  # type: ignore[misc]
    """Chooses the publisher. As the subscription's group, it keeps the executor away while there are others.

    A publisher on this machine comes first, and else the one that was there first. Where that does not
    decide, none is followed. A computer that has been passed over does not take the place of one that stops.
    """

    def __init__(self, node: Node, topic: str, types: Collection[str]) -> None:
        super().__init__()
        self.followed = ""
        self.ignored: list[str] = []
        """The names of the nodes whose messages are left out."""
        self._node = node
        self._topic = topic
        self._types = types
        self._chosen = b""
        self._passed_over: set[bytes] = set()
        self._discovered = time.monotonic() + _DISCOVERY

    def can_execute(self, entity: object) -> bool:
        return not self.ignored

    def is_too_early(self, publishers: Sequence[Any]) -> bool:
        """At the start, a neighbour's publisher may be discovered a moment before this computer's own."""
        if self._chosen or time.monotonic() >= self._discovered:
            return False
        return self._own_computer() not in {_computer(_gid(item)) for item in publishers}

    def choose(self, publishers: Sequence[Any]) -> list[Any]:
        """Take the topic's publishers, and return the one that is followed, if any is."""
        present = {_gid(item): item for item in publishers if item.topic_type in self._types}
        here = self._own_computer()
        local = [gid for gid in present if here and _computer(gid) == here]
        candidates = local or [gid for gid in present if _computer(gid) not in self._passed_over]
        if self._chosen not in candidates:
            self._chosen = candidates[0] if len(candidates) == 1 else b""
        if self._chosen:
            self._passed_over |= {_computer(gid) for gid in present} - {_computer(self._chosen), b""}

        def name(gid: bytes) -> str:
            where = " on another computer" if here and _computer(gid) != here else ""
            return f"{present[gid].node_namespace.rstrip('/')}/{present[gid].node_name}{where}"

        self.followed = name(self._chosen) if self._chosen else ""
        self.ignored = sorted(name(gid) for gid in present if gid != self._chosen)
        return [present[self._chosen]] if self._chosen else []

    def is_alone(self) -> bool:
        """Tell whether a message that has just arrived can only be from the publisher that is followed."""
        if self._node.count_publishers(self._node.resolve_topic_name(self._topic)) > 1:
            self.choose(self._node.get_publishers_info_by_topic(self._topic))
        return not self.ignored

    def take(self, subscription: Any) -> Iterator[Any]:
        """Empty the subscription's queue, and yield the messages of the publisher that is followed."""
        while taken := _take(subscription):
            gid, data = taken
            if gid == self._chosen:
                yield data if subscription.raw else deserialize_message(data, subscription.msg_type)

    def _own_computer(self) -> bytes:
        process = (os.getpid() & 0xFFFF).to_bytes(2, "little")
        gids = map(_gid, self._node.get_publishers_info_by_topic("/parameter_events"))
        return next((_computer(gid) for gid in gids if gid[4:6] == process), b"")


def _gid(endpoint: Any) -> bytes:
    return bytes(endpoint.endpoint_gid[:_GID_BYTES])


def _computer(gid: bytes) -> bytes:
    """Return nothing for another middleware, whose ids do not tell."""
    return gid[2:4] if gid.startswith(_FAST_DDS) else b""


# rclpy does not pass on who sent a message, so these are rcl's own types, as they have been since Humble.
class _Allocator(ctypes.Structure):
    _fields_ = (("functions", ctypes.c_void_p * 4), ("state", ctypes.c_void_p))


class _SerializedMessage(ctypes.Structure):
    _fields_ = (
        ("buffer", ctypes.c_void_p),
        ("length", ctypes.c_size_t),
        ("capacity", ctypes.c_size_t),
        ("allocator", _Allocator),
    )


class _MessageInfo(ctypes.Structure):
    _fields_ = (
        ("stamps_and_numbers", ctypes.c_int64 * 4),
        ("middleware", ctypes.c_char_p),
        ("gid", ctypes.c_uint8 * _GID_BYTES),
        ("rest", ctypes.c_uint8 * 128),
    )


def _take(subscription: Any) -> tuple[bytes, bytes] | None:
    """Return the next message's publisher and bytes, or None if none waits."""
    rcl = ctypes.CDLL("librcl.so")
    rcl.rcutils_get_default_allocator.restype = _Allocator
    message = _SerializedMessage(allocator=rcl.rcutils_get_default_allocator())
    info = _MessageInfo()
    with subscription.handle:
        pointer = ctypes.c_void_p(subscription.handle.pointer)
        failed = rcl.rcl_take_serialized_message(pointer, ctypes.byref(message), ctypes.byref(info), None)
    taken = None if failed else (bytes(info.gid), ctypes.string_at(message.buffer, message.length))
    rcl.rcutils_uint8_array_fini(ctypes.byref(message))
    return taken
