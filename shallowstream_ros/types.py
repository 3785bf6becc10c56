"""Plain data: what goes into a memory and what comes out. Stamps are integer nanoseconds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.errors import InvalidError

if TYPE_CHECKING:
    from shallowstream_ros.corrections import Anchor

SECOND = 1_000_000_000
WALL_CLOCK_NS = 1_000_000_000 * SECOND
"""September 2001. An earlier stamp counts from a boot, or from the start of a simulation or a video."""

Picture: TypeAlias = NDArray[np.uint8]
"""RGB pixels, [height, width, 3]."""
Depth: TypeAlias = NDArray[Any]
"""Distances along the optical axis, [height, width]: floats in metres, or integers in millimetres.

Zero, NaN and infinity are unknown.
"""


@dataclass(frozen=True)
class Pose:
    """Where the robot was, in the coordinate frame `frame_id`. The quaternion is x, y, z, w."""

    frame_id: str
    position: tuple[float, float, float]
    orientation: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        """Hold plain floats, whatever kind of numbers was given. Raises `InvalidError`."""
        for name, length in (("position", 3), ("orientation", 4)):
            try:
                numbers = tuple(map(float, getattr(self, name)))
            except (TypeError, ValueError, OverflowError):
                numbers = ()
            if len(numbers) != length or not all(map(math.isfinite, numbers)):
                raise InvalidError(f"a pose's {name} must be {length} finite numbers")
            object.__setattr__(self, name, numbers)


@dataclass(frozen=True)
class Optics:
    """A camera's calibration for pictures of one size, as in sensor_msgs/CameraInfo, and its place."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    mount: Pose
    """The optical frame (x right, y down, z forward) in the robot's own frame, when the picture was taken."""
    distortion: tuple[float, ...] = ()
    model: str = "plumb_bob"
    """plumb_bob, rational_polynomial or equidistant."""


@dataclass(frozen=True)
class Region:
    """A rectangle in the camera's own pixels."""

    x_offset: int = 0
    y_offset: int = 0
    width: int = 0
    height: int = 0


@dataclass(frozen=True)
class Detection:
    """A box from the robot's own detector, with its class's name and its score from 0 to 1."""

    region: Region
    label: str = ""
    score: float = 1.0


@dataclass(frozen=True)
class Frame:
    """One camera image.

    A field that may be a function is called only if the frame is looked at, and from any thread. One for an
    image, optics or depth raises `FrameError` to say why it fails.
    """

    camera: str
    stamp_ns: int
    image: Picture | Callable[[], Picture]
    frame_id: str = ""
    pose: Pose | Callable[[], Pose | None] | None = None
    received_ns: int = 0
    """When it was received or logged, by one clock for all cameras; 0 if that is not known."""
    optics: Optics | Callable[[], Optics | None] | None = None
    depth: Depth | Callable[[], Depth | None] | None = None
    """Aligned to the image, at any scale. It is kept only with a pose and optics."""
    no_pose: str | Callable[[], str] = ""
    """Why there is no pose, if there is none."""
    digest: int = 0
    """A signed 64-bit hash by which a recorded frame is known in any copy of its recording; 0 for none."""
    after_damage: bool = False
    """Whether a part of its recording that could not be read lies between it and its camera's last frame."""
    rotation: int | Callable[[], int] = 0
    """Degrees clockwise that turn the image upright, unless the setting `rotation` names its camera."""
    anchor: "Anchor | Callable[[], Anchor | None] | None" = None
    """Bags and the node give this, so that the pose follows what their localiser learns later."""
    detections: Sequence[Detection] | Callable[[], Sequence[Detection] | None] | None = None
    """What the robot's own detector found in it, which takes the place of `detector_model` for this frame."""

    def picture(self) -> Picture:
        return self.image() if callable(self.image) else self.image

    def locate(self) -> Pose | None:
        return self.pose() if callable(self.pose) else self.pose


