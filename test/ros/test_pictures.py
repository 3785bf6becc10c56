"""The box on ~/evidence/compressed."""

import numpy as np
import pytest

from shallowstream_ros import Evidence, Region
from shallowstream_ros.ros.node.pictures import with_box


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_the_box_surrounds_its_thing_in_the_upright_and_smaller_picture(rotation):
    halved = np.zeros((60, 100, 3), np.uint8)
    halved[10:30, 20:50] = 1
    upright = np.rot90(halved, -rotation // 90)
    frame = Evidence(
        1, 1, "/front", "", 200, 120, 0, 0, 0.0, region=Region(40, 20, 60, 40), rotation=rotation
    )
    box, thing = np.argwhere(with_box(upright, frame)[..., 0] == 255), np.argwhere(upright[..., 0])
    assert [*box.min(0), *box.max(0)] == pytest.approx([*thing.min(0), *thing.max(0)], abs=2)
