"""The sensors that robots have: each gives a position within 10 cm, or none and the cause."""

from dataclasses import replace

import numpy as np
import pytest
from engine.placing import HEAD, LENS, MOUNT, approach, error, index, shoot, sightings
from footage import at, open_memory
from inputs.scene import (
    BALL,
    DEPTH,
    OPTICAL,
    TO_OPTICAL,
    Lens,
    cloud_row,
    depth_row,
    link,
    millimetres,
    motion,
    odometry_row,
    picture_row,
    pose_fields,
    scan,
)
from inputs.writers import header

from shallowstream_ros import Pose
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.store.views import load_views

BASE = motion(0.5, 0.6, yaw=5)
STANDING = [link(100, "map", "base_link", BASE)]
CAMERA = BASE @ HEAD @ TO_OPTICAL


@pytest.fixture(scope="module")
def opened(tiny_model):
    with open_memory(tiny_model, prefill="lazy") as memory:
        yield memory


@pytest.fixture
def memory(opened):
    opened.forget(everything=True)
    return opened


def assert_placed(memory, camera=CAMERA):
    seen = sightings(memory)[0]
    assert seen.position, seen.no_position
    assert error(seen.position, camera[:3, 3]) < 0.1
    return seen


def assert_unplaced(memory, cause):
    assert {(seen.position, cause in seen.no_position) for seen in sightings(memory)} == {(None, True)}
    assert any(cause in said for said in memory.info().no_depth)


def fixed(parent, child, matrix):
    return link(1, parent, child, matrix, "/tf_static")


@pytest.mark.parametrize(
    ("frame", "turn"),
    [
        ("camera_link", motion(pitch=60)),
        ("camera", motion(pitch=90)),
        ("camera_link", motion(roll=90, pitch=50)),
        ("camera_link", motion(roll=-90, pitch=50)),
        ("rover/base_link/camera", motion(roll=180, pitch=55)),
    ],
)
@pytest.mark.parametrize("axes", ["body", "optical"])
def test_a_frame_that_is_not_named_optical_is_judged_by_how_it_is_mounted(
    memory, tmp_path, frame, turn, axes
):
    base, body = motion(2.3, 1.0), motion(0.2, 0.0, 1.8) @ turn
    rows = [link(100, "map", "base_link", base), *shoot(100, base @ body @ TO_OPTICAL, frame_id=frame)]
    if axes == "body":
        rows.append(fixed("base_link", frame, body))
    else:
        rows += [fixed("base_link", "holder", body), fixed("holder", frame, TO_OPTICAL)]
    index(memory, tmp_path, rows)
    assert_placed(memory, base @ body)


@pytest.mark.parametrize(("yaw", "pitch"), [(0, 0), (90, 0), (-90, 0), (-90, 30), (180, 50), (0, -20)])
def test_a_bodys_frame_that_is_not_named_a_link_may_look_any_way(memory, tmp_path, yaw, pitch):
    base, body = (
        motion(1.5, 1.0, yaw=-yaw),
        motion(z=0.6 + 1.5 * np.tan(np.radians(pitch)), pitch=pitch, yaw=yaw),
    )
    rows = [link(100, "map", "base_link", base), fixed("base_link", "camera", body)]
    index(memory, tmp_path, rows + shoot(100, base @ body @ TO_OPTICAL, frame_id="camera"))
    assert_placed(memory, base @ body)


SPOT = {
    "frontleft": (102, 20, -33),
    "frontright": (78, 20, 33),
    "right": (180, 12, -90),
    "back": (0, 15, 180),
}
"""Each camera's roll, pitch and yaw. No frame's name says that it is optical."""


@pytest.mark.parametrize(
    ("facing", "turned"), [("frontleft", 90), ("frontright", 90), ("right", 180), ("back", 0)]
)
def test_spots_cameras_get_their_own_depth_and_are_turned_upright(memory, tmp_path, facing, turned):
    base = motion(1.2, 1.0, 0.5, yaw=-SPOT[facing][2])
    rows = [link(100, "odom", "body", base)]
    for name, angles in SPOT.items():
        mount, eye = motion(0, 0, 0.4, *angles) @ TO_OPTICAL, f"{name}_fisheye"
        picture, depth = LENS.film(base @ mount @ motion(0.07))[0], LENS.film(base @ mount)[1]
        rows += [
            fixed("body", name, mount),
            fixed(name, eye, motion(0.07)),
            LENS.info(100, f"/camera/{name}/camera_info", eye),
            picture_row(100, picture, f"/camera/{name}/image", eye),
            LENS.info(100, f"/depth/{name}/camera_info", name),
            depth_row(100, millimetres(depth), topic=f"/depth/{name}/image", frame_id=name),
        ]
    index(memory, tmp_path, rows)
    seen = assert_placed(memory, base @ motion(z=0.4)).evidence
    assert (seen.camera, seen.rotation) == (f"/camera/{facing}/image", turned)


