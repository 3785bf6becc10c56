"""Turns the engine's health into /diagnostics, in words that say what to do."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from shallowstream_ros.engine.health import Health
from shallowstream_ros.ingest.camera import CameraHealth
from shallowstream_ros.inputs import findings
from shallowstream_ros.inputs.camera import CameraStream
from shallowstream_ros.inputs.detectors import UNPAIRED
from shallowstream_ros.inputs.poses import only_fixes
from shallowstream_ros.inputs.records import FIX_TYPE, IMAGE_TYPES
from shallowstream_ros.metrics import WatchCounts
from shallowstream_ros.printable import printable
from shallowstream_ros.ros.connection import count_nodes
from shallowstream_ros.ros.node.subscriptions import Subscriptions
from shallowstream_ros.ros.topics import RAW_IMAGE, Follower, topics_of
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import SECOND, Frame, Gap, MemoryInfo

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
MIB = 2**20
_SILENCE = 5.0
"""Seconds without a frame after which a camera counts as silent."""
_HOLD = 10
"""Reports for which a passing event, such as a dropped keyframe, is still warned of."""
_LOSS = 0.2
"""The share of a topic's recent messages that may be lost without a warning."""
_MINUTE = 60  # reports
_BEHIND = 30
"""Keyframes by which those that wait to be searched for things may grow in a minute without a warning."""
_LARGE_IMAGES = "use a compressed topic or a reliable publisher, or see 'Large images' in docs/robot.md"
_NO_FRAMES = CameraHealth(0, 0, 0, 0, 0, 0, 0, lag=0.0, rate=0.0, jitter_ms=0.0, silence=0.0, rejection="")

Verdict = tuple[bytes, str]


