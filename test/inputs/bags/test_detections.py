"""The boxes of a robot's own detector reach the frames that they were found in."""

import math
import struct

import pytest
from inputs.writers import detected, detections, header, image, write_mcap

from shallowstream_ros import Detection, Region
from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.detections import MAX_BOXES
from shallowstream_ros.inputs.source import open_source

MUG = Detection(Region(10, 7, 20, 16), "mug", 0.9)


@pytest.fixture
def boxes(tmp_path):
    def boxes(rows, **options):
        source = open_source(write_mcap(tmp_path / "bag.mcap", rows), **options)
        return [frame.detections for frame in source.frames()]

    return boxes


def test_late_boxes_go_to_the_frame_with_their_stamp(boxes):
    rows = [image(10), image(11), image(12), detections(12.5, [detected()], 10), detections(13, [], 12)]
    assert boxes(rows) == [(MUG,), None, ()]


def test_boxes_go_to_the_camera_with_their_frame_id(boxes):
    topic, log, name, fields = image(10, topic="/rear/compressed")
    rear = topic, log, name, fields | {"header": header(10, "rear")}
    rows = [image(10), rear, detections(10.1, [detected()], 10, frame_id="rear")]
    assert boxes(rows) == [None, (MUG,)]
    assert boxes(rows, topics=["/camera/compressed"]) == [None]


def test_topics_can_be_named_or_left_out(boxes):
    rows = [image(10), detections(10, [detected()]), detections(10, [detected("cat")], topic="/other")]
    assert [box.label for box in boxes(rows)[0]] == ["cat", "mug"]
    assert boxes(rows, detection_topics=("/yolo/detections",)) == [(MUG,)]
    assert boxes(rows, detection_topics=("none",)) == [None]
    with pytest.raises(InputError, match="/missing"):
        boxes(rows, detection_topics=("/missing",))


def test_a_turned_box_is_enclosed_and_a_number_is_no_name(boxes):
    rows = [image(10), detections(10, [detected("41", theta=math.pi / 2)])]
    assert boxes(rows) == [(Detection(Region(12, 5, 16, 20), "", 0.9),)]


def test_the_layout_of_foxy_is_read(boxes):
    def text(data, words):
        return data + bytes(-len(data) % 4) + struct.pack("<I", len(words) + 1) + words + b"\0"

    def numbers(data, layout, *values):
        return data + bytes(-len(data) % struct.calcsize(layout[-1])) + struct.pack(f"<{layout}", *values)

    def stamped(data):
        return text(numbers(data, "2I", 10, 0), b"lens")

    data = stamped(numbers(stamped(b""), "I", 1))
    data = numbers(text(numbers(data, "I", 1), b"mug"), "44d", 0.9, *[0] * 43)
    data = numbers(data, "5d", 20, 15, 0, 20, 16)
    data = numbers(text(numbers(stamped(data), "2I", 0, 0), b"") + b"\0", "2I", 0, 0)  # an empty image
    data = text(data + b"\1", b"7")
    assert boxes([image(10), (*detections(10, [])[:3], b"\0\1\0\0" + data)]) == [(MUG,)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (detections(10, [detected(x=0.5, y=0.5, width=0.2, height=0.3)]), "in the camera's pixels"),
        (detections(10, [detected(x=math.nan)]), "not finite"),
        (detections(10, [detected(score=87.0)]), "no score from 0 to 1"),
        (detections(10, [detected()], stamp=0), "has no stamp"),
        (detections(10, [detected()], stamp=20), "no frame has a stamp within"),
        (detections(10, [detected()], frame_id="roof"), "frame_id 'roof'"),
        ((*detections(10, [])[:3], b"\0\1\0\0\xff"), "damaged"),
    ],
)
def test_boxes_of_no_use_are_not_taken_for_an_empty_view(boxes, caplog, row, cause):
    assert boxes([image(10), row]) == [None]
    assert cause in caplog.text


def test_the_surest_of_too_many_boxes_are_kept(boxes, caplog):
    (kept,) = boxes([image(10), detections(10, [detected(score=0.1)] * MAX_BOXES + [detected()])])
    assert len(kept) == MAX_BOXES and MUG in kept and f"limit of {MAX_BOXES}" in caplog.text