def test_a_frames_axes_are_decided_once_however_its_arm_turns(memory, tmp_path):
    rows, wrists = [], [HEAD, HEAD @ motion(roll=-90, yaw=-10), HEAD @ motion(roll=180)]
    for n, wrist in enumerate(wrists):
        rows += [link(100 + n, "map", "base_link", BASE), link(100 + n, "base_link", "eye", wrist)]
        rows += shoot(100 + n, BASE @ wrist @ TO_OPTICAL, frame_id="eye")
    index(memory, tmp_path, rows)
    assert [error(seen.position, CAMERA[:3, 3]) < 0.1 for seen in sightings(memory)] == [True] * 3


def test_axes_that_are_misjudged_show_in_the_robots_motion_and_can_be_set(memory, tmp_path):
    leftward = motion(z=0.9, yaw=90) @ TO_OPTICAL  # which is also a body on its side that looks ahead
    rows, camera = approach(
        fixed("base_link", "side_link", leftward), leftward, frame_id="side_link", yaw=-90
    )
    index(memory, tmp_path, rows, "bag")
    assert_unplaced(memory, "set camera_axes")
    index(memory, tmp_path, rows, "bag", camera_axes="optical")
    assert_placed(memory, camera)


@pytest.mark.parametrize(
    ("roll", "setting", "turned"), [(90, (), 90), (-80, (), 270), (180, (), 180), (90, 0, 0)]
)
def test_pictures_are_turned_upright_from_tf(memory, tmp_path, roll, setting, turned):
    optical = HEAD @ motion(roll=roll) @ TO_OPTICAL
    rows = [*STANDING, fixed("base_link", OPTICAL, optical), *shoot(100, BASE @ optical)]
    index(memory, tmp_path, rows, rotation=setting)
    assert assert_placed(memory).evidence.rotation == turned
    top, *_, bottom = np.rot90(LENS.film(BASE @ optical)[2][..., 2], -turned // 90)
    assert (top.mean() > bottom.mean() + 1) == bool(turned)


def test_a_base_frame_with_an_imus_axes_turns_no_picture(memory, tmp_path):
    imu = motion(roll=180)
    rows = [link(100, "map", "imu", BASE @ imu), fixed("imu", OPTICAL, imu @ HEAD @ TO_OPTICAL)]
    index(memory, tmp_path, rows + shoot(100, CAMERA))
    assert assert_placed(memory).evidence.rotation == 0


def test_cameras_that_share_a_camera_info_topic_get_their_own(memory, tmp_path):
    rows = [*STANDING]
    for name, lens in {"left": LENS, "right": replace(LENS, focal=260.0)}.items():
        picture, depth, _ = lens.film(CAMERA)
        frame = f"{name}_optical"
        rows += [
            fixed("base_link", frame, HEAD @ TO_OPTICAL),
            lens.info(99.9, "/camera_info", frame),
            picture_row(100, picture, f"/{name}/compressed", frame),
            depth_row(100, depth, topic=f"/{name}_depth", frame_id=frame),
        ]
    index(memory, tmp_path, rows)
    assert [error(seen.position, CAMERA[:3, 3]) < 0.1 for seen in sightings(memory)] == [True, True]
    memory.forget(everything=True)
    info = index(memory, tmp_path, [row for row in rows if row[3].get("k", [0])[0] != 260])
    assert info.no_depth == {"/camera_info has no calibration for right_optical, only for left_optical": 1}


def test_isaac_sims_names(memory, tmp_path):
    picture, depth, _ = LENS.film(CAMERA)
    rows = [*STANDING, MOUNT, LENS.info(100, "/camera_camera_info"), picture_row(100, picture, "/camera_rgb")]
    rows += [depth_row(100, depth, topic="/camera_depth"), Lens().info(100, "/other_camera_info", "other")]
    index(memory, tmp_path, rows)
    assert_placed(memory)


@pytest.mark.parametrize(
    ("k", "cause"),
    [
        ((65, 50, 37), "cannot be for pictures of 200x150: its centre is at 50, 37"),
        ((260, 206, 144), "its centre is at 206, 144"),
        ((1, 100, 75), "its focal lengths are 1 and 1 pixels"),
    ],
)
def test_a_calibration_that_cannot_be_this_pictures(memory, tmp_path, k, cause):
    focal, cx, cy = k
    info = LENS.info(100, k=np.array([focal, 0, cx, 0, focal, cy, 0, 0, 1]))
    index(memory, tmp_path, [*STANDING, MOUNT, info, *shoot(100, CAMERA)[1:]])
    assert_unplaced(memory, cause)


def test_orbbecs_fisheye_has_eight_slots(memory, tmp_path):
    lens, base = replace(LENS, model="equidistant", d=(0.1, -0.05, 0.3, 0.1)), motion(1.0, 0.6, yaw=-22)
    info = lens.info(100, d=np.array([0.1, -0.05, 0, 0, 0.3, 0.1, 0, 0]))
    camera = base @ HEAD @ TO_OPTICAL
    index(memory, tmp_path, [link(100, "map", "base_link", base), MOUNT, info, *shoot(100, camera, lens)[1:]])
    assert_placed(memory, camera)


@pytest.mark.parametrize(("scale", "unit"), [(4, 0.00025), (10, 0.0001), (0.25, 0.004)])
def test_depth_in_other_units_disagrees_with_the_robots_motion_until_they_are_set(
    memory, tmp_path, scale, unit
):
    rows, camera = approach(MOUNT, HEAD @ TO_OPTICAL, scale=scale)
    assert index(memory, tmp_path, rows, "bag").depth_keyframes == 0
    assert_unplaced(memory, f"about {scale} times what the robot's motion shows; set depth_unit")
    assert index(memory, tmp_path, rows, "bag", depth_unit=f"image_raw={unit}").no_depth == {}
    assert_placed(memory, camera)


def test_wheels_that_slip_cast_no_doubt_on_the_depth(memory, tmp_path):
    rows = [MOUNT]
    for n in range(4):
        info, _, depth = shoot(100 + n, CAMERA)
        picture = picture_row(100 + n, np.roll(LENS.film(CAMERA)[0], 15 * n, 1))
        rows += [link(100 + n, "map", "base_link", BASE @ motion(0.3 * n)), info, picture, depth]
    assert index(memory, tmp_path, rows).depth_keyframes == 4


def test_floats_in_millimetres_are_implausible(memory, tmp_path):
    depth = depth_row(100, LENS.film(CAMERA)[1] * 1000)
    index(memory, tmp_path, [*STANDING, MOUNT, *shoot(100, CAMERA, depth=False), depth])
    assert_unplaced(memory, f"most of {DEPTH} is over 100 m, so its units are not REP 118's; set depth_unit")


@pytest.mark.parametrize(
    ("colour", "depth", "offset"),
    [
        (Lens(focal=200.0, width=250, height=250), Lens(focal=144.0, width=320, height=180), None),
        (replace(LENS, d=(-0.35, 0.12, 0.0, 0.0, 0.0)), LENS, None),
        (LENS, Lens(focal=110.0, width=212, height=120), motion(0.06, 0.01, 0.0, 1, 2, 0)),
    ],
    ids=["a centre crop", "rectified depth", "not aligned"],
)
def test_depth_is_projected_through_both_calibrations(memory, tmp_path, colour, depth, offset):
    base = motion(0.5, 0.6, yaw=-14)
    camera, frame = base @ HEAD @ TO_OPTICAL, OPTICAL if offset is None else "depth_optical"
    rows = [link(100, "map", "base_link", base), MOUNT, *shoot(100, camera, colour, depth=False)]
    rows += [] if offset is None else [fixed(OPTICAL, frame, offset)]
    metres = depth.film(camera if offset is None else camera @ offset)[1]
    rows += [depth.info(100, "/camera/stereo/camera_info", frame)]
    rows += [depth_row(100, millimetres(metres), topic="/camera/stereo/image_raw", frame_id=frame)]
    index(memory, tmp_path, rows)
    assert_placed(memory, camera)
    (view,) = load_views(memory.engine.parts.store, memory.engine.parts.store.ids()).values()
    truth = colour.film(camera)[2]
    pixels = [(u, v) for u in range(12, colour.width - 12, 9) for v in range(12, colour.height - 12, 9)]
    errors = [np.linalg.norm(point - truth[v, u]) for u, v in pixels if (point := view.point(u, v, 4))]
    assert len(errors) > 0.7 * len(pixels), "a distorted picture shows more than its rectified depth"
    assert np.quantile(errors, 0.95) < 0.1


@pytest.mark.parametrize("axes", [np.eye(4), TO_OPTICAL], ids=["optical", "as Gazebo sends them"])
def test_a_depth_cameras_cloud(memory, tmp_path, axes):
    points = (LENS.rays * LENS.film(CAMERA)[1][..., None]).reshape(-1, 3) @ axes[:3, :3].T
    cloud = cloud_row(100, points, "/camera/depth/color/points", OPTICAL)
    index(memory, tmp_path, [*STANDING, MOUNT, *shoot(100, CAMERA, depth=False), cloud])
    assert_placed(memory)


def test_a_lidars_cloud_from_a_moment_earlier_on_a_turning_robot(memory, tmp_path):
    lidar, earlier = motion(-0.2, 0.1, 0.7, yaw=120), BASE @ motion(-0.2, yaw=-15)
    rows = [link(99.8, "map", "base_link", earlier), *STANDING, MOUNT, fixed("base_link", "lidar", lidar)]
    rows += [cloud_row(99.8, scan(earlier @ lidar)), *shoot(100, CAMERA, depth=False)]
    rows += [cloud_row(100, np.array([[1.5, 0.7, 0.8]]), "/cloud_map", "map")]
    index(memory, tmp_path, rows)
    assert_placed(memory)
    (view,) = load_views(memory.engine.parts.store, memory.engine.parts.store.ids()).values()
    assert view.clearance((3.0, 0.0, 0.6), 6) > 1.5, "the wall shows through an empty spot"
    assert view.clearance(tuple(BALL + 0.5 * (BALL - CAMERA[:3, 3])), 6) < -1, (
        "the ball hides what is behind it"
    )
    assert view.clearance((2.5, 0.6, 1.6), 6) is None, "no beam went so high"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ({"data": bytes(30)}, "shorter than its size"),
        ({"fields": []}, "no x, y and z"),
        ({"width": 2**31}, "more points than the limit"),
        ({"header": header(100, "loose")}, "/points: tf has no link from base_link to loose"),
        ({"header": header(100.5, "base_link")}, "no cloud within 0.25 s"),
        ({}, "no point of /points lies in the camera's view"),
    ],
)
def test_a_cloud_that_cannot_be_used_is_named(memory, tmp_path, spoil, cause):
    *row, fields = cloud_row(100, np.array([[-2.0, 0, 1], [0, 0, 0], [np.nan, 0, 0]]), frame_id="base_link")
    index(memory, tmp_path, [*STANDING, MOUNT, *shoot(100, CAMERA, depth=False), (*row, fields | spoil)])
    assert_unplaced(memory, cause)


