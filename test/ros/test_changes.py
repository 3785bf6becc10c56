"""Changes, teaching and alerts through the node, with the real glance."""

import pytest
from inputs import writers
from inputs.samples import encoded
from ros.robot import Running, until
from things.test_changes import CAT, CUP, room

from shallowstream_ros import ChangeKind, Teach, Watch, msg
from shallowstream_ros.errors import InvalidError, TimedOutError
from shallowstream_ros.inputs.source import open_source
from shallowstream_ros.ros.tools.player import Player, layout_of


def test_a_change_is_published_once_and_a_taught_name_outlasts_a_restart(tiny_model, robot, run, tmp_path):
    views = [room((CAT, 50))] * 4 + [room()] * 4 + [room((CUP, 400))] * 4
    rows = [writers.image(10 + second, data=encoded(view, "PNG")) for second, view in enumerate(views)]
    source = open_source(writers.write_mcap(tmp_path / "bag.mcap", rows))
    parameters = {
        "model": str(tiny_model),
        "glance_model": "",
        "prefill": "lazy",
        "cpu_share": 1,
        "memory_dir": str(tmp_path / "memory"),
        "image_topics": list(layout_of(source).image_topics),
    }
    with Running("changing", parameters) as node, Player(source) as player:
        node.wait_until_ready()
        changed = robot.listen(msg.Change, "/changing/changed")
        with pytest.raises(InvalidError, match="no watch is set"):
            node.client.next_alert()
        node.client.watch(Watch("new", "something new"))
        player.wait_for_listeners(30)
        list(player.play())
        assert node.client.next_alert("new", 60).evidence.region.x_offset > 350
        with pytest.raises(TimedOutError):
            node.client.next_alert(timeout=0.5)
        until(lambda: len(changed) == 2)
        assert [one.kind for one in changed] == [msg.Change.GONE, msg.Change.APPEARED]
        gone, appeared = node.client.changes().changes
        assert (gone.kind, gone.thing.id, gone.old_position) == (ChangeKind.GONE, changed[0].thing.id, None)
        listed = run("changes", "--node", "changing", "--json")["changes"]
        assert [change["kind"] for change in listed] == ["gone", "appeared"]
        assert node.client.teach(Teach(appeared.thing.id, "sample 7", "hot")).taught
    with Running("changed", parameters) as node:
        node.wait_until_ready()
        (sighting,) = node.client.find("Sample 7").sightings
        assert sighting.thing == appeared.thing.id
        assert "called sample 7. Note: cold" in run(
            "teach", "--node", "changed", sighting.thing, "--note", "cold"
        )
