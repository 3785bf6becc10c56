"""Things through the node: the service, its clients, the markers, the picture and the diagnostics."""

import anyio
import pytest
from footage import picture
from inputs import writers
from inputs.samples import encoded
from ros.robot import LATCHED, Running, decoded, until
from ros.test_forgetting import latest
from sensor_msgs.msg import CompressedImage
from stocking import BOOK, LADDER, MUG, stock
from visualization_msgs.msg import MarkerArray

from shallowstream_ros import Region, Scope, Things
from shallowstream_ros.inputs.source import open_source
from shallowstream_ros.ros.client import AsyncClient
from shallowstream_ros.ros.tools.install import has_vision_msgs
from shallowstream_ros.ros.tools.player import Player, layout_of


def inventory(message):
    """Return the x and y of each drawn name."""
    labels = [marker for marker in message.markers if marker.ns == "inventory_names"]
    return {label.text: (label.pose.position.x, label.pose.position.y) for label in labels}


def test_things_are_listed_drawn_shown_and_forgotten(tiny_model, named_glance, robot, run, tmp_path):
    async def listed():
        async with AsyncClient("stocked") as client:
            return await client.things()

    stock(tiny_model, named_glance, tmp_path)
    parameters = {"glance_model": str(named_glance), "detector_model": "none", "prefill": "lazy"}
    with Running("stocked", {"model": str(tiny_model), "memory_dir": str(tmp_path), **parameters}) as node:
        node.wait_until_ready()
        node.part("things", "every keyframe has been searched", things=4, pending=0, detector=False)
        result = node.client.things()
        assert [thing.id for thing in result.things] == [BOOK, LADDER, MUG]
        assert [thing.size for thing in result.things[:2]] == [None, (0.125, 0.125, 0.25)]
        assert anyio.run(listed) == result
        mug = run("things", "--node", "stocked", "--place", "=desk", "--json")["things"][0]
        assert (mug["name"], mug["state"], mug["position"]) == ("mug", "present", [11.0, -0.5, 0.75])

        pictures = robot.listen(CompressedImage, "/stocked/evidence/compressed")
        (ladder,) = node.client.things(Things(scope=Scope(ids=[2]))).things
        assert ladder.sighting.evidence.image is None
        left_edge = decoded(until(lambda: pictures)[0].data)[35:85, 40]
        assert left_edge.mean(0) == pytest.approx((255, 128, 25), abs=45)

        markers = robot.listen(MarkerArray, "/stocked/markers", LATCHED)
        assert until(lambda: markers and inventory(markers[-1])) == {"mug": (11, -0.5), "ladder": (22, 0)}
        assert node.client.forget(Scope(ids=[2])) == 1
        assert "ladder" not in inventory(latest(MarkerArray, "/stocked/markers"))
        until(lambda: list(inventory(markers[-1])) == ["mug"])


@pytest.mark.skipif(not has_vision_msgs(), reason="vision_msgs is not installed; ./run builds its type")
def test_a_played_bag_s_detections_become_things(tiny_model, named_glance, tmp_path):
    person = writers.detected("person", 0.99, 30.0, 24.0, 24.0, 30.0)
    rows = []
    for second in range(10, 14):
        rows.append(writers.image(second, data=encoded(picture(second), "PNG")))
        rows.append(writers.detections(second + 0.3, [person], second))
    source = open_source(writers.write_mcap(tmp_path / "bag.mcap", rows))
    layout = layout_of(source)
    parameters = {
        "model": str(tiny_model),
        "glance_model": str(named_glance),
        "detector_model": "none",
        "memory_dir": str(tmp_path / "memory"),
        "image_topics": list(layout.image_topics),
        "detection_topics": list(layout.detection_topics),
    }
    with Running("detecting", parameters) as node, Player(source) as player:
        node.wait_until_ready()
        player.wait_for_listeners(30)
        list(player.play())
        thing = until(lambda: node.client.things().things)[0]
        assert (thing.name, thing.sighting.evidence.region) == ("person", Region(18, 9, 24, 30))
        node.part("detections /yolo/detections", "its boxes are used", received=4, faulty=0)