class Diagnostics:
    """Publishes one report for each call, and logs each new warning once."""

    def __init__(self, node: Node, complaints: list[str]) -> None:
        self._node = node
        self._complaints = complaints
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._reports = 0
        self._counts: dict[str, tuple[int, int]] = {}  # a counter's value, and the report in which it rose
        self._traffic: dict[str, deque[tuple[int, int]]] = {}  # received and lost, at each recent report
        self._no_range: dict[str, tuple[str, int]] = {}  # each camera's last cause, and its last report
        self._unannotated: deque[int] = deque(maxlen=_MINUTE)  # at each recent report
        self._logged: dict[str, str] = {}

    def publish(self, settings: Settings, health: Health | None, inputs: Subscriptions | None) -> None:
        """`health` is None while the node is unconfigured, and `inputs` while it is not active."""
        self._reports += 1
        statuses = [self._engine(settings, health, inputs is not None)]
        if self._complaints:
            statuses.append(self._status("parameters", (WARN, "; ".join(self._complaints)), {}))
        if health is not None and health.memory is not None:
            statuses.append(self._memory(settings, health))
            statuses += [self._things(health, health.memory)] if health.keeps_things else []
            statuses += [self._watch(name, counts) for name, counts in health.watches.items()]
        if health is not None and inputs is not None:
            statuses += [self._camera(settings, health, inputs, name) for name in inputs.cameras]
            statuses += [self._pose(settings, health, inputs)] if inputs.cameras else []
            statuses += [self._geometry(health, inputs.stream(frame.camera)) for frame in inputs.newest()]
            statuses += [self._trajectory(settings, inputs, inputs.trajectory)] if inputs.trajectory else []
            statuses += [self._depth(settings, health, inputs, name) for name in inputs.depths]
            statuses += [self._detections(settings, inputs, name) for name in inputs.detections]
        message = DiagnosticArray(status=statuses)
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _engine(self, settings: Settings, health: Health | None, active: bool) -> DiagnosticStatus:
        full_name = self._node.get_fully_qualified_name()
        lifecycle = f"ros2 lifecycle set {full_name}"
        if health is None:
            return self._status("engine", (WARN, f"not configured: run `{lifecycle} configure`"), {})
        if health.fault:
            verdict = ERROR, health.fault
        elif health.state != "ready":
            verdict = WARN, "the model is loading: wait for it; the first start also downloads it"
        elif not active:
            verdict = WARN, f"inactive, so answering but not indexing: run `{lifecycle} activate`"
        elif count_nodes(self._node, full_name) > 1:
            verdict = (
                WARN,
                f"another node is called {full_name} too, so clients refuse: give each a namespace",
            )
        elif health.warning:
            verdict = WARN, health.warning
        else:
            verdict = OK, "ready"
        values = {
            "state": health.state,
            "device": health.device,
            "remote_access": settings.remote_access,
            "requests": health.requests,
            "resident_mb": health.resident_bytes / MIB,
            "device_mb": health.device_bytes / MIB,
        }
        for stage, times in health.stages.items():
            values |= {f"{stage}_{name}_ms": value for name, value in asdict(times).items()}
        return self._status("engine", verdict, values)

    def _memory(self, settings: Settings, health: Health) -> DiagnosticStatus:
        memory = health.memory
        assert memory is not None
        size_mb = memory.size_bytes / MIB
        budget_mb = memory.budget_bytes / MIB
        thinning = self._rose("thinned", memory.thinned_keyframes)
        if health.damaged:
            ids = ", ".join(map(str, health.damaged[-8:]))
            verdict = WARN, f"damaged keyframes are passed over ({ids}): check the disk"
        elif thinning or (memory.thinned_keyframes and size_mb > 0.8 * budget_mb):
            verdict = WARN, "at its size budget, so old history is thinning: raise max_size_mb to keep more"
        else:
            verdict = OK, "kept on disk"
        values = {
            "memory_dir": settings.memory_dir,
            "model": memory.model,
            "keyframes": memory.keyframes,
            "events": memory.events,
            "glance_model": memory.glance_model,
            "backlog": memory.backlog,
            "cold_keyframes": memory.cold_keyframes,
            "thinned_keyframes": memory.thinned_keyframes,
            "size_mb": size_mb,
            "max_size_mb": budget_mb,
            **gap_values(memory.gaps),
        }
        return self._status("memory", verdict, values)

    def _things(self, health: Health, memory: MemoryInfo) -> DiagnosticStatus:
        self._unannotated.append(memory.unannotated)
        values = {"things": memory.things, "pending": memory.unannotated, "detector": health.has_detector}
        return self._status("things", things_verdict(self._unannotated), values)

    def _watch(self, name: str, counts: WatchCounts) -> DiagnosticStatus:
        verdict = OK, "watching"
        if self._rose(f"missed {name}", counts.missed):
            verdict = WARN, "keyframes go unchecked: lower max_rate, keep fewer watches, or use a GPU"
        elif counts.unknown:
            verdict = WARN, f"its state is unknown: {counts.unknown}"
        return self._status(f"watch {name}", verdict, asdict(counts))

    def _camera(
        self, settings: Settings, health: Health, inputs: Subscriptions, name: str
    ) -> DiagnosticStatus:
        camera, topic = health.cameras.get(name, _NO_FRAMES), inputs.cameras[name]
        delay = inputs.delays.get(name, 0.0)
        dropping = self._rose(f"dropped {name}", camera.dropped)
        losing = self._losing(topic)
        verdict = (
            _other_publishers(topic)
            or self._arrival(settings, topic, camera)
            or losing
            or _pace(settings, health, camera, delay, dropping)
        )
        values = {
            "type": topic.type_name,
            "reliability": "reliable" if topic.reliable else "best effort" if topic.type_name else "",
            "received": camera.received,
            "lost": topic.lost,
            "skipped": camera.skipped,
            "dropped": camera.dropped,
            "rejected": camera.rejected,
            "indexed": camera.indexed,
            "queued": camera.queued,
            "queue_length": settings.queue_length,
            "events": camera.events,
            "rate_hz": camera.rate,
            "jitter_ms": camera.jitter_ms,
            "lag_s": delay + camera.lag,
        }
        return self._status(f"camera {name}", verdict, values)

    def _arrival(self, settings: Settings, topic: Follower, camera: CameraHealth) -> Verdict | None:
        if topic.problem:
            return ERROR, f"cannot be read: {topic.problem}"
        if not topic.published and camera.received:
            gone = "no frames: its publisher has gone; unless a replay has ended, restart its driver"
            return ERROR, gone + _if_elsewhere(settings)
        if not topic.published:
            others = ", ".join(topics_of(self._node, IMAGE_TYPES)) or "none"
            advice = f"start the camera, or set image_topics{_if_elsewhere(settings)}"
            return WARN, f"no frames: {advice} (published now: {others})"
        if not camera.received and not topic.reliable and topic.type_name == RAW_IMAGE:
            return WARN, f"no frames yet from its best-effort publisher: if this lasts, {_LARGE_IMAGES}"
        if not camera.received:
            return WARN, "no frames yet from its publisher: run `shallowstream doctor` if this lasts"
        if camera.silence > max(_SILENCE, 3 / camera.rate if camera.rate else 0):
            return ERROR, "no frames lately: check the camera's driver and the network"
        if camera.rejection:
            return ERROR, f"frames are rejected: {camera.rejection}"
        return None

    def _losing(self, topic: Follower) -> Verdict | None:
        traffic = self._traffic.setdefault(topic.name, deque([(0, 0)], _HOLD))
        traffic.append((topic.received, topic.lost))
        received, lost = (now - then for now, then in zip(traffic[-1], traffic[0], strict=True))
        if (
            received < 0 or lost < 5 or lost < _LOSS * (received + lost)
        ):  # an activation starts the counts again
            return None
        return (
            WARN,
            f"frames are lost on the way ({lost / (received + lost):.0%}, best effort): {_LARGE_IMAGES}",
        )

    def _pose(self, settings: Settings, health: Health, inputs: Subscriptions) -> DiagnosticStatus:
        """The camera that is worst off speaks for all."""
        newest = {frame.camera: frame for frame in inputs.newest()}
        verdicts = {
            name: _pose_verdict(settings, inputs.pose_source(name), newest.get(name))
            for name in newest or inputs.cameras
        }
        worst = max(sorted(verdicts), key=lambda name: verdicts[name][0])
        values: dict[str, object] = {"topic": inputs.pose_source(worst).name, "camera": worst}
        if memory := health.memory:
            values |= {"keyframes": memory.keyframes, "posed_keyframes": memory.posed_keyframes}
            values["no_pose"] = "; ".join(f"{count}: {cause}" for cause, count in memory.no_pose.items())
            values |= {"maps": ", ".join(memory.maps[-8:]), "corrections": memory.corrections}
        level, words = verdicts[worst]
        if words.startswith("no pose"):
            words += only_fixes(topics_of(self._node, {FIX_TYPE}))
        return self._status("pose", (level, words), values)

    def _geometry(self, health: Health, stream: CameraStream) -> DiagnosticStatus:
        """A camera may do without a calibration or a range. What it has, or was given, must be usable."""
        sight, snapshot, camera = stream.sight, stream.snapshot, health.cameras.get(stream.name, _NO_FRAMES)
        assert snapshot is not None
        if camera.no_depth:
            self._no_range[stream.name] = camera.no_depth, self._reports
        cause, report = self._no_range.get(stream.name, ("", 0))
        no_range = cause if self._reports - report < _HOLD else ""
        found = {
            "pose": findings.pose_finding(snapshot),
            "mount": findings.mount_finding(sight, snapshot),
            "calibration": findings.calibration_finding(sight, snapshot, camera.size),
            "range": findings.Finding(False, no_range or "waiting for a keyframe with a pose"),
        }
        if not sight.pairings:
            found["range"] = findings.Finding(False, "depth_topics names none for it")
        elif sight.range_source and not no_range:
            found["range"] = findings.Finding(True, f"from {sight.range_source}")
        verdict = OK, "things get positions"
        if not found["calibration"].found and findings.has_calibration(sight, snapshot):
            verdict = WARN, f"keyframes lack positions: {found['calibration'].text}"
        elif lacking := next((finding for finding in found.values() if not finding.found), None):
            verdict = WARN if no_range else OK, f"keyframes lack positions: {lacking.text}"
        return self._status(
            f"geometry {stream.name}", verdict, {name: one.text for name, one in found.items()}
        )

    def _trajectory(self, settings: Settings, inputs: Subscriptions, topic: Follower) -> DiagnosticStatus:
        snapshots = filter(None, (inputs.stream(camera).snapshot for camera in inputs.cameras))
        trails = set(filter(None, (snapshot.poses.trail(snapshot.lens) for snapshot in snapshots)))
        used = sum(trail.trajectories for trail in trails)
        if topic.problem:
            verdict = WARN, f"cannot be read: {topic.problem}"
        elif not topic.published:
            verdict = (
                WARN,
                f"nothing publishes it; start it, or set trajectory_topic{_if_elsewhere(settings)}",
            )
        elif contested := _other_publishers(topic):
            verdict = contested
        elif cause := next((trail.unused for trail in trails if trail.unused), ""):
            verdict = WARN, f"not used: {cause}"
        else:
            verdict = OK, "keyframes follow it" if used else "waiting for a path"
        return self._status(f"trajectory {topic.name}", verdict, {"received": topic.received, "used": used})

    def _depth(
        self, settings: Settings, health: Health, inputs: Subscriptions, name: str
    ) -> DiagnosticStatus:
        topic = inputs.depths[name]
        names = [camera for camera in inputs.cameras if name in inputs.stream(camera).sight.pairings]
        cameras = [health.cameras.get(camera, _NO_FRAMES) for camera in names]
        count = sum(camera.with_depth for camera in cameras)
        losing = self._losing(topic)
        if topic.problem:
            verdict = WARN, f"cannot be read: {topic.problem}"
        elif not topic.published:
            verdict = (
                WARN,
                f"no depth: nothing publishes it; start it, or set depth_topics{_if_elsewhere(settings)}",
            )
        elif contested := _other_publishers(topic):
            verdict = contested
        elif losing:
            verdict = losing
        elif cause := next((camera.no_depth for camera in cameras if camera.no_depth), ""):
            verdict = WARN, f"keyframes have no depth: {cause}"
        else:
            verdict = OK, "stored with keyframes" if count else "waiting for a keyframe with a pose"
        values = {"cameras": ", ".join(names), "received": topic.received, "keyframes": count}
        return self._status(f"depth {name}", verdict, values)

    def _detections(self, settings: Settings, inputs: Subscriptions, name: str) -> DiagnosticStatus:
        topic, tally = inputs.detections[name], inputs.detectors.tallies[name]
        faulty = self._rose(f"faulty {name}", tally.faulty)
        pairing = self._rose(f"paired {name}", tally.paired)
        missing = self._rose(f"unpaired {name}", tally.asked - tally.paired)
        if topic.problem:
            verdict = WARN, f"cannot be read: {topic.problem}"
        elif not topic.published:
            verdict = (
                WARN,
                f"nothing publishes it; start it, or set detection_topics{_if_elsewhere(settings)}",
            )
        elif contested := _other_publishers(topic):
            verdict = contested
        elif faulty:
            verdict = WARN, f"boxes are passed over: {tally.fault}"
        elif missing and not pairing:
            verdict = WARN, f"its boxes are not used: {UNPAIRED if tally.received else 'none has come'}"
        else:
            verdict = OK, "its boxes are used" if tally.paired else "waiting for a keyframe"
        values = {"received": tally.received, "faulty": tally.faulty, "keyframes": tally.paired}
        return self._status(f"detections {name}", verdict, values)

    def _rose(self, counter: str, value: int) -> bool:
        last, report = self._counts.get(counter, (value, -_HOLD))
        report = self._reports if value > last else report
        self._counts[counter] = value, report
        return self._reports - report < _HOLD

    def _status(self, part: str, verdict: Verdict, values: Mapping[str, object]) -> DiagnosticStatus:
        level, words = verdict[0], printable(verdict[1])
        part = printable(part)
        warning = "" if level == OK else words.partition(" (")[0]  # A detail that changes is not news.
        if warning != self._logged.get(part, ""):
            self._logged[part] = warning
            # rclpy ties a severity to each line that logs.
            if level == ERROR:
                self._node.get_logger().error(f"{part}: {words}")
            elif level == WARN:
                self._node.get_logger().warning(f"{part}: {words}")
            else:
                self._node.get_logger().info(f"{part}: {words}")
        name = self._node.get_fully_qualified_name()
        return DiagnosticStatus(
            level=level,
            name=f"{name.lstrip('/')}: {part}",
            message=words,
            hardware_id=name,
            values=[
                KeyValue(key=key, value=f"{value:.2f}" if isinstance(value, float) else printable(str(value)))
                for key, value in values.items()
            ],
        )


