"""Where the node keeps its memory when no folder is named. The launch files use this on ROS's own Python."""

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "shallowstream"


def default_folder(namespace: str, name: str, simulated: bool) -> Path:
    """Nodes that share a computer get a folder each, and a simulation never enters a real robot's."""
    folder = "-".join(["memory", *filter(None, namespace.split("/"))])
    if name != "shallowstream":
        folder += f".{name}"
    return home() / "simulation" / folder if simulated else home() / folder