def test_lost_odometry_gives_no_pose(memory, tmp_path):
    rows = [MOUNT]
    for n in range(3):
        base = BASE @ motion(0.3 * n)
        rows += [odometry_row(100 + n + step, None if n == 1 else base) for step in (-0.4, 0.1, 0.4)]
        rows += shoot(100 + n, base @ HEAD @ TO_OPTICAL)
    assert index(memory, tmp_path, rows).no_pose == {"/odom says that it is lost": 1}
    assert [seen.no_goal for seen in sightings(memory)] == ["", "its frame has no pose", ""]
    assert_placed(memory)


@pytest.mark.parametrize("as_tf", [True, False])
def test_a_pose_topic_that_is_silent_while_the_odometry_shows_no_motion(memory, tmp_path, as_tf):
    fields = {"header": header(100, "map"), "pose": pose_fields(BASE)}
    rows = [MOUNT, ("/pose", 100, "geometry_msgs/msg/PoseStamped", fields)]
    for n in range(5):
        odometry = motion(7.0 + 3 * (n == 4), yaw=40)
        rows += [
            link(100 + 9 * n, "odom", "base_link", odometry) if as_tf else odometry_row(100 + 9 * n, odometry)
        ]
        rows += [picture_row(100 + 9 * n, at(0, n).image)] if n else shoot(100, CAMERA)
    info = index(memory, tmp_path, rows, pose_topic="/pose")
    assert (info.posed_keyframes, info.no_pose) == (
        4,
        {"/pose has no pose within 0.5 s of the frame's stamp": 1},
    )
    assert_placed(memory)


@pytest.mark.parametrize("others", [[], [MOUNT]])
def test_satellite_fixes_alone_are_named(memory, tmp_path, others):
    fix = "/gps/fix", 100, "sensor_msgs/msg/NavSatFix", {"header": header(100, "gps"), "latitude": 48.1}
    (cause,) = index(memory, tmp_path, [*others, fix, *shoot(100, CAMERA)]).no_pose
    assert "the fixes on /gps/fix" in cause and "navsat_transform" in cause


def test_a_pose_of_numpys_numbers_is_converted_and_one_that_is_not_finite_refused(memory):
    memory.index([at(0, 0, pose=Pose("map", np.float32([1.5, 2, 0]), np.float32([0, 0, 0, 1])))])
    assert memory.search("").evidence[0].pose == Pose("map", (1.5, 2.0, 0.0))
    for position in [(np.nan, 0, 0), (0, np.inf, 0), (1, 2), "abc", None]:
        with pytest.raises(InvalidError, match="position must be 3 finite numbers"):
            Pose("map", position)
