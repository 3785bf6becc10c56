import time
from dataclasses import replace

import anyio
import pytest
from engine.test_live import until
from footage import at, open_memory

from shallowstream_ros import Alert, Evidence, Settings, Watch
from shallowstream_ros.engine.live import LiveMemory
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.questions import cameras, watches
from shallowstream_ros.questions.watches import Trigger

FRAME = Evidence(1, 1, "/front", "", 1, 1, 0, 0, 0.0)


def states(confidences, min_duration=0.0):
    """Observe one confidence a second; None lets a second pass with no keyframe."""
    trigger, seen = Trigger(), ""
    for second, confidence in enumerate(confidences):
        if confidence is not None:
            trigger.observe(confidence, replace(FRAME, offset=float(second)))
        trigger.advance(second, min_duration)
        seen += "#" if trigger.active else "."
    return seen


def test_doubt_neither_starts_nor_ends_an_alert():
    assert states([0.6, 0.9, 0.5, 0.5, 0.5, 0.1, 0.6, 0.6]) == ".######."


def test_one_missed_frame_does_not_end_an_alert():
    assert states([0.9, 0.0, 0.9, 0.9]) == "####"


def test_min_duration_passes_over_a_glimpse_and_counts_a_still_view():
    assert states([0.9, 0.0, 0.9, None, None, None], min_duration=2) == "....##"


def test_watches_and_their_state_survive_a_restart(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(watches, "_STARTS", 0.0)  # a random model has no opinion
    monkeypatch.setattr(watches, "_STOPS", 0.0)
    alerts = []
    with open_memory(tiny_model, tmp_path) as memory:
        memory.watch(Watch("door'; --", "an open door", cameras=["rear"]), alerts.append)
        memory.index([at(0, 0, "/front"), at(1, 1, "/rear"), at(2, 2, "/rear")])
    # Between the first two frames the watch may be unknown, since nothing has come from its camera.
    assert [alert.evidence.camera for alert in alerts if alert.active] == ["/rear"] and alerts[-1].active
    alerts.clear()
    with open_memory(tiny_model, tmp_path) as memory:
        (kept,) = memory.watch(on_alert=alerts.append)
        assert (kept.name, kept.active, kept.evidence.id) == ("door'; --", True, 2)
        assert memory.watch(Watch("door'; --")) == []
        assert alerts == [Alert("door'; --", "an open door")]
        with pytest.raises(InvalidError, match="no watch 'gone'"):
            memory.watch(Watch("gone"))


def test_a_watch_that_could_never_fire_is_refused_by_name(tiny_model):
    with open_memory(tiny_model) as memory:
        memory.watch(Watch("early", "a dog", cameras=["/frnt"]))
        memory.index([at(0, 0)])
        assert memory.watch()[0].unknown
        with pytest.raises(InvalidError, match="names '/frnt', but the cameras are /front"):
            memory.watch(Watch("dog", "a dog", cameras=["/frnt"]))
        for condition in ("the dog has left", "a person falls", "the backpack is missing from the sofa"):
            with pytest.raises(InvalidError, match="condition"):
                memory.watch(Watch("dog", condition))


def test_a_watch_that_missed_many_keyframes_stays_unknown_once_it_has_caught_up(tiny_model):
    with open_memory(tiny_model) as memory:
        memory.index([at(0, 0)])
        assert not memory.watch(Watch("dog", "a dog"))[0].unknown
        parts = memory.engine.parts
        for _ in range(64):
            parts.watcher.note(parts.store.newest()[0])
        assert memory.watch()[0].unknown and not parts.watcher.busy
        assert parts.watcher.counts()["dog"].unknown == "32 of its last 65 keyframes went unchecked"


@pytest.mark.anyio
async def test_a_nodes_watch_is_unknown_while_its_camera_is_silent(tiny_model, monkeypatch):
    alerts = []
    live = LiveMemory(Settings(model=str(tiny_model), glance_model="none"), lambda: (0, time.monotonic_ns()))
    live.shared.on_alert = alerts.append
    async with anyio.create_task_group() as group:
        group.start_soon(live.run)
        await until(live, lambda health: health.state == "ready")
        assert (await live.call(Watch("dog", "a dog")))[0].unknown
        live.offer(at(0, 0))
        await until(live, lambda health: not health.watches["dog"].unknown)
        monkeypatch.setattr(cameras, "CURRENT", 0.0)
        await until(live, lambda health: health.watches["dog"].unknown == "/front has fallen silent")
        assert (await live.call(Watch()))[0].unknown and alerts[-1].unknown
        group.cancel_scope.cancel()


@pytest.fixture
def anyio_backend():
    return "asyncio"
