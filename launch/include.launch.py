"""Run the node from your own launch file, beside Nav2's or any other.

The arguments are those of camera.launch.py with shallowstream_ before each, so that they clash with nobody's.
"""

from launch.actions import DeclareLaunchArgument, ExecuteProcess, GroupAction, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchDescription
from shallowstream_ros.ros.launch_arguments import ARGUMENTS, PREFIX, node_options, serve_arguments


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(PREFIX + name, default_value="", description=text)
        for name, text in ARGUMENTS.items()
    ]
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=start_node)])])


def start_node(context):
    namespace, files, values = node_options(context.launch_configurations)
    # Left to itself, launch would read a text such as 007 as YAML.
    values = {
        name: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for name, value in values.items()
    }
    actions = [
        Node(
            package="shallowstream_ros",
            executable="node",
            name="shallowstream",
            namespace=namespace,
            parameters=[*files, values] if values else files,
            output="screen",
        )
    ]
    if arguments := serve_arguments(context.launch_configurations, namespace):
        program = ExecutableInPackage(executable="shallowstream", package="shallowstream_ros")
        actions.append(ExecuteProcess(cmd=[program, *arguments], name="web", output="screen"))
    return actions
