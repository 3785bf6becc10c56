"""The node's backlog, and its share of the cores."""

from ros.robot import Running
from ros.test_parameters import set_parameter

from shallowstream_ros.requests import Search


def test_frames_are_searchable_at_once_and_prefilled_when_there_is_time(tiny_model, tiny_glance, robot):
    parameters = {"model": str(tiny_model), "glance_model": str(tiny_glance), "image_topics": "yard"}
    with Running("lazy", {**parameters, "pose_topic": "odom", "cpu_share": 0}) as node:
        node.wait_until_ready()
        node.stock(robot, "/yard")
        node.part("memory", keyframes=3, backlog=3)
        assert len(node.client.search(Search("mug")).evidence) == 3
        assert float(node.part("engine").values["searchable_p95_ms"]) > 0
        assert set_parameter(robot, "cpu_share", 0.5, "lazy").successful
        node.part("memory", backlog=0, cold_keyframes=0)
