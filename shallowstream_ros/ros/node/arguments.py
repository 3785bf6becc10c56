"""Finds out what the node's command line asks for, before the node exists.

`remote_access` must be known before the process makes its first node, and only a node can tell which
parameters are meant for it. So this module, run as a process of its own, makes one that discovers nothing.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rclpy.node import Node

from shallowstream_ros.ros.spinner import Spinner

NODE_NAME = "shallowstream"


@dataclass(frozen=True)
class Arguments:
    remote_access: str = "none"
    unused_files: list[str] = field(default_factory=list)
    """The parameter files that have no section for the node."""


def read_arguments(args: Sequence[str]) -> Arguments:
    """Arguments that ROS refuses give the defaults. The real node then fails on them too, and says why."""
    hidden = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF", "ROS_DISCOVERY_SERVER": ""}
    hidden["ROS_LOCALHOST_ONLY"] = "1" if os.environ.get("ROS_DISTRO") == "humble" else "0"
    with tempfile.NamedTemporaryFile() as result:
        ended = subprocess.run(
            [sys.executable, "-m", __name__, result.name, *args],
            env=os.environ | hidden,
            capture_output=True,
            start_new_session=True,  # Ctrl-C is for the node to handle
            check=False,
        )
        return Arguments() if ended.returncode else Arguments(**json.load(result))


def _ask_ros(args: Sequence[str]) -> Arguments:
    spinner = Spinner(args)
    node = Node(NODE_NAME, context=spinner.context, start_parameter_services=False)
    # rclpy has no public way to see a parameter that was given but not declared.
    given = node._parameter_overrides.get("remote_access")
    unused = []
    for option, file in itertools.pairwise(args):
        if option == "--params-file":
            alone = Node(
                node.get_name(),
                namespace=node.get_namespace(),
                context=spinner.context,
                cli_args=["--ros-args", option, file],
                use_global_arguments=False,
                start_parameter_services=False,
            )
            if not alone._parameter_overrides:
                unused.append(file)
            alone.destroy_node()
    node.destroy_node()
    spinner.close()
    return Arguments(str(given.value) if given else "none", unused)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(asdict(_ask_ros(sys.argv[2:]))), encoding="utf-8")
