"""The real reader and the real glance, on drawn signs."""

import cv2
import numpy as np
import pytest
import zxingcpp
from footage import at, open_memory
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont
from things.benches import drive
from things.test_changes import CUP, photo_block, room

from shallowstream_ros import ChangeKind, Detection, Region, Scope, Teach, Verdict, Watch
from shallowstream_ros.boxes import Box
from shallowstream_ros.store.readings import Line, Reading

FONT = font_manager.findfont(font_manager.FontProperties(family="DejaVu Sans", weight="bold"))


def sign(*lines):
    picture = Image.new("RGB", (240, 120), (25, 60, 140))
    for row, line in enumerate(lines):
        ImageDraw.Draw(picture).text((120, 35 + 50 * row), line, "white", ImageFont.truetype(FONT, 36), "mm")
    return np.array(picture)


def showing(start, *signs, **more):
    picture = room()
    for number, one in enumerate(signs):
        picture[330 : 330 + one.shape[0], 30 + 330 * number : 30 + 330 * number + one.shape[1]] = one
    return [at(start + second, picture, **more) for second in range(4)]


@pytest.fixture(scope="module")
def opened(tiny_model, tmp_path_factory):
    with open_memory(tiny_model, tmp_path_factory.mktemp("text"), glance_model="", prefill="lazy") as memory:
        yield memory


@pytest.fixture
def memory(opened, request):
    opened.forget(everything=True)
    opened.index([], request.node.name)
    return opened


def test_a_sign_is_found_by_its_words_and_never_by_others(memory):
    memory.index(showing(0, sign("EXIT", "D-16"), sign("RETURNS")))
    for words in ("the EXIT sign", "the exit sign", "the sign that says d16", 'a sign saying "EXIT D-16"'):
        (sighting,) = memory.find(words).sightings
        assert 30 < sighting.evidence.region.x_offset < 200
    result = memory.find("the sign that says D-10")
    assert not result.sightings and result.verdict == Verdict.UNKNOWN
    assert "I have not read 'D-10'" in memory.ask("Where is D-10?").text
    assert memory.ask("What does the EXIT sign say?").text.startswith('It says "EXIT D-16".')
    assert memory.search("returns").evidence[0].region.x_offset > 330
    assert not memory.find('a sign saying "NEAR(a* OR b) -- %"').sightings


def test_a_frame_with_a_bar_across_it_is_no_chinese_character(memory):
    shelf = np.full((120, 90, 3), 240, np.uint8)
    for bottom in (60, 105):
        cv2.rectangle(shelf, (18, 15), (72, bottom), (20, 20, 20), 7)
    memory.index(showing(0, shelf, sign("RETURNS")))
    assert {text for (text,) in memory.engine.parts.store.database.rows("SELECT text FROM readings")} == {
        "RETURNS"
    }


def test_text_belongs_to_the_thing_that_it_is_on(memory):
    memory.index(showing(0, sign("=FRAGILE"), detections=[Detection(Region(30, 330, 240, 120), "suitcase")]))
    assert [thing.text for thing in memory.things("a suitcase").things] == ["=FRAGILE"]
    assert '"=FRAGILE"' in memory.ask("What does the label on the suitcase say?").text


def test_a_sign_has_a_position_and_names_the_bay_of_what_is_near(memory):
    board = np.array([1.68, -0.5, 0.75]), np.array([1.69, 0.3, 1.15]), sign("BAY", "C-7")
    memory.index(drive(0, [board, photo_block(0.45, CUP)]))
    (sighting,) = memory.find("the sign that says C-7").sightings
    assert sighting.position == pytest.approx((1.68, -0.1, 0.87), abs=0.1) and sighting.goal
    (thing,) = memory.things().things
    memory.teach(Teach(thing.id, "the drill"))
    assert memory.ask("Which bay is the drill in?").text.startswith('The nearest sign says "BAY C-7".')


def test_a_sign_whose_text_has_changed_is_altered_and_a_watch_reads_it(memory):
    alerts, news = [], []
    memory.watch(Watch("closed", "a sign saying CLOSED"), alerts.append)
    memory.index(showing(0, sign("OPEN")))
    memory.changes(on_change=news.append)
    assert not any(alert.active for alert in alerts)
    memory.index(showing(4, sign("CLOSED")))
    (change,) = memory.changes().changes
    assert (change.kind, change.thing.text) == (ChangeKind.ALTERED, "CLOSED")
    assert news[-1].kind == ChangeKind.ALTERED and alerts[-1].active
    assert memory.find("the OPEN sign").sightings[0].gone


def test_a_code_is_read_as_text_and_its_words_are_forgotten_from_every_file(memory):
    code = np.array(
        zxingcpp.create_barcode("https://example.invalid/pump-77", zxingcpp.QRCode).to_image(scale=3)
    )
    memory.index(showing(0, cv2.cvtColor(code, cv2.COLOR_GRAY2RGB), sign("ZANZIBAR")))
    memory.index([at(100, 5)])
    assert memory.find('a code saying "https://example.invalid/pump-77"').sightings
    folder = memory.engine.parts.store.folder

    def on_disk():
        data = b"".join(path.read_bytes() for path in folder.iterdir()).lower()
        return b"zanzibar" in data, b"example.invalid" in data

    assert on_disk() == (True, True)
    memory.forget(Scope(ids=[memory.find("the ZANZIBAR sign").sightings[0].evidence.id]))
    assert on_disk() == (False, False) and not memory.find("the ZANZIBAR sign").sightings


def test_readings_vote(memory):
    memory.index([at(0, 0)])
    (keyframe,) = memory.engine.parts.store.newest()
    readings = [
        Reading(keyframe, Box(0, 0, 0.5, 0.5), score=0.95, text=text) for text in ("B-12", "8-12", "b 12")
    ]
    assert Line(1, readings).text == "B-12"


def test_reading_can_be_turned_off(tiny_model):
    with open_memory(tiny_model, glance_model="", prefill="lazy", read_text=False) as memory:
        memory.index(showing(0, sign("EXIT")))
        assert memory.ask("What does the sign say?").verdict == Verdict.UNKNOWN
