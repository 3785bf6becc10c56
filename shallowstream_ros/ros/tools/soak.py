"""The soak benchmark: a node under moving 720p cameras and steady questions, with its memory full."""

import itertools
import statistics
import tempfile
import time
from array import array
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import cv2
import numpy as np
import psutil
from sensor_msgs.msg import CompressedImage

from shallowstream_ros.errors import EmptyError, InvalidError, ShallowStreamError
from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.ros import to_ros
from shallowstream_ros.ros.client import Client
from shallowstream_ros.ros.connection import helper_node
from shallowstream_ros.ros.spinner import Spinner
from shallowstream_ros.ros.tools.monitor import Monitor, Part
from shallowstream_ros.ros.tools.process import NodeProcess, loopback
from shallowstream_ros.types import Picture

RATE = 30
QUESTION_PERIOD = 10.0
WARM_UP = 0.25
"""The share of the run after which resident memory should be level."""
_COUNTS = ("received", "skipped", "dropped", "rejected", "indexed", "queued")
_SCENES = ("motorcycle", "cat", "coffee", "astronaut", "rocket")
_QUESTIONS = (
    "What colour was the motorcycle you saw earlier?",
    "Which came first, the rocket or the cat?",
    "Did you see a cup of coffee?",
    "Did you see a blue motorcycle?",
    "Did you see a cat in the boiler room?",
    "How far have you driven?",
)
_FRAMES_PER_SCENE = 71  # Out of step with the keyframe rate, so that views seldom repeat.


@dataclass(frozen=True)
class CameraSoak:
    """One camera's frames at the end, and the most seconds that it went without a keyframe."""

    published: int
    received: int
    skipped: int
    dropped: int
    rejected: int
    indexed: int
    queued: int
    longest_gap: float


@dataclass(frozen=True)
class Soak:
    """What a soak measured. A time of which there was no sample is 0."""

    seconds: float
    asked: int
    answered: int
    failures: tuple[str, ...]
    answer_p50_ms: float
    answer_max_ms: float
    question_wait_p95_ms: float
    """From a question's arrival at the node until the model starts on it."""
    search_p95_ms: float
    """A round trip to ~/search, made between questions."""
    cameras: dict[str, CameraSoak]
    kept_percent: float
    """Of the keyframes: those that were indexed, against those and the dropped."""
    searchable_p95_ms: float
    """From a keyframe's arrival: the median, over the reports after the warm-up, of their recent p95."""
    backlog: int
    cpu_percent: float
    """The node's use of all the cores, questions included."""
    balanced: bool
    """In every report, each camera's received = skipped + dropped + rejected + indexed + queued."""
    size_mb: float
    max_size_mb: float
    cold_keyframes: int
    thinned_keyframes: int
    resident_warm_mb: float
    """The median over the tenth of the run that follows the warm-up."""
    resident_end_mb: float
    """The median over the last tenth."""
    resident_growth_percent: float
    exit_status: int


def soak(
    seconds: float = 1200.0,
    parameters: Mapping[str, object] | None = None,
    on_progress: Callable[[float], object] | None = None,
    cameras: int = 4,
    ask: bool = True,
) -> Soak:
    """Start a node on loopback and load it. `parameters` override its own, such as `max_size_mb` (8)."""
    if not 10 <= seconds <= 7 * 86400:
        raise InvalidError(f"seconds must be between 10 and a week, not {seconds}")
    topics = [f"/camera{number}/image_raw/compressed" for number in range(cameras)]
    samples: list[tuple[float, dict[str, Part]]] = []
    questions: list[Future[tuple[float, float] | str]] = []
    searches: list[Future[float]] = []
    with tempfile.TemporaryDirectory() as folder, loopback():
        values = {"memory_dir": folder, "max_size_mb": 8.0, **(parameters or {}), "image_topics": topics}
        with NodeProcess(values) as node:
            node.wait_until_ready()
            with Client() as client, Monitor() as monitor, ThreadPoolExecutor(32) as pool:
                if ask:
                    with suppress(EmptyError):
                        _search(client)  # which waits until the large model has loaded
                with _cameras(topics) as published:
                    started, process = time.monotonic(), psutil.Process(node.process.pid)
                    process.cpu_percent()
                    while (elapsed := time.monotonic() - started) < seconds:
                        if node.process.poll() is not None:
                            raise ShallowStreamError(f"the node exited after {elapsed:.0f} s")
                        if ask and elapsed >= (len(questions) + 1) * QUESTION_PERIOD:
                            questions.append(pool.submit(_ask, client, len(questions)))
                        if ask and elapsed >= (len(searches) + 1.7) * QUESTION_PERIOD:
                            searches.append(pool.submit(_search, client))
                        samples.append((elapsed, monitor.report()))
                        if on_progress is not None:
                            on_progress(elapsed)
                        time.sleep(0.5)
                cpu_percent = process.cpu_percent() / len(process.cpu_affinity())
                outcomes = [question.result() for question in questions]
                trips = [search.result() for search in searches if search.exception() is None]
                time.sleep(2)  # For a report that counts the last frames.
                final = monitor.report()
            return _summarise(
                seconds, samples, final, outcomes, trips, published[0], topics, cpu_percent, node.stop()
            )


