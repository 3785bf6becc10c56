"""Run the node on live cameras. An argument that is left empty keeps the parameter file's value."""

import os
from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

PARAMETERS = {
    "image_topics": "Camera topics, separated by commas.",
    "pose_topic": "An Odometry, PoseStamped or PoseWithCovarianceStamped topic, in place of /tf.",
    "memory_dir": "The memory's folder. The default is under ~/.ros/shallowstream.",
    "model": "A Hugging Face model name or a folder.",
    "glance_model": "The SigLIP 2 model, as a name or a folder, or none.",
    "prefill": "auto, all or lazy.",
    "threads": "CPU threads for the models. 0 means one for each core.",
    "cpu_share": "The share of the cores past which the shallow prefill waits.",
    "device": "auto, cpu, cuda or cuda:N.",
    "max_rate": "The most keyframes a second from one camera.",
    "autostart": "false leaves the transitions to a lifecycle manager.",
    "use_sim_time": "true follows /clock.",
}
NOT_TEXT = {"threads", "cpu_share", "max_rate", "autostart", "use_sim_time"}


def generate_launch_description():
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, text in PARAMETERS.items()
            ),
            DeclareLaunchArgument("params_file", default_value="", description="A YAML file of parameters."),
            DeclareLaunchArgument("namespace", default_value="", description="The node's namespace."),
            OpaqueFunction(function=start_node),
        ]
    )


def start_node(context):
    def argument(name):
        return LaunchConfiguration(name, default="").perform(context)

    given = {name: argument(name) for name in PARAMETERS if argument(name)}
    files = [os.path.expanduser(argument("params_file"))] if argument("params_file") else []
    if "memory_dir" not in given and not any(
        sets_memory_dir(yaml.safe_load(Path(f).read_bytes())) for f in files
    ):
        # Robots that share a computer differ by namespace, which a parent launch file may have pushed.
        parts = [*argument("ros_namespace").split("/"), *argument("namespace").split("/")]
        home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
        given["memory_dir"] = str(home / "shallowstream" / "-".join(filter(None, ["memory", *parts])))

    values = {
        name: yaml.safe_load(text) if name in NOT_TEXT else ParameterValue(text, value_type=str)
        for name, text in given.items()
    }
    if "image_topics" in given:
        values["image_topics"] = [
            topic.strip(" '\"") for topic in given["image_topics"].strip("[]").split(",")
        ]
    return [
        Node(
            package="shallowstream_ros",
            executable="node",
            name="shallowstream",
            namespace=argument("namespace"),
            parameters=[*files, values] if values else files,
            output="screen",
        )
    ]


def sets_memory_dir(tree):
    return isinstance(tree, dict) and bool(tree.get("memory_dir") or any(map(sets_memory_dir, tree.values())))