@dataclass(frozen=True)
class Evidence:
    """A remembered frame. `id` is 0 for a camera's newest frame if that is not a keyframe."""

    id: int
    run: int
    camera: str
    frame_id: str
    width: int
    height: int
    stamp_ns: int
    last_seen_ns: int
    offset: float
    """Seconds from the memory's first frame."""
    event: int = 0
    score: float = 0.0
    recent: bool = False
    pose: Pose | None = None
    region: Region = Region()
    image: bytes | None = None
    """A JPEG of the whole view, upright and scaled down, when it was asked for."""
    rotation: int = 0
    """Degrees clockwise by which the camera's pixels were turned to make `image`."""
    source: str = ""
    """The robot or recording that it came from."""


@dataclass(frozen=True)
class Timing:
    """Milliseconds. `first_token_ms` and `total_ms` count from the request's arrival."""

    queue_ms: float = 0.0
    gate_ms: float = 0.0
    search_ms: float = 0.0
    prefill_ms: float = 0.0
    first_token_ms: float = 0.0
    total_ms: float = 0.0


class Verdict(IntEnum):
    """What the memory concludes. NONE is for a reply that is neither a yes nor a no."""

    NONE = 0
    YES = 1
    NO = 2
    UNKNOWN = 3


@dataclass(frozen=True)
class Gap:
    """A span of one camera that the memory lacks. "Not seen" holds only outside the gaps."""

    camera: str
    start_ns: int
    end_ns: int
    cause: str
    """thinned, dropped, damaged, silent, or pending (not yet indexed)."""
    offset: float = 0.0
    """Seconds from the memory's first frame to its start."""
    missing: float = 0.0
    """How many of its seconds are lacking. It is less than its length where some frames remain in it."""
    source: str = ""


@dataclass(frozen=True)
class Answer:
    """The reply to a question. `evidence` is what the model was shown, best match first."""

    text: str
    choice: int
    retrieved: bool
    gate_score: float
    found: bool
    seen: float
    indexed_until_ns: int
    evidence: tuple[Evidence, ...]
    timing: Timing
    left_out: tuple[str, ...] = ()
    """The memories of a fleet that it had to do without, each as "name: cause". With any, it is partial."""
    verdict: Verdict = Verdict.NONE
    confidence: float = 0.0
    """The chance that the reply is right. `seen` is the chance that the thing was there."""
    understood: str = ""
    """The question as it was read."""
    unread: tuple[str, ...] = ()
    """The words that could not be used."""
    sightings: tuple["Sighting", ...] = ()
    pending: int = 0
    """Keyframes that have arrived and are not searchable yet."""
    gaps: tuple[Gap, ...] = ()
    """The spans of the scope that the memory lacks."""
    subject: str = ""
    """The thing that was seen, which "it" means in a follow-up. Empty if there is none, or several."""


@dataclass(frozen=True)
class SearchResult:
    """The reply to a search."""

    found: bool
    seen: float
    indexed_until_ns: int
    evidence: tuple[Evidence, ...]
    timing: Timing
    left_out: tuple[str, ...] = ()
    """The memories of a fleet that it had to do without, each as "name: cause". With any, it is partial."""
    pending: int = 0
    """Keyframes that have arrived and are not searchable yet."""


@dataclass(frozen=True)
class Sighting:
    """A span of time in which a thing was in view, and its best frame."""

    evidence: Evidence
    start_ns: int
    end_ns: int
    confidence: float
    source: str = ""
    place: str = ""
    """The named place that it is in, if any."""
    position: tuple[float, float, float] | None = None
    """The thing's own, in the coordinate frame of `evidence.pose`. It needs depth."""
    goal: Pose | None = None
    """A pose that the robot has held, near the thing and turned to face it."""
    no_goal: str = ""
    """Why there is no goal, if there is none."""
    thing: int = 0
    """The id of the thing, or 0 where it is not followed as one."""
    gone: bool = False
    """Whether its spot has since been in view without it."""
    checked_ns: int = 0
    """When its spot was last looked at."""
    no_position: str = ""
    """Why there is no position, if there is none."""
    goal_distance: float = 0.0
    """Metres along the floor from the goal to the position; 0 without both."""


@dataclass(frozen=True)
class FindResult:
    """The reply to a `Find`. Its `verdict` is UNKNOWN if every sighting, or their absence, is in doubt."""

    indexed_until_ns: int
    sightings: tuple[Sighting, ...]
    timing: Timing
    left_out: tuple[str, ...] = ()
    """The memories of a fleet that it had to do without, each as "name: cause". With any, it is partial."""
    verdict: Verdict = Verdict.NONE
    pending: int = 0
    """Keyframes that have arrived and are not searchable yet."""
    gaps: tuple[Gap, ...] = ()
    """The spans of the scope that the memory lacks."""


