import cv2
import numpy as np
import pytest
from footage import photo

from shallowstream_ros.ingest.change import Sketch

SCENES = ["motorcycle", "coffee", "cat", "astronaut", "rocket"]


def noisy(picture, random, sigma=6):
    return (picture + sigma * random.standard_normal(picture.shape, np.float32)).clip(0, 255).astype(np.uint8)


def differs(old, new):
    return Sketch.of(new).differs_from(Sketch.of(old))


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize(
    "disturb",
    [
        pytest.param(lambda scene: scene, id="noise"),
        pytest.param(lambda scene: scene * 1.25, id="brighter"),
        pytest.param(lambda scene: scene * 0.75, id="darker"),
        pytest.param(lambda scene: scene + 20.0, id="black level"),
        pytest.param(lambda scene: scene + 10 * np.sin(np.arange(480) / 20)[:, None, None], id="flicker"),
    ],
)
def test_a_disturbance_is_no_change(name, disturb):
    random = np.random.default_rng(0)
    assert not differs(noisy(photo(name), random), noisy(disturb(photo(name)), random))


def test_an_object_covering_a_hundredth_of_a_noisy_scene_is_a_change():
    random, caught = np.random.default_rng(0), 0
    for name in SCENES:
        reference = Sketch.of(noisy(photo(name), random))
        for _ in range(20):
            scene, (x, y) = photo(name).copy(), random.integers(0, 420, 2)
            scene[y : y + 55, x : x + 55] = random.integers(0, 256, 3)
            caught += Sketch.of(noisy(scene, random)).differs_from(reference)
    assert caught >= 98


def test_a_light_going_out_is_a_change():
    assert differs(photo("coffee"), photo("coffee") // 5)


def test_one_flat_colour_is_not_another():
    red, blue = (np.full((2, 2, 3), colour, np.uint8) for colour in ((200, 30, 30), (30, 30, 200)))
    assert differs(red, blue)
    assert not differs(red, red)


def test_blur_lowers_sharpness():
    assert Sketch.of(cv2.blur(photo("cat"), (15, 1))).sharpness < 0.7 * Sketch.of(photo("cat")).sharpness
