"""Parameters come from the settings, and so do their reference page and the configuration file."""

import pytest
import yaml
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.parameter import Parameter
from ros import reference
from ros.robot import Running

from shallowstream_ros.requests import Query, Scope
from shallowstream_ros.ros.folders import default_folder
from shallowstream_ros.ros.node.parameters import near_miss
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.database import FILE_NAME


def set_parameter(robot, name, value, node="shared"):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return robot.call(SetParameters, f"/{node}/set_parameters", parameters=parameters).results[0]


def get_parameter(robot, name):
    return robot.call(GetParameters, "/shared/get_parameters", names=[name]).values[0]


def test_the_reference_and_the_configuration_are_current():
    for path, text in reference.files().items():
        assert path.read_text("utf-8") == text, "run ./run exec python test/ros/reference.py"
    values = yaml.safe_load((reference.ROOT / "config/shallowstream.yaml").read_bytes())["/**"][
        "ros__parameters"
    ]
    assert Settings(**values) == Settings()


def test_every_setting_is_described(shared_node, robot):
    names = list(Settings.model_fields)
    reply = robot.call(DescribeParameters, "/shared/describe_parameters", names=names)
    described = dict(zip(names, reply.descriptors, strict=True))
    assert all(descriptor.description for descriptor in described.values())
    assert (described["model"].read_only, described["max_rate"].read_only) == (True, False)
    assert described["max_rate"].floating_point_range[0].to_value == 60.0
    assert described["queue_length"].integer_range[0].from_value == 1


def test_loose_values_are_taken_and_an_unknown_name_is_reported(shared_node, robot):
    assert get_parameter(robot, "max_rate").double_value == 50.0
    assert list(get_parameter(robot, "rotation").string_array_value) == ["sideways=90"]
    assert shared_node.part("parameters", "no setting 'wheel_radius'").level == 1
    assert set_parameter(robot, "lag_budget", 30).successful
    assert get_parameter(robot, "lag_budget").double_value == 30.0


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *(
            (name, "memory_dir")
            for name in ("memorydir", "Memory-Dir", "memory_path", "shallowstream.memory_dir")
        ),
        ("image_topic", "image_topics"),
        ("use_simtime", "use_sim_time"),
        *((name, "") for name in ("odom_frame", "max_range", "robot_description", "frame_id")),
    ],
)
def test_a_near_miss_is_told_from_another_nodes_parameter(name, meant):
    assert near_miss(name) == meant


def test_robots_and_simulations_have_folders_of_their_own(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    home = tmp_path / "shallowstream"
    assert default_folder("/", "shallowstream", simulated=False) == home / "memory"
    assert default_folder("/rover/arm", "shallowstream", simulated=False) == home / "memory-rover-arm"
    assert default_folder("/", "rear", simulated=False) == home / "memory.rear"
    assert default_folder("/", "shallowstream", simulated=True) == home / "simulation/memory"


def test_a_file_with_no_section_is_named_and_the_memory_is_kept_all_the_same(
    tiny_model, monkeypatch, tmp_path
):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    file = tmp_path / "robot.yaml"
    file.write_text("/rover/plain: {ros__parameters: {memory_dir: /data, remote_access: write}}")
    parameters = {"model": str(tiny_model), "memory_dir": "", "use_sim_time": True}
    with Running("plain", parameters, ["--params-file", str(file)]) as node:
        assert node.part("parameters").message == f"{file} has no section for /plain, so it sets nothing"
        node.part("engine", state="ready", remote_access="none")
    assert (tmp_path / "shallowstream/simulation/memory.plain" / FILE_NAME).exists()


def test_a_budget_below_the_memorys_size_is_refused(stocked_node, robot):
    result = set_parameter(robot, "max_size_mb", 0.001)
    assert not result.successful
    assert "`shallowstream thin`" in result.reason
    assert get_parameter(robot, "max_size_mb").double_value == 0


def test_a_live_parameter_takes_effect(stocked_node, robot):
    counts = []
    for most in (1, Settings().max_evidence):
        assert set_parameter(robot, "max_evidence", most).successful
        counts.append(
            len(stocked_node.client.ask(Query("What colour was it?", scope=Scope(last_seconds=1e9))).evidence)
        )
    assert counts[0] == 1 < counts[1]


@pytest.mark.parametrize(
    ("name", "value"), [("model", "other"), ("max_rate", -1.0), ("max_rate", "fast"), ("use_sim_time", True)]
)
def test_a_fixed_parameter_or_a_bad_value_is_refused(shared_node, robot, name, value):
    before, result = get_parameter(robot, name), set_parameter(robot, name, value)
    assert not result.successful
    assert result.reason
    assert get_parameter(robot, name) == before


@pytest.mark.parametrize(
    ("parameters", "ros_args", "words"),
    [
        ({"max_rate": 0}, [], "max_rate cannot be 0"),
        ({"image_topics": "my camera"}, [], "image_topics cannot be 'my camera'"),
        ({"memory_dri": "/data"}, [], "no setting 'memory_dri'; did you mean 'memory_dir'?"),
        ({"remote_access": "yes"}, [], "remote_access cannot be 'yes'"),
        ({}, ["--params-file", "missing.yaml"], "missing.yaml"),
    ],
)
def test_a_bad_start_ends_with_one_line(parameters, ros_args, words):
    with Running("refusing", parameters, ros_args) as node:
        assert node.process.wait(120) == 1
        assert words in node.output().splitlines()[-1]
        assert "Traceback" not in node.output()
