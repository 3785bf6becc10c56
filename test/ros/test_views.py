"""A node in a namespace gets poses, optics and depth over DDS as they are got from a bag."""

import numpy as np
import pytest
from footage import open_memory
from inputs.scene import COLOUR, DEPTH, Lens, ball_pixel, drive
from inputs.writers import write_mcap
from ros.robot import InNamespace

from shallowstream_ros.inputs.source import open_source
from shallowstream_ros.ros.tools.install import has_tf
from shallowstream_ros.ros.tools.player import Player, layout_of
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.views import load_views

pytestmark = pytest.mark.skipif(not has_tf(), reason="tf2_msgs is not installed; ./run builds its type")


def points(folder, pixels):
    with Store(folder, read_only=True) as store:
        views = load_views(store, store.ids()).values()
    return [view.point(u, v, 10) for view, (u, v) in zip(views, pixels, strict=True)]


def test_a_played_bag_gives_the_offline_positions_though_depth_comes_late(tiny_model, robot, tmp_path):
    from tf2_msgs.msg import TFMessage

    rows, truth = drive(Lens(d=(-0.2, 0.05, 0.0, 0.0, 0.0)), arm=True)
    rows = [(topic, log + 0.5 * (topic == DEPTH), *rest) for topic, log, *rest in rows]
    source = open_source(write_mcap(tmp_path / "bag.mcap", rows))
    with open_memory(tiny_model, tmp_path / "offline") as memory:
        memory.index(source.frames())

    parameters = {"model": str(tiny_model), "memory_dir": str(tmp_path / "live"), "image_topics": COLOUR}
    parameters["depth_topics"] = [*layout_of(source).depth_topics, "/absent"]
    with InNamespace("/rover", "eyes", parameters) as node, Player(source) as player:
        node.wait_until_ready()
        node.part("pose", topic="/tf")
        # Nav2 puts tf in the robot's namespace, and no remapping tells the node so.
        relay = robot.publisher(TFMessage, "/rover/tf")
        robot.do(robot.node.create_subscription, TFMessage, "/tf", lambda item: relay.publish(item), 100)
        player.wait_for_listeners()
        list(player.play())
        node.part(f"depth {DEPTH}", "stored with keyframes", keyframes=3)
        assert node.part("pose", "in map", topic="/rover/tf", posed_keyframes=3).level == 0
        assert node.part("depth /absent", "nothing publishes it").level == 1

    pixels = [ball_pixel(frame) for frame in truth]
    live = np.array(points(tmp_path / "live", pixels))
    assert live == pytest.approx(np.array(points(tmp_path / "offline", pixels)), abs=0.01)
    drawn = [frame[v, u] for frame, (u, v) in zip(truth, pixels, strict=True)]
    assert live == pytest.approx(np.array(drawn), abs=0.03)
