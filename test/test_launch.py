"""The launch files' arguments. The files themselves need launch_ros, which only a full ROS install has."""

from pathlib import Path

import pytest

from shallowstream_ros import Settings
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.ros.launch_arguments import PARAMETERS, node_options, serve_arguments

LAUNCH = Path(__file__).parents[1] / "launch"
NAV2 = {"params_file": "nav2.yaml", "autostart": "false", "model": "robot.urdf"}


def test_every_argument_is_a_setting():
    assert PARAMETERS.keys() - Settings.model_fields.keys() == {"use_sim_time"}


def test_nothing_is_taken_from_other_files_or_forced():
    assert node_options(NAV2) == ("", [], {})


def test_values_reach_the_node_with_their_types():
    given = {"image_topics": "a, b", "depth_topics": "['d']", "source": "007", "max_rate": "2", "prefill": ""}
    launch = {f"shallowstream_{name}": text for name, text in {**given, "memory_dir": "m"}.items()}
    assert node_options({**launch, "use_sim_time": "True"})[2] == {
        "image_topics": ["a", "b"],
        "depth_topics": ["d"],
        "source": "007",
        "max_rate": 2,
        "memory_dir": "m",
        "use_sim_time": True,
    }


@pytest.mark.parametrize(
    ("launch", "namespace"),
    [
        ({"namespace": "rover"}, "rover"),
        ({"namespace": "rover", "ros_namespace": "/rover"}, ""),
        ({"shallowstream_namespace": "arm", "ros_namespace": "/rover"}, "arm"),
    ],
)
def test_a_namespace_applies_once(launch, namespace):
    assert node_options(launch)[0] == namespace


def test_the_page_is_served_only_if_asked_for_and_finds_its_node():
    given = {"web": "True", "web_port": "9000", "web_map": "a.yaml, b.yaml", "web_read_only": "true"}
    launch = {f"shallowstream_{name}": text for name, text in given.items()} | {"ros_namespace": "/site"}
    assert node_options(launch)[2] == {} and serve_arguments({}, "") == []
    options = ["--port=9000", "--map=a.yaml", "--map=b.yaml", "--read-only"]
    assert serve_arguments(launch, "rover") == ["serve", "--node=site/rover/shallowstream", *options]
    assert serve_arguments(launch, "/rover")[1] == "--node=rover/shallowstream"
    with pytest.raises(InvalidError, match="web_read_only must be true or false"):
        serve_arguments(launch | {"shallowstream_web_read_only": "ture"}, "")


def test_a_parameter_file_must_exist(tmp_path):
    launch = {"shallowstream_params_file": str(tmp_path / "robot.yaml")}
    with pytest.raises(InvalidError, match=r"params_file .*robot\.yaml cannot be read"):
        node_options(launch)
    (tmp_path / "robot.yaml").write_text("/**: {ros__parameters: {memory_dir: /data}}")
    assert node_options(launch) == ("", [str(tmp_path / "robot.yaml")], {})


@pytest.mark.parametrize("name", ["camera", "include"])
def test_an_included_file_leaves_no_arguments_behind(name, monkeypatch):
    node = pytest.importorskip("launch_ros.actions", reason="launch_ros needs a full ROS install").Node
    from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction

    from launch import LaunchDescription, LaunchService

    started, after = [], {}
    monkeypatch.setattr(node, "execute", lambda self, _: started.append(self))
    service = LaunchService(noninteractive=True)
    actions = [
        IncludeLaunchDescription(str(LAUNCH / f"{name}.launch.py")),
        *(DeclareLaunchArgument(key, default_value=value) for key, value in NAV2.items()),
        OpaqueFunction(function=lambda context: after.update(context.launch_configurations)),
    ]
    service.include_launch_description(LaunchDescription(actions))
    assert service.run() == 0
    assert (len(started), after) == (1, NAV2)
