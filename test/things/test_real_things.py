"""The real detector and glance, on small photographs in a plain room."""

import cv2
import numpy as np
import pytest
from footage import at, open_memory
from skimage import data

from shallowstream_ros import Find, Settings, Verdict
from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.names import common_names
from shallowstream_ros.model.loading import DETECTOR_FAMILIES, find_checkpoint, load_detector
from shallowstream_ros.settings import DEFAULT_DETECTOR_MODEL
from shallowstream_ros.steps import finish


def room(*placed):
    picture = np.full((720, 1280, 3), 200, np.uint8)
    picture[430:] = 150, 115, 80
    for photograph, left in placed:
        picture[380:500, left : left + 150] = cv2.resize(photograph, (150, 120), interpolation=cv2.INTER_AREA)
    return picture


@pytest.fixture(scope="module")
def memory(tiny_model):
    cup, cat = data.coffee()[:, 50:550], data.chelsea()[:, 40:410]
    with open_memory(tiny_model, glance_model="", detector_model="", prefill="lazy") as memory:
        memory.index([at(0, room((cup, 100), (cat, 300), (cup, 1000)))])
        yield memory


def test_the_detector_boxes_a_cup_and_its_spoon():
    detector = load_detector(
        find_checkpoint(DEFAULT_DETECTOR_MODEL, DETECTOR_FAMILIES), Settings(device="cpu")
    )
    boxes, chances = finish(detector.detect(data.coffee()))
    found = {
        detector.kinds[row.argmax()]: Box(*box.tolist())
        for box, row in zip(boxes, chances, strict=True)
        if row.max() > 0.9
    }
    assert found["cup"].overlap(Box(0.28, 0.04, 0.69, 0.76)) > 0.7
    assert found["spoon"].centre == pytest.approx((0.63, 0.5), abs=0.08)


def test_the_shipped_names_are_those_of_the_list(memory):
    assert memory.engine.parts.models.names.names == common_names()


def test_small_things_are_found_by_name_and_by_kind(memory):
    for name in ("a cat", "an animal"):
        (sighting,) = memory.find(name).sightings
        assert sighting.thing and 280 < sighting.evidence.region.x_offset < 400
    assert not memory.things("a fire extinguisher").things


def test_they_are_counted(memory):
    answer = memory.ask("How many cups can you see right now?")
    assert answer.text.startswith("2, in one view") and len(answer.sightings) == 2


def test_a_small_thing_in_the_present_view_is_not_denied(memory):
    answer = memory.ask("Can you see a cat right now?")
    assert answer.verdict == Verdict.YES and 280 < answer.evidence[0].region.x_offset < 400


def test_a_relation_holds_or_there_is_no_sighting(memory):
    for relation, left in (("left", 100), ("right", 1000)):
        (sighting,) = memory.find(f"the cup to the {relation} of the cat").sightings
        assert left < sighting.evidence.region.x_offset + 20 < left + 150
    result = memory.find(Find("the cup under the cat"))
    assert not result.sightings and result.verdict == Verdict.UNKNOWN
