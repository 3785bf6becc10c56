"""What the launch files take, and the node's parameters that follow from it.

`ros2 launch` runs on ROS's own Python, so this imports nothing that comes from pip.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.inputs.documents import DocumentError, parse_yaml

PREFIX = "shallowstream_"
"""Launch arguments are shared by all the files of a launch, so include.launch.py's have this before them."""

PARAMETERS = {
    "image_topics": "Camera topics, separated by commas.",
    "depth_topics": "Depth image or PointCloud2 topics, separated by commas.",
    "detection_topics": "Detection2DArray topics of the robot's own detector, separated by commas.",
    "pose_topic": "An Odometry, PoseStamped or PoseWithCovarianceStamped topic, in place of tf.",
    "tf_topic": "The tf topic. The default is the namespace's own if it is published, and else /tf.",
    "trajectory_topic": "A nav_msgs/Path of the optimised past poses, which keyframes then follow.",
    "map_frame": "The fixed frame.",
    "map_id": "The name of the map that the robot is in, or new for another at each start.",
    "base_frame": "The robot's frame.",
    "memory_dir": "The memory's folder. The default is under ~/.ros/shallowstream.",
    "source": "The robot's name, which is kept with its keyframes.",
    "model": "A Hugging Face model name or a folder.",
    "glance_model": "The SigLIP 2 model, as a name or a folder, or none.",
    "detector_model": "The DETR model that proposes things, as a name or a folder, or none.",
    "read_text": "false turns off the reading of signs, labels and barcodes.",
    "answerer_url": "An OpenAI-compatible server that writes the answers.",
    "answerer_model": "The name of the vision model on that server.",
    "prefill": "auto, all or lazy.",
    "threads": "CPU threads for the models. 0 means one for each core.",
    "cpu_share": "The share of the cores past which the shallow prefill waits.",
    "device": "auto, cpu, cuda or cuda:N.",
    "max_rate": "The most keyframes a second from one camera.",
    "remote_access": "What other computers may do: none (the default), read or write.",
    "autostart": "false leaves the transitions to a lifecycle manager.",
    "use_sim_time": "true follows /clock.",
}
_WEB = {
    "web": "true also serves the operator's page, and prints its address.",
    "web_port": "The page's port. The default is 8470.",
    "web_host": "The address that the page listens on. The default is 127.0.0.1.",
    "web_map": "Nav2 map files to draw the route over, separated by commas.",
    "web_read_only": "true lets the page change nothing.",
}
ARGUMENTS = {
    **PARAMETERS,
    "params_file": "A YAML file of parameters.",
    "namespace": "The node's namespace.",
    **_WEB,
}

_LISTS = {"image_topics", "depth_topics", "detection_topics"}
_NOT_TEXT = {"threads", "cpu_share", "max_rate", "read_text", "autostart", "use_sim_time"}


def split(text: str) -> list[str]:
    """Read a list that is written as a,b or as ['a', 'b']."""
    return [item.strip(" '\"") for item in text.strip("[]").split(",")]


def node_options(launch: Mapping[str, str]) -> tuple[str, list[str], dict[str, object]]:
    """Return the node's namespace, parameter files and parameters, from all of a launch's configurations.

    Of other files' arguments, only `namespace` and `use_sim_time` count, which are shared by convention.
    """
    given = {
        name: launch[PREFIX + name] for name in ARGUMENTS if launch.get(PREFIX + name) and name not in _WEB
    }
    if launch.get("use_sim_time"):
        given.setdefault("use_sim_time", launch["use_sim_time"])
    pushed = launch.get("ros_namespace", "").strip("/")
    namespace = given.pop("namespace", "" if pushed else launch.get("namespace", ""))

    files = [os.path.expanduser(given.pop("params_file"))] if "params_file" in given else []
    for file in files:
        _check_readable(file)
    return namespace, files, {name: _value(name, text) for name, text in given.items()}


def serve_arguments(launch: Mapping[str, str], namespace: str) -> list[str]:
    """Return the arguments of `shallowstream serve` for the node in a namespace; none without `web`."""
    if not _is_true(launch, "web"):
        return []
    pushed = "" if namespace.startswith("/") else launch.get("ros_namespace", "")
    node = "/".join(filter(None, f"{pushed}/{namespace}/shallowstream".split("/")))
    arguments = ["serve", f"--node={node}"]
    for name, option in (("web_port", "port"), ("web_host", "host"), ("remote_access", "remote-access")):
        if value := launch.get(PREFIX + name):
            arguments.append(f"--{option}={value}")
    arguments += [f"--map={file}" for file in split(launch.get(f"{PREFIX}web_map", "")) if file]
    if _is_true(launch, "web_read_only"):
        arguments.append("--read-only")
    return arguments


def _is_true(launch: Mapping[str, str], name: str) -> bool:
    text = launch.get(PREFIX + name, "").strip().lower()
    if text not in ("", "true", "false", "1", "0"):
        raise InvalidError(f"{name} must be true or false, not '{text}'")
    return text in ("true", "1")


def _value(name: str, text: str) -> object:
    if name in _LISTS:
        return split(text)
    try:
        return parse_yaml(text) if name in _NOT_TEXT else text
    except DocumentError as error:
        raise InvalidError(f"{name} cannot be read: {error}") from None


def _check_readable(file: str) -> None:
    """launch_ros would only warn, and start the node without it."""
    try:
        parse_yaml(Path(file).read_bytes())
    except (OSError, DocumentError) as error:
        raise InvalidError(f"params_file {file} cannot be read: {error}") from None