def _if_elsewhere(settings: Settings) -> str:
    """Return the end of the advice for a topic that has no publisher."""
    if settings.remote_access != "none":
        return ""
    return "; if it is on another computer, set remote_access to read"


def _other_publishers(topic: Follower) -> Verdict | None:
    if topic.sender is None or not topic.sender.ignored:
        return None
    ignored = ", ".join(topic.sender.ignored)
    advice = "give each robot a namespace or a ROS_DOMAIN_ID of its own"
    if topic.sender.followed:
        return WARN, f"follows {topic.sender.followed}, and ignores {ignored}: {advice}"
    return ERROR, f"ignores {ignored}, which may be another robot's: {advice}, and restart the node"


def gap_values(gaps: Sequence[Gap]) -> dict[str, object]:
    missing: defaultdict[str, float] = defaultdict(float)
    for gap in gaps:
        missing[gap.cause] += gap.missing
    newest = ""
    if gaps:
        gap = max(gaps, key=lambda gap: gap.end_ns)
        newest = f"{gap.camera} from {gap.start_ns / SECOND:.1f} to {gap.end_ns / SECOND:.1f}: {gap.cause}"
    return {
        "gaps": len(gaps),
        "missing_s": "; ".join(f"{seconds:.1f}: {cause}" for cause, seconds in sorted(missing.items())),
        "newest_gap": newest,
    }