class ThingState(IntEnum):
    """A thing is GONE once its spot has been in clear view without it. Not having looked is not gone."""

    PRESENT = 0
    GONE = 1


@dataclass(frozen=True)
class Thing:
    """One object, as it was last seen."""

    id: int
    name: str
    """What it most looks like. It can be asked for by any other name too."""
    state: ThingState
    checked_ns: int
    """When its spot was last looked at."""
    size: tuple[float, float, float] | None
    """Metres: its width as it was seen, twice, and its height. It needs depth."""
    sighting: Sighting
    """When it was first and last seen, its best frame, and its place, position and goal."""
    taught: bool = False
    """Whether a user gave it its name."""
    note: str = ""
    text: str = ""
    """What was read on it."""


@dataclass(frozen=True)
class ThingsResult:
    """The reply to a `Things`."""

    indexed_until_ns: int
    things: tuple[Thing, ...]
    pending: int = 0
    """Keyframes that have not been searched for things yet."""
    more: bool = False
    """Whether `max_results` has left some out."""
    left_out: tuple[str, ...] = ()
    """The memories of a fleet that it had to do without, each as "name: cause". With any, it is partial."""
    history: tuple[Sighting, ...] = ()
    """For a thing that was asked for by its id, each visit on which it was seen, the latest first."""


class ChangeKind(IntEnum):
    """MOVED is the same thing, by its look, at a new spot. ALTERED is another look at the same spot."""

    APPEARED = 0
    GONE = 1
    MOVED = 2
    ALTERED = 3


@dataclass(frozen=True)
class Change:
    """What has become of one thing, with its spot marked in a frame from before and one from after."""

    kind: ChangeKind
    thing: Thing
    place: str
    before: Evidence
    after: Evidence
    old_position: tuple[float, float, float] | None
    """Where it was, in the coordinate frame of `before.pose`. None if it was not there, or without depth."""
    new_position: tuple[float, float, float] | None
    """Where it is, in that of `after.pose`."""
    confidence: float


@dataclass(frozen=True)
class ChangesResult:
    """The reply to a `Changes`. Nothing is known of what was not seen again."""

    indexed_until_ns: int
    since_ns: int
    """The stamp that the changes count from."""
    changes: tuple[Change, ...]
    coverage: float
    """The share of the views of the round before `since_ns` that were seen again. 0 if there was none."""
    not_revisited: tuple[str, ...] = ()
    """The named places that were not, and then the other parts of the route, in words."""
    pending: int = 0
    """Keyframes that have not been searched for things yet."""
    left_out: tuple[str, ...] = ()
    """The memories of a fleet that it had to do without, each as "name: cause". With any, it is partial."""


@dataclass(frozen=True)
class NamedPlace:
    """All that is within `radius` metres of a pose."""

    name: str
    pose: Pose
    radius: float


@dataclass(frozen=True)
class Alert:
    """The state of a watch, and the frame that last changed it."""

    name: str
    condition: str
    active: bool = False
    confidence: float = 0.0
    evidence: Evidence | None = None
    unknown: bool = False
    """Whether its cameras are silent, or too many of their keyframes went unchecked, to trust `active`."""


@dataclass(frozen=True)
class Camera:
    """A camera that the memory has frames of, or that its node listens to."""

    name: str
    sending: bool = False
    """Whether its frames are arriving. Only a node can tell."""
    followed: bool = False
    """Whether a node listens to it. The memory may also hold cameras that the robot no longer has."""


