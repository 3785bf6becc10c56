"""With a glance model, the large one is loaded only when something needs it."""

import pytest
from footage import at
from skimage import data

from shallowstream_ros import Settings, VisualMemory
from shallowstream_ros.errors import ModelError


def test_frames_are_indexed_and_listed_without_it_and_its_failure_is_each_questions(monkeypatch):
    loads = []

    def load(folder, settings):
        loads.append(folder)
        raise ModelError("cannot load the model")

    monkeypatch.setattr("shallowstream_ros.engine.models.load_backbone", load)
    with VisualMemory(Settings(prefill="lazy", detector_model="none", read_text=False)) as memory:
        assert memory.index([at(0, data.coffee())]).frames_indexed == 1
        assert not memory.things("a cup").things and not loads
        for _ in range(2):
            with pytest.raises(ModelError, match="cannot load the model"):
                memory.ask("Where is the cup?")
        assert memory.index([at(5, data.rocket())]).frames_indexed == 1
    assert len(loads) == 1