def things_verdict(waiting: Sequence[int]) -> Verdict:
    """Judge by how many keyframes waited at each recent report. An old memory's many are no fault."""
    if waiting[-1] - min(waiting) > _BEHIND:
        advice = "lower max_rate, raise cpu_share, or use a GPU"
        return WARN, f"the search for things falls behind ({waiting[-1]} keyframes wait): {advice}"
    if waiting[-1]:
        return OK, f"searching ({waiting[-1]} keyframes wait)"
    return OK, "every keyframe has been searched"


def _pose_verdict(settings: Settings, source: Follower, frame: Frame | None) -> Verdict:
    if contested := _other_publishers(source):
        return contested
    if frame is not None and (pose := frame.locate()):
        return OK, f"in {pose.frame_id}"
    if source.problem:
        return WARN, f"no poses: {source.name} cannot be read: {source.problem}, or set pose_topic"
    if not source.published and (settings.pose_topic or settings.tf_topic):
        setting = "pose_topic" if settings.pose_topic else "tf_topic"
        return (
            WARN,
            f"no poses: nothing publishes {source.name}; start it, or set {setting}{_if_elsewhere(settings)}",
        )
    if not source.published and source.elsewhere():
        return (
            WARN,
            f"no poses: nothing publishes {source.name}; set tf_topic ({', '.join(source.elsewhere())})",
        )
    if not source.published:
        return OK, "no poses: publish /tf or set pose_topic to know where things were seen"
    if frame is None:
        return OK, "waiting for a frame"
    return WARN, f"no pose: {frame.no_pose() if callable(frame.no_pose) else frame.no_pose}"


def _pace(settings: Settings, health: Health, camera: CameraHealth, delay: float, dropping: bool) -> Verdict:
    if health.state != "ready":
        return OK, "receiving, and waiting for the model"
    if delay > settings.lag_budget:
        return WARN, "frames are older than lag_budget on arrival: check the network and the camera's clock"
    if dropping or delay + camera.lag > settings.lag_budget:
        if health.fault:
            return WARN, f"indexing is held up: {health.fault}"
        sign = "keyframes are dropped" if dropping else "the lag is past lag_budget"
        return WARN, f"indexing falls behind ({sign}): lower max_rate, or use a GPU"
    return OK, "indexing"