@dataclass(frozen=True)
class OverviewResult:
    """The reply to an `Overview`."""

    live: bool
    """Whether a running node gave it."""
    edition: str
    """It changes when anything is forgotten. A client must then drop the pictures that it holds."""
    indexed_until_ns: int
    cameras: tuple[Camera, ...]
    sources: tuple[str, ...]
    keyframes: int
    pending: int
    """Keyframes that have arrived and are not searchable yet."""
    unannotated: int
    """Keyframes that have not been searched for things yet."""
    keeps_things: bool
    """Without a glance model that has been calibrated, it keeps none."""
    size_bytes: int
    budget_bytes: int
    fault: str
    """What is wrong with the model, the store or a thread, if anything is."""
    alerts: tuple[Alert, ...]
    """The last few that were raised, the latest first."""
    left_out: tuple[str, ...] = ()
    """The memories of a fleet that it had to do without, each as "name: cause". With any, it is partial."""


@dataclass(frozen=True)
class Round:
    """One pass over the route."""

    number: int
    """The memory's first is 1."""
    start_ns: int
    end_ns: int
    offset: float
    """Seconds from the memory's first frame to its start."""
    duration: float


@dataclass(frozen=True)
class Level:
    """One floor of one map, or of one run's odometry. Positions compare only within one."""

    frame_id: str
    map_id: str
    """Empty for odometry."""
    height: float
    """The z of its lowest pose."""
    runs: tuple[int, ...]
    """Those whose poses are in its map, or the one whose odometry it is."""
    current: bool
    """Whether the robot can drive to its poses now."""
    places: tuple[NamedPlace, ...]


@dataclass(frozen=True)
class Waypoint:
    """A keyframe on the route."""

    id: int
    run: int
    camera: str
    stamp_ns: int
    offset: float
    level: int = -1
    """An index into the levels, or -1 if it has no pose."""
    x: float = 0.0
    y: float = 0.0
    heading: float = 0.0
    """Radians anticlockwise from the x axis."""


@dataclass(frozen=True)
class RouteResult:
    """The reply to a `Route`."""

    waypoints: tuple[Waypoint, ...]
    """In order of time."""
    keyframes: int
    """How many there are. If that is more than the waypoints, those are taken at even steps."""
    levels: tuple[Level, ...]
    gaps: tuple[Gap, ...]
    left_out: tuple[str, ...] = ()
    """The memories of a fleet that it had to do without, each as "name: cause". With any, it is partial."""


@dataclass(frozen=True)
class IndexReport:
    """What became of the frames of one call to `VisualMemory.index`."""

    frames_received: int
    frames_skipped: int
    frames_rejected: int
    frames_indexed: int
    seconds: float


@dataclass(frozen=True)
class MemoryInfo:
    """What a memory holds."""

    model: str
    format_version: int
    keyframes: int
    events: int
    cameras: tuple[str, ...]
    runs: int
    duration: float
    """Seconds from the first frame to the last."""
    indexed_until_ns: int
    size_bytes: int
    cold_keyframes: int
    """Keyframes that gave up their embeddings to the size budget."""
    thinned_keyframes: int
    """Keyframes that the size budget has merged or removed so far."""
    uuid: str = ""
    """Tells this memory from any other. Empty for format 1, until a writer has opened it."""
    glance_model: str = ""
    backlog: int = 0
    """Keyframes that are searchable, and have not had their shallow prefill yet."""
    searchable_ms: float = 0.0
    """How long a keyframe lately took from its arrival until it was searchable: the median."""
    posed_keyframes: int = 0
    depth_keyframes: int = 0
    no_pose: dict[str, int] = field(default_factory=dict, hash=False)
    """How many keyframes have no pose, by cause, the commonest first."""
    no_depth: dict[str, int] = field(default_factory=dict, hash=False)
    """The same for depth, of keyframes that have a pose and whose camera gives depth."""
    sources: tuple[str, ...] = ()
    memories: int = 1
    """How many a fleet is made of, apart from those left out."""
    left_out: tuple[str, ...] = ()
    """The memories of a fleet that it had to do without, each as "name: cause". With any, it is partial."""
    budget_bytes: int = 0
    """The size budget that it was last written with; 0 if it has none yet."""
    gaps: tuple[Gap, ...] = ()
    """The spans that it lacks, oldest first."""
    maps: tuple[str, ...] = ()
    """The values of `map_id` that its runs had."""
    corrections: int = 0
    """How often a localiser's correction has moved keyframes."""
    things: int = 0
    unannotated: int = 0
    """Keyframes that have not been searched for things yet."""
    forgettings: int = 0
    """How often something has been forgotten."""
