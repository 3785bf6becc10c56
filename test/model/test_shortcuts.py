"""Patch reuse and patch merging, seen through the tower, in fp32 so that only they cause differences."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from model.references import error
from model.samples import PICTURES, encode, load, resized

from shallowstream_ros.model import shortcuts, siglip
from shallowstream_ros.model.compute import Compute

SAME = 1e-5
DEFAULT = shortcuts.PRESETS["default"]


class Camera:
    """Feeds one tower, and compares each result with an exact pass."""

    def __init__(self, backbone, counts):
        self.backbone, self._counts = backbone, counts
        self.size = len(backbone.prepare(PICTURES[0]))
        self.scene = resized(PICTURES[0], self.size, self.size)
        self.other = resized(PICTURES[1], self.size, self.size)

    def exact(self, picture):
        return encode(self.backbone, [picture])[0].tokens

    def show(self, picture, name="front"):
        """Return the error, and the share of the patches that went through the last layer."""
        expected, whole = self.exact(picture), self._counts[-1]
        return error(encode(self.backbone, [picture], [name])[0].tokens, expected), self._counts[-1] / whole

    def with_object(self, left=42):
        picture = self.scene.copy()
        picture[42:70, left : left + 28] = (0, 255, 255)
        return picture


@pytest.fixture(params=["smolvlm", "llava_onevision"])
def open_camera(request, folders, monkeypatch):
    counts, attend = [], siglip.attend
    monkeypatch.setattr(
        siglip, "attend", lambda queries, *rest: counts.append(queries.shape[2]) or attend(queries, *rest)
    )
    monkeypatch.setattr(
        Compute, "choose", lambda _, exact: Compute(torch.device("cpu"), torch.float32, exact)
    )
    monkeypatch.setattr(Compute, "product", None)
    return lambda **settings: Camera(load(folders[request.param], **settings), counts)


@pytest.fixture
def camera(open_camera):
    return open_camera()


def test_unchanged_frame_is_exact_and_runs_few_patches(camera):
    assert camera.show(camera.scene) == (pytest.approx(0, abs=SAME), 1)
    difference, share = camera.show(camera.scene)
    assert difference < SAME
    assert share < 0.4


def test_sensor_noise_runs_few_patches(camera):
    camera.show(camera.scene)
    noisy = (camera.scene + np.random.default_rng(0).normal(0, 2, camera.scene.shape)).clip(0, 255).round()
    difference, share = camera.show(noisy.astype(np.uint8))
    assert difference < 0.05
    assert share < 0.4


def test_partly_changed_frame_stays_near_the_exact_pass(camera):
    camera.show(camera.scene)
    before, after = camera.exact(camera.scene)[0], camera.exact(camera.with_object())[0]
    tokens = encode(camera.backbone, [camera.with_object()], ["front"])[0].tokens[0]
    # The object's own token is nearly right at once. The others have yet to attend to it.
    on_object = (after - before).norm(dim=1).argmax()
    assert error(before[on_object], after[on_object]) > 0.8
    assert error(tokens[on_object], after[on_object]) < 0.15
    assert error(tokens, after) < min(0.25, 0.6 * error(before, after))


def test_moving_object_runs_few_patches(camera):
    camera.show(camera.with_object(42))
    assert camera.show(camera.with_object(48))[1] < 0.4


def test_change_of_exposure_is_undone_and_an_object_still_shows(camera):
    camera.show(camera.scene)
    dimmed = (camera.with_object() * 0.8).round().astype(np.uint8)
    assert camera.show(dimmed)[1] < 0.4
    for _ in range(2 * DEFAULT.oldest):
        tokens = encode(camera.backbone, [dimmed], ["front"])[0].tokens
    assert (
        error(tokens, camera.exact(camera.with_object())) < 0.02 < error(tokens, camera.exact(camera.scene))
    )


@pytest.mark.parametrize("gains", [(0.3, 0.3, 0.3), (1.0, 0.6, 0.6)], ids=["lights out", "red light"])
def test_change_of_light_is_shown_as_it_is(camera, gains):
    camera.show(camera.scene)
    assert camera.show((camera.scene * gains).astype(np.uint8)) == (pytest.approx(0, abs=SAME), 1)


def test_new_scene_is_run_whole(camera):
    camera.show(camera.scene)
    assert camera.show(camera.other) == (pytest.approx(0, abs=SAME), 1)


def test_no_drift_over_a_long_run_of_small_changes(camera):
    # In each lap an object goes to and fro, and the light warms and cools by under the threshold a frame.
    # That is a change of hue, since one of exposure would be undone on purpose.
    steps = [*range(30), *range(30, 0, -1)]
    lap = [camera.with_object(2 * step) // 2 + np.uint8([step, 15, 30 - step]) for step in steps]
    assert error(camera.exact(lap[0]), camera.exact(lap[30])) > 0.25
    laps = np.array([[camera.show(picture) for picture in lap] for _ in range(5)])  # [lap, frame, 2]
    differences, shares = laps[..., 0], laps[..., 1]
    assert shares.mean() < 0.6
    assert differences.max() < 0.15
    assert differences[-1].mean() < 1.2 * differences[1].mean()


def test_scene_that_comes_to_rest_becomes_exact(camera):
    camera.show(camera.scene)
    differences = [camera.show(camera.with_object())[0] for _ in range(2 * DEFAULT.oldest + 1)]
    assert differences[0] > 100 * SAME
    assert differences[-1] < SAME


def test_cameras_do_not_share_patches(camera):
    camera.show(camera.scene, "front")
    assert camera.show(camera.with_object(), "rear") == (pytest.approx(0, abs=SAME), 1)
    assert camera.show(camera.scene, "front")[0] < SAME


def test_earlier_result_is_not_overwritten(camera):
    (first,) = encode(camera.backbone, [camera.scene], ["front"])
    camera.show(camera.with_object())
    assert error(first.tokens, camera.exact(camera.scene)) < SAME


def test_abandoned_pass_leaves_nothing_to_reuse(camera):
    camera.show(camera.scene)
    steps = camera.backbone.encode([camera.backbone.prepare(camera.with_object())], ["front"])
    next(steps)
    steps.close()
    assert camera.show(camera.with_object()) == (pytest.approx(0, abs=SAME), 1)


def test_exact_takes_no_shortcuts(open_camera):
    camera = open_camera(exact=True, preset="fast")
    assert camera.show(camera.scene) == camera.show(camera.with_object()) == (0, 1)


def test_merging_identical_patches_changes_nothing(open_camera, monkeypatch):
    monkeypatch.setitem(shortcuts.PRESETS, "fast", replace(DEFAULT, merged_share=0.5))
    camera = open_camera(preset="fast")
    # With one position vector for all of them, the patches of a plain wall are identical.
    places = camera.backbone._tower._patch_bias
    places[:] = places[0].clone()
    picture = camera.scene.copy()
    picture[28:] = (200, 190, 170)
    difference, share = camera.show(picture)
    assert difference < SAME
    assert share == pytest.approx(0.5, abs=0.01)
    # The merged pass also leaves keys and values that the next one can use.
    assert camera.show(picture)[0] < SAME


def test_qwen3_vl_takes_no_shortcuts(folders):
    backbone = load(folders["qwen3_vl"], preset="fast")
    changed = PICTURES[0].copy()
    changed[:20, :20] = 0
    encode(backbone, PICTURES[:1], ["front"])
    assert torch.equal(
        encode(backbone, [changed], ["front"])[0].tokens, encode(backbone, [changed])[0].tokens
    )
