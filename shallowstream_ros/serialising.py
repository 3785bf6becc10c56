"""The JSON form of results: the ROS messages' field names, with stamps in seconds."""

import dataclasses
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from shallowstream_ros.types import (
    SECOND,
    WALL_CLOCK_NS,
    Change,
    ChangeKind,
    Evidence,
    Sighting,
    Thing,
    ThingState,
    Verdict,
)


def to_json(value: Any) -> Any:
    """Turn a result, or any nesting of dataclasses, lists and dictionaries, into plain JSON values."""
    if dataclasses.is_dataclass(value):
        plain = {}
        for field in dataclasses.fields(value):
            item = getattr(value, field.name)
            plain[field.name.removesuffix("_ns")] = (
                item / SECOND if field.name.endswith("_ns") else to_json(item)
            )
        if isinstance(value, Evidence):
            position = list(value.pose.position) if value.pose else None
            plain.update(has_pose=bool(value.pose), position=position, time=_utc(value.stamp_ns), image=None)
        if isinstance(value, Sighting):
            plain.update(has_position=value.position is not None, has_goal=value.goal is not None)
        if isinstance(value, Thing):
            plain.update(has_size=value.size is not None, position=plain["sighting"]["position"])
        if isinstance(value, Change):
            plain.update(has_old_position=bool(value.old_position), has_new_position=bool(value.new_position))
        if "left_out" in plain:
            plain["partial"] = bool(plain["left_out"])
        return plain
    if isinstance(value, Verdict):
        return None if value == Verdict.NONE else value.name.lower()
    if isinstance(value, ThingState | ChangeKind):
        return value.name.lower()
    if isinstance(value, dict):
        return {name: to_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _utc(stamp_ns: int) -> str | None:
    if stamp_ns < WALL_CLOCK_NS:
        return None
    return datetime.fromtimestamp(stamp_ns // SECOND, timezone.utc).isoformat()
