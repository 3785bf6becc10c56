"""Optics and depth, from a bag or a caller's frames, through the store, to points in the map."""

from dataclasses import replace

import numpy as np
import pytest
from footage import at, on_disk, open_memory, picture
from inputs import scene
from inputs.scene import DEPTH, Lens, ball_pixel, drive
from inputs.writers import write_mcap

from shallowstream_ros import Scope, open_source
from shallowstream_ros.store.views import MAX_DEPTH_BYTES, load_views
from shallowstream_ros.types import Optics, Pose

BARREL = Lens(d=(-0.2, 0.05, 0.004, -0.003, 0.0))
FORWARD = Optics(160, 120, 100.0, 100.0, 79.5, 59.5, Pose("base_link", (0, 0, 1), (-0.5, 0.5, -0.5, 0.5)))
HERE = Pose("map", (10.0, 0.0, 0.0))


@pytest.fixture(scope="module")
def opened(tiny_model, tmp_path_factory):
    with open_memory(tiny_model, tmp_path_factory.mktemp("views"), prefill="lazy") as memory:
        yield memory


@pytest.fixture
def memory(opened):
    opened.forget(everything=True)
    opened.shared.settings = opened.shared.settings.replace(rotation=())
    return opened


def views_of(memory):
    store = memory.engine.parts.store
    return list(load_views(store, store.ids()).values())


def index(memory, tmp_path, rows, **options):
    source = open_source(write_mcap(tmp_path / "bag.mcap", rows), **options)
    memory.index(source.frames(), source.fingerprint)
    return memory.info()


def check(views, truth):
    assert len(views) == len(truth)
    for view, points in zip(views, truth, strict=True):
        assert view.pose.frame_id == "map"
        u, v = ball_pixel(points)
        assert np.linalg.norm(view.point(u, v, 12) - points[v, u]) < 0.05
        # The floor, the wall and the ball, out to the corners. Only where two meet may a pixel be wrong.
        errors = []
        for v, u in np.ndindex(12, 16):
            u, v = 21 * u + 2, 21 * v + 4
            if np.linalg.norm(points[v, u] - view.pose.position) < 6:
                errors.append(np.linalg.norm(view.point(u, v, 4) - points[v, u]))
                assert view.project(points[v, u])[:2] == pytest.approx((u, v), abs=1)
        assert len(errors) > 60 and np.quantile(errors, 0.97) < 0.05


@pytest.mark.parametrize(
    ("lens", "options"),
    [
        (Lens(), {}),
        (Lens(), {"roll": 90}),
        (Lens(), {"arm": True}),
        (BARREL, {"arm": True, "roll": 180}),
        (Lens("rational_polynomial", (0.4, -0.1, 0.002, 0.001, 0.01, 0.6, -0.05, 0.02)), {}),
        (Lens("equidistant", (0.05, -0.02, 0.004, -0.001), focal=160), {}),
    ],
)
def test_a_drawn_scene_is_placed_within_5_cm(memory, tmp_path, lens, options):
    rows, truth = drive(lens, count=2, **options)
    info = index(memory, tmp_path, rows)
    assert (info.posed_keyframes, info.depth_keyframes, info.no_pose, info.no_depth) == (2, 2, {}, {})
    check(views_of(memory), truth)


def changed(rows, topic, **fields):
    return [(*row[:3], row[3] | fields) if row[0] == topic else row for row in rows]


def test_a_rectified_topic_uses_p_and_no_distortion(memory, tmp_path):
    rows, truth = drive(Lens(), count=1, colour="/camera/color/image_rect_color/compressed")
    raw = {"k": Lens(focal=260).k.ravel(), "d": np.array(BARREL.d)}
    index(memory, tmp_path, changed(rows, "/camera/color/camera_info", **raw))
    check(views_of(memory), truth)


@pytest.mark.parametrize("binned", [True, False])
def test_a_calibration_for_a_larger_picture_is_scaled(memory, tmp_path, binned):
    rows, truth = drive(Lens(), count=1)
    k = np.array([420, 0, 326.5, 0, 428, 234.5, 0, 0, 1])
    fields = {"width": 640, "height": 480, "k": k}
    if binned:
        roi = {"x_offset": 100, "y_offset": 40, "width": 640, "height": 480}
        k = k + np.array([0, 0, 100, 0, 0, 40, 0, 0, 0])
        fields = {"width": 1280, "height": 720, "k": k, "binning_x": 2, "binning_y": 2, "roi": roi}
    index(memory, tmp_path, changed(rows, "/camera/color/camera_info", **fields))
    check(views_of(memory), truth)


@pytest.mark.parametrize("has_optical_frame", [True, False])
def test_a_simulator_that_stamps_pictures_with_the_cameras_link(memory, tmp_path, has_optical_frame):
    rows, truth = drive(Lens(), count=1)
    for row in rows:
        row[3].get("header", {})["frame_id"] = "camera_link"
    index(memory, tmp_path, rows if has_optical_frame else rows[1:])
    check(views_of(memory), truth)


