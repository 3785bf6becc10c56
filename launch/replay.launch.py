"""Run the node and play it a bag or a video. The node stays up afterwards, to be asked.

Every argument of camera.launch.py works here too. remote_access opens only the node: the bag stays here.
"""

import hashlib
import json
import subprocess
from pathlib import Path

from ament_index_python.packages import get_package_prefix
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration

from launch import LaunchDescription
from shallowstream_ros.ros.folders import home
from shallowstream_ros.ros.launch_arguments import split


def generate_launch_description():
    declared = [
        DeclareLaunchArgument("bag", description="A bag, a video or a folder of images."),
        DeclareLaunchArgument("rate", default_value="1.0", description="The speed of playing."),
        DeclareLaunchArgument(
            "image_topics", default_value="", description="Camera topics, separated by commas; else all."
        ),
        DeclareLaunchArgument(
            "pose_topic", default_value="", description="The pose topic; else it is found."
        ),
        DeclareLaunchArgument(
            "memory_dir", default_value="", description="The default is a folder for this bag in ~/.ros."
        ),
    ]
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=start_replay)])])


def start_replay(context):
    def argument(name):
        return LaunchConfiguration(name, default="").perform(context)

    bag = Path(argument("bag")).expanduser().resolve()
    program = Path(get_package_prefix("shallowstream_ros"), "lib", "shallowstream_ros", "shallowstream")
    replay = [str(program), "replay", str(bag), f"--rate={argument('rate')}"]
    replay += [f"--topic={topic}" for topic in split(argument("image_topics")) if topic]
    replay += [f"--pose-topic={argument('pose_topic')}", f"--trajectory-topic={argument('trajectory_topic')}"]

    # ros2 launch runs on ROS's own Python, which cannot read bags, so the command is asked for the topics.
    described = subprocess.run([*replay, "--describe", "--json"], capture_output=True, text=True, check=False)
    if described.returncode:
        raise RuntimeError(described.stderr.strip())
    layout = json.loads(described.stdout)

    name = f"{bag.stem}-{hashlib.sha256(bytes(bag)).hexdigest()[:8]}"
    node_arguments = {
        "image_topics": ",".join(layout["image_topics"]),
        "depth_topics": argument("depth_topics") or ",".join(layout.get("depth_topics", [])),
        "detection_topics": argument("detection_topics") or ",".join(layout.get("detection_topics", [])),
        "pose_topic": layout["pose_topic"],
        "memory_dir": argument("memory_dir") or str(home() / "replays" / name),
    }
    camera = PythonLaunchDescriptionSource(str(Path(__file__).with_name("camera.launch.py")))
    return [
        IncludeLaunchDescription(camera, launch_arguments=node_arguments.items()),
        ExecuteProcess(cmd=replay, name="replay", output="screen"),
    ]
