from dataclasses import replace

import numpy as np
from things.benches import BLUE, TOP, block, drive

from shallowstream_ros.geometry import View
from shallowstream_ros.things.surfaces import Surfaces


def surfaces(blocks):
    (frame,) = drive(0, blocks, ys=[0.0])
    view = View(frame.pose, frame.optics, frame.depth)
    return Surfaces(view, frame.depth, frame.image), view


def test_what_stands_or_lies_on_a_table_is_boxed():
    flat = block(-0.25, BLUE, height=0.002)
    of_the_tables_colour = block(0.25, (170, 130, 90))
    found, view = surfaces([block(0.0), flat, of_the_tables_colour])
    centres = sorted(np.multiply(box.centre, (320, 240)).tolist() for box in found.boxes)
    assert np.allclose([view.point(*centre)[1] for centre in centres], [0.25, 0.0, -0.25], atol=0.04)


def test_a_bare_table_and_a_pillar_on_it_give_nothing():
    assert surfaces([])[0].boxes == []
    assert surfaces([block(0.0, height=2.0)])[0].boxes == []


def test_a_spot_is_empty_only_in_clear_view():
    spot = (1.2, 0.0, TOP + 0.05)
    assert surfaces([])[0].is_empty(spot, 0.1, on_surface=True)
    assert not surfaces([block(0.0)])[0].is_empty(spot, 0.1, on_surface=True)
    hidden = surfaces([block(0.0, BLUE, x=0.95, side=0.25, height=0.35)])[0]
    assert not hidden.is_empty(spot, 0.1, on_surface=True)
    assert not surfaces([])[0].is_empty((1.2, 1.2, TOP + 0.05), 0.1, on_surface=True)


def test_depth_with_no_distance_tells_nothing():
    (frame,) = drive(0, [block(0.0)], ys=[0.0])
    view = replace(View(frame.pose, frame.optics), depth=np.full((60, 80), np.nan, np.float32))
    found = Surfaces(view, view.depth, frame.image)
    assert found.boxes == [] and not found.is_empty((1.2, 0.0, TOP), 0.1, on_surface=True)
