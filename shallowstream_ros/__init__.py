"""A visual memory for robots. The names in `__all__` are the library's public surface."""

from importlib import import_module
from pkgutil import extend_path
from typing import Any

# The generated msg, srv and action packages may be installed apart from these sources.
__path__ = extend_path(__path__, __name__)

_HOMES = {
    "engine.memory": ["VisualMemory"],
    "fleet.shards": ["RayShards"],
    "inputs.source": ["open_source"],
    "settings": ["Settings"],
    "requests": [
        "Changes",
        "Find",
        "Forget",
        "GetImage",
        "NextAlert",
        "Order",
        "Overview",
        "Place",
        "Query",
        "Retrieval",
        "Rounds",
        "Route",
        "Scope",
        "Search",
        "Teach",
        "Thin",
        "Things",
        "WaitUntilIndexed",
        "Watch",
    ],
    "errors": ["ShallowStreamError"],
    "types": [
        "Alert",
        "Answer",
        "Camera",
        "Change",
        "ChangeKind",
        "ChangesResult",
        "Detection",
        "Evidence",
        "FindResult",
        "Frame",
        "Gap",
        "IndexReport",
        "Level",
        "MemoryInfo",
        "NamedPlace",
        "Optics",
        "OverviewResult",
        "Pose",
        "Region",
        "Round",
        "RouteResult",
        "SearchResult",
        "Sighting",
        "Thing",
        "ThingState",
        "ThingsResult",
        "Timing",
        "Verdict",
        "Waypoint",
    ],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    """Import on first use, so that importing the ROS interfaces needs neither torch nor pydantic."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