def test_a_pose_topic_and_tf_together_place_the_camera(memory, tmp_path):
    rows, truth = drive(Lens(), count=1)
    robot = next(open_source(write_mcap(tmp_path / "tf.mcap", rows)).frames()).pose
    pose = {
        "position": dict(zip("xyz", robot.position, strict=True)),
        "orientation": dict(zip("xyzw", robot.orientation, strict=True)),
    }
    fields = {"header": scene.header(100, "map"), "pose": pose}
    rows = [row for row in rows if row[0] != "/tf"] + [
        ("/pose", 100, "geometry_msgs/msg/PoseStamped", fields)
    ]
    rows.insert(0, scene.link(99, "base_link", "chassis", scene.motion(z=0.3), "/tf_static"))
    index(memory, tmp_path, rows)
    check(views_of(memory), truth)


def in_frame(rows, frame_id):
    return changed(rows, DEPTH, header=scene.header(100, frame_id))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: in_frame(rows, "depth_optical"), "no link from base_link to depth_optical"),
        (
            lambda rows: changed(rows, DEPTH, height=180),
            "is 320x180, the pictures are 320x240, and it has no calibration of its own",
        ),
        (lambda rows: changed(rows, DEPTH, header=scene.header(100.4)), "had no image within 0.1 s"),
        (lambda rows: changed(rows, DEPTH, data=bytes(9)), "data is shorter"),
        (lambda rows: changed(rows, DEPTH, data=bytes(320 * 240 * 2)), "holds no distance"),
        (
            lambda rows: [r for r in rows if "info" not in r[0]],
            "no calibration has come on /camera/color/camera_",
        ),
        (lambda rows: changed(rows, "/camera/color/camera_info", k=np.zeros(9)), "not calibrated"),
        (lambda rows: changed(rows, "/camera/color/camera_info", height=180), "calibration is for 320x180"),
        (
            lambda rows: changed(rows, "/camera/color/camera_info", distortion_model="omni"),
            "lens model 'omni'",
        ),
        (lambda rows: rows[2:], "no link from base_link to camera_optical; nothing came on tf_static"),
    ],
)
def test_bad_depth_costs_a_warning_and_not_the_frame(memory, tmp_path, caplog, spoil, cause):
    info = index(memory, tmp_path, spoil(drive(Lens(), count=1)[0]))
    assert (info.keyframes, info.posed_keyframes, info.depth_keyframes) == (1, 1, 0)
    (said,) = info.no_depth
    assert cause in said and cause in caplog.text


def test_a_callers_own_depth_is_stored_small_counted_and_forgotten(memory):
    rough = np.random.default_rng(0).uniform(0.3, 20, (720, 960))
    memory.index(
        [
            at(0, 0, pose=HERE, optics=FORWARD, depth=np.full((30, 40), 2000, np.uint16)),
            at(1, 1, pose=lambda: HERE, optics=lambda: FORWARD, depth=lambda: rough),
            at(2, 2, pose=HERE, optics=replace(FORWARD, fx=np.float32(100))),
            at(3, 3, pose=HERE, depth=rough),
            at(4, 4, pose=HERE, optics=FORWARD, depth=picture(0)),
            at(5, 5, optics=FORWARD, depth=rough),
        ]
    )
    store, info = memory.engine.parts.store, memory.info()
    flat, _, bare, _ = views_of(memory)
    assert flat.point(79.5, 59.5) == pytest.approx((12, 0, 1), abs=0.01)
    assert bare.point(79.5, 59.5, 50) is None
    assert np.ravel(bare.ray(179.5, 59.5)) == pytest.approx([10, 0, 1, 0.5**0.5, -(0.5**0.5), 0])
    assert (info.depth_keyframes, info.no_pose) == (2, {"the frames came without poses": 1})
    assert [cause[:22] for cause in info.no_depth] == ["depth must be an array", "the frame has depth, a"]

    key = store.ids()[1]
    stored = store.blobs("depths", [key])[key]
    assert MAX_DEPTH_BYTES / 2 < len(stored) <= MAX_DEPTH_BYTES
    store.database.empty_log()
    assert on_disk(store.database.folder, stored[:1000])
    memory.forget(Scope(ids=[key]))
    assert not on_disk(store.database.folder, stored[:1000])
    assert not store.blobs("geometries", [key]) and memory.info().depth_keyframes == 1


def test_the_same_bag_with_the_right_base_frame_gains_poses_and_depth(run, tiny_model, tmp_path):
    rows, truth = drive(Lens(), count=2)
    bag, folder = write_mcap(tmp_path / "bag.mcap", rows), tmp_path / "memory"
    common = ["index", bag, "--memory", folder, "--model", tiny_model, "--glance-model", "none"]

    cause = "/tf has no frame torso; set base_frame to the robot's (its frames are base_link, camera_link, "
    said = run(*common, "--base-frame", "torso")
    assert "0 of 2 keyframes have a pose" in said and f"No pose for 2: {cause}" in said
    assert f"2: {cause}" in run("info", folder)
    assert "0 new keyframes" in run(*common)
    run(*common, "--base-frame", "torso")
    info = run("info", folder, "--json")
    assert [info[name] for name in ("keyframes", "posed_keyframes", "no_pose")] == [2, 2, {}]
    with open_memory(tiny_model, folder, read_only=True) as memory:
        check(views_of(memory), truth)