def _ask(client: Client, number: int) -> tuple[float, float] | str:
    """Return the milliseconds until the answer and until the model started, or why there was no answer."""
    started = time.monotonic()
    try:
        answer = client.ask(_QUESTIONS[number % len(_QUESTIONS)])
    except ShallowStreamError as error:
        return f"{error.status}: {error}"
    return 1000 * (time.monotonic() - started), answer.timing.queue_ms


def _search(client: Client) -> float:
    started = time.monotonic()
    client.search("a cup of coffee")
    return 1000 * (time.monotonic() - started)


@contextmanager
def _cameras(topics: list[str]) -> Iterator[list[int]]:
    """Publish every camera until the context ends. The list holds the number of frames each has sent."""
    pictures = photographs()
    frames = [
        CompressedImage(
            format="jpeg", data=array("B", _panned(pictures[name], step / _FRAMES_PER_SCENE, (1280, 720)))
        )
        for name in _SCENES
        for step in range(_FRAMES_PER_SCENE)
    ]
    spinner, sent = Spinner(), [0]
    node = helper_node(spinner, "cameras")
    publishers = [node.create_publisher(CompressedImage, topic, RATE) for topic in topics]

    def publish() -> None:
        for number, publisher in enumerate(publishers):
            frame = frames[(sent[0] + number * len(frames) // len(topics)) % len(frames)]
            frame.header = to_ros.header(time.time_ns(), f"camera{number}")
            publisher.publish(frame)
        sent[0] += 1

    try:
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline and not all(item.get_subscription_count() for item in publishers):
            time.sleep(0.1)
        node.create_timer(1 / RATE, publish)
        spinner.start(node)
        yield sent
    finally:
        spinner.close()


def _summarise(
    seconds: float,
    samples: list[tuple[float, dict[str, Part]]],
    final: dict[str, Part],
    outcomes: list[tuple[float, float] | str],
    searches: list[float],
    published: int,
    topics: list[str],
    cpu_percent: float,
    exit_status: int,
) -> Soak:
    samples = [(elapsed, report) for elapsed, report in samples if report]
    cameras, balanced = {}, True
    for topic in topics:
        history = [(elapsed, _counts(report, topic)) for elapsed, report in samples]
        balanced &= all(2 * counts["received"] == sum(counts.values()) for _, counts in history)
        rises = [
            elapsed
            for (_, before), (elapsed, after) in itertools.pairwise(history)
            if after["indexed"] > before["indexed"]
        ]
        gap = max(later - earlier for earlier, later in itertools.pairwise([0.0, *rises, seconds]))
        cameras[topic] = CameraSoak(published=published, longest_gap=gap, **_counts(final, topic))

    def resident(start: float) -> float:
        window = [report for elapsed, report in samples if start <= elapsed / seconds <= start + 0.1]
        return statistics.median(
            float(report["engine"].values["resident_mb"]) for report in window or [final]
        )

    times = [outcome[0] for outcome in outcomes if isinstance(outcome, tuple)]
    waits = [outcome[1] for outcome in outcomes if isinstance(outcome, tuple)]
    memory, warm, end = final["memory"].values, resident(WARM_UP), resident(0.9)
    indexed = sum(camera.indexed for camera in cameras.values())
    warmed = (report["engine"].values for elapsed, report in samples if elapsed >= WARM_UP * seconds)
    delays = [float(values["searchable_p95_ms"]) for values in warmed if "searchable_p95_ms" in values]
    return Soak(
        seconds=seconds,
        asked=len(outcomes),
        answered=len(times),
        failures=tuple(outcome for outcome in outcomes if isinstance(outcome, str)),
        answer_p50_ms=statistics.median(times or [0.0]),
        answer_max_ms=max(times, default=0.0),
        question_wait_p95_ms=float(np.percentile(waits or [0.0], 95)),
        search_p95_ms=float(np.percentile(searches or [0.0], 95)),
        cameras=cameras,
        kept_percent=100 * indexed / max(indexed + sum(camera.dropped for camera in cameras.values()), 1),
        searchable_p95_ms=statistics.median(delays or [0.0]),
        backlog=int(memory["backlog"]),
        cpu_percent=cpu_percent,
        balanced=balanced,
        size_mb=float(memory["size_mb"]),
        max_size_mb=float(memory["max_size_mb"]),
        cold_keyframes=int(memory["cold_keyframes"]),
        thinned_keyframes=int(memory["thinned_keyframes"]),
        resident_warm_mb=warm,
        resident_end_mb=end,
        resident_growth_percent=100 * (end / warm - 1),
        exit_status=exit_status,
    )


def _counts(report: dict[str, Part], topic: str) -> dict[str, int]:
    return {name: int(report[f"camera {topic}"].values[name]) for name in _COUNTS}


def _panned(picture: Picture, pan: float, size: tuple[int, int]) -> bytes:
    """Return a JPEG of most of a picture, from its left edge at `pan` 0 to its right at 1."""
    height, width, _ = picture.shape
    span = round(0.85 * width)
    left = round(pan * (width - span))
    crop = picture[: max(round(0.85 * height), 1), left : left + span]
    return cv2.imencode(".jpg", cv2.cvtColor(cv2.resize(crop, size), cv2.COLOR_RGB2BGR))[1].tobytes()
