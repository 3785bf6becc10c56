"""Forgetting and faults, through the node."""

import sqlite3
import time
from contextlib import closing

import pytest
from footage import on_disk, on_small_disk
from ros.robot import LATCHED, Robot, Running, until
from visualization_msgs.msg import Marker, MarkerArray

from shallowstream_ros import msg
from shallowstream_ros.errors import InvalidError, ShallowStreamError
from shallowstream_ros.requests import Query, Scope, Search, Watch
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.watches import save_watch
from shallowstream_ros.types import Alert


def latest(kind, topic):
    """Return what a late subscriber gets."""
    with Robot() as late:
        heard = late.listen(kind, topic, LATCHED)
        until(lambda: heard)
        time.sleep(0.3)
        return heard[-1]


def test_alerts_and_markers_are_cleared_even_while_a_reader_holds_the_log(tiny_model, robot, tmp_path):
    parameters = {"model": str(tiny_model), "memory_dir": str(tmp_path), "pose_topic": "odom"}
    with Running("private", {**parameters, "image_topics": "hall"}) as node:
        node.wait_until_ready()
        node.stock(robot, "/hall")
    with Store(tmp_path, read_only=False) as store:  # a random model has no opinion, so the alert is given
        (seen,), secret = store.keyframes([3]), store.blobs("images", [3])[3]
        save_watch(
            store, Watch("door", "an open door"), Alert("door", "an open door", True, 0.9, seen.evidence())
        )

    with Running("private", parameters) as node:
        node.wait_until_ready()
        node.client.ask(Query("What was it?", scope=Scope(ids=[3])))
        assert latest(msg.Alert, "/private/alerts").evidence.pose.pose.position.x == 20
        assert node.part("watch door", "unknown: no frame has come since the start").level == 1
        assert latest(msg.Alert, "/private/alerts").unknown
        assert "evidence" in [marker.ns for marker in latest(MarkerArray, "/private/markers").markers]
        with pytest.raises(InvalidError, match="names 'hal', but the cameras are /hall"):
            node.client.forget(Scope(cameras=["hal"]))

        with closing(sqlite3.connect(tmp_path / "memory.sqlite3")) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM keyframes").fetchone()
            with pytest.raises(ShallowStreamError, match="close it and forget again"):
                node.client.forget(Scope(ids=[3]))
            assert latest(msg.Alert, "/private/alerts").evidence == msg.Evidence()
        assert node.client.forget(Scope(ids=[3])) == 0
        alert, markers = latest(msg.Alert, "/private/alerts"), latest(MarkerArray, "/private/markers").markers
        assert (alert.active, alert.header.stamp.sec, alert.evidence) == (True, 0, msg.Evidence())
        assert 20 not in [point.x for marker in markers for point in [*marker.points, marker.pose.position]]
        assert [watch.evidence for watch in node.client.watch()] == [None]
        assert not on_disk(tmp_path, secret) and len(node.client.search(Search()).evidence) == 2

        heard = robot.listen(msg.Alert, "/private/alerts", LATCHED)
        node.client.place("hall")
        assert node.client.forget(everything=True) == 2
        assert [marker.action for marker in latest(MarkerArray, "/private/markers").markers] == [
            Marker.DELETEALL
        ]
        until(lambda: heard and not heard[-1].active)
        assert (heard[-1].name, heard[-1].unknown, heard[-1].evidence) == ("door", False, msg.Evidence())
        until(lambda: robot.node.count_publishers("/private/alerts") == 1)  # the one that never publishes


def test_a_full_disk_is_named_by_the_cameras_and_forgetting_frees_it(tiny_model, tmp_path):
    script = """
        import time
        from ros.robot import Image, Robot, Running, next_stamp, raw, until

        parameters = {"model": str(arguments[0]), "memory_dir": str(disk / "memory"), "queue_length": 1}
        with Running("full", parameters) as node, Robot() as robot:
            node.wait_until_ready()
            camera = robot.publisher(Image, "/image_raw")

            def film_until(condition):
                def film():
                    camera.publish(raw(next_stamp()))
                    time.sleep(0.05)
                    return condition(node.part("camera /image_raw"))
                until(film)
                return node.part("camera /image_raw")

            film_until(lambda part: int(part.values["indexed"]) >= 40)
            fill()
            stuck = film_until(lambda part: "held up" in part.message)
            assert "disk is full" in stuck.message and "max_rate" not in stuck.message
            assert node.client.forget(everything=True) >= 40
            film_until(lambda part: int(part.values["indexed"]) > int(stuck.values["indexed"]))
    """
    on_small_disk(script, tmp_path, tiny_model)
