from dataclasses import replace

import pytest
from footage import at, open_memory

from shallowstream_ros import Alert, Evidence, Watch
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.questions import watches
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
    assert [(alert.active, alert.evidence.camera) for alert in alerts] == [(True, "/rear")]
    with open_memory(tiny_model, tmp_path) as memory:
        (kept,) = memory.watch(on_alert=alerts.append)
        assert (kept.name, kept.active, kept.evidence.id) == ("door'; --", True, 2)
        assert memory.watch(Watch("door'; --")) == []
        assert alerts[1:] == [Alert("door'; --", "an open door")]
        with pytest.raises(InvalidError, match="no watch 'gone'"):
            memory.watch(Watch("gone"))
