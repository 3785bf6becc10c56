"""Every setting's default, bounds and help. ROS parameters and command options are made from these."""

import difflib
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.requests import MAX_EVIDENCE, MAX_TIMEOUT, MAX_TOKENS

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
DEFAULT_GLANCE_MODEL = "google/siglip2-base-patch16-224"
DEFAULT_DETECTOR_MODEL = "facebook/detr-resnet-50"
NO_MODEL = "none"
DEFAULT_MAP = "default"
NEW_MAP = "new"
MAX_TOPICS = 32

LIVE = "live"
"""Marks, in a field's metadata, a setting that can change while the node runs."""


def _as_list(value: object) -> object:
    """Take one value for a list, and leave out empty strings, which is how ROS spells an empty list."""
    values = [value] if isinstance(value, str | int | float) else value
    return [str(item) for item in values if item != ""] if isinstance(values, list | tuple) else values


Strings = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class Settings(BaseModel):
    """The settings of a memory and of the node around it. A bad one raises `InvalidError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str = Field(
        "",
        description="A Hugging Face model name or a folder. "
        f"Empty means the memory's own, or {DEFAULT_MODEL}.",
    )
    glance_model: str = Field(
        "",
        description="The SigLIP 2 model that makes keyframes searchable, as a name or a folder, or none. "
        f"Empty means the memory's own, or {DEFAULT_GLANCE_MODEL}.",
    )
    detector_model: str = Field(
        "",
        description="The DETR model that proposes things, as a name or a folder, or none. "
        f"Empty means {DEFAULT_DETECTOR_MODEL}.",
    )
    read_text: bool = Field(True, description="Read signs, labels and barcodes.")
    profile: str = Field(
        "", description="A profile made by `shallowstream calibrate`. Empty finds the model's own."
    )
    answerer_url: str = Field(
        "",
        description="An OpenAI-compatible server that writes the answers, such as http://localhost:8000/v1. "
        "Pictures are sent to it. Its key comes from SHALLOWSTREAM_ANSWERER_KEY, and OpenAI's own from "
        "OPENAI_API_KEY. Empty uses the local model.",
    )
    answerer_model: str = Field("", description="The name of the vision model on that server.")
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="auto, cpu, cuda or cuda:N.")
    threads: int = Field(0, ge=0, le=256, description="CPU threads for the model. 0 means one for each core.")
    cpu_share: Annotated[float, LIVE] = Field(
        0.5,
        ge=0.0,
        le=1.0,
        description="The share of the cores past which the node's shallow prefill waits. "
        "Questions and glances never wait for it.",
    )
    prefill: Annotated[Literal["auto", "all", "lazy"], LIVE] = Field(
        "auto",
        description="Which keyframes get the shallow prefill: all, lazy (none of them), "
        "or auto (all on a GPU; on a CPU each distinct view, and the rest in the node's spare time).",
    )
    exact: bool = Field(False, description="Turn off the tower's and the decoder's approximations.")
    preset: Literal["default", "fast"] = Field(
        "default", description="default, or fast, which indexes sooner and answers less well."
    )
    context_frames: int = Field(
        -1,
        ge=-1,
        le=128,
        description="Earlier keyframes that a frame attends to while indexed. -1 means the profile's choice.",
    )

    memory_dir: str = Field(
        "",
        description="The memory's folder. Empty means, for the node, one of its own under "
        "~/.ros/shallowstream, and for the library, one that is erased at exit.",
    )
    source: str = Field(
        "",
        description="The name of the robot or recording, which is kept with its keyframes. "
        "Empty means the node's namespace, or the recording's name.",
    )
    max_size_mb: Annotated[float, LIVE] = Field(
        0.0,
        ge=0.0,
        le=1e9,
        description="The memory's size budget in MiB, which the memory keeps. One below its size is refused. "
        "0 means the memory's own, or else one that follows the free disk and the RAM.",
    )
    when_full: Literal["auto", "thin", "stop"] = Field(
        "auto",
        description="What happens at the size budget: thin (old history thins), stop, "
        "or auto (a node thins, and the indexing of a recording stops).",
    )

    image_topics: Strings = Field(
        ("image_raw",), max_length=MAX_TOPICS, description="Camera topics, raw, compressed or H.264."
    )
    depth_topics: Strings = Field(
        (),
        max_length=MAX_TOPICS,
        description="Depth images or PointCloud2 topics, which give things their positions. "
        "A bag's are found without this.",
    )
    detection_topics: Strings = Field(
        (),
        max_length=MAX_TOPICS,
        description="vision_msgs/Detection2DArray topics of the robot's own detector, which takes the place "
        "of detector_model. A bag's are found without this, unless it is none.",
    )
    depth_unit: Strings = Field(
        (),
        description="The metres in one unit of a depth topic: TOPIC=0.00025, or 0.00025 for every image. "
        "Empty follows REP 118: whole numbers are millimetres, and floats are metres.",
    )
    rotation: Strings = Field(
        (),
        description="Degrees clockwise that turn a camera upright: TOPIC=90, or 90 for every camera. "
        "Empty takes them from tf.",
    )
    camera_axes: Strings = Field(
        (),
        description="The axes of the frame that a camera or depth topic names: optical (z forward) or body "
        "(x forward), as TOPIC=body, or body for every topic. Empty decides from tf.",
    )
    pose_topic: str = Field(
        "", description="An Odometry, PoseStamped or PoseWithCovarianceStamped topic. Empty uses tf."
    )
    tf_topic: str = Field(
        "",
        description="The tf topic, whose fixed transforms are on the same name with _static. "
        "Empty takes the nearest in the camera's namespace or the node's, and else /tf.",
    )
    trajectory_topic: str = Field(
        "", description="A nav_msgs/Path of the robot's optimised past poses, which keyframes then follow."
    )
    map_frame: str = Field("map", min_length=1, description="The fixed frame, whose poses outlast a restart.")
    map_id: Annotated[str, LIVE] = Field(
        "",
        max_length=200,
        description="The name of the map that the robot is in. What was seen in another gives no goal. "
        f"Empty means the memory's last, at first {DEFAULT_MAP}; {NEW_MAP} means another at each start.",
    )
    base_frame: str = Field(
        "base_link",
        min_length=1,
        description="The robot's frame in tf. Left at base_link, it is the frame that carries each camera.",
    )

    max_rate: Annotated[float, LIVE] = Field(
        1.0, ge=0.001, le=60.0, description="The most keyframes a second from one camera."
    )
    queue_length: Annotated[int, LIVE] = Field(
        8, ge=1, le=256, description="Keyframes of one camera that may wait. Past it the oldest is dropped."
    )
    lag_budget: Annotated[float, LIVE] = Field(
        5.0, ge=0.01, le=3600.0, description="Seconds from capture to indexed past which diagnostics warn."
    )

    max_evidence: Annotated[int, LIVE] = Field(
        3, ge=1, le=MAX_EVIDENCE, description="Frames shown to the model, where a question does not say."
    )
    max_tokens: Annotated[int, LIVE] = Field(
        64, ge=1, le=MAX_TOKENS, description="The longest answer in tokens, where a question does not say."
    )
    timeout: Annotated[float, LIVE] = Field(
        60.0, ge=0.01, le=MAX_TIMEOUT, description="Seconds that a request may take, where it does not say."
    )
    max_requests: Annotated[int, LIVE] = Field(
        8, ge=1, le=256, description="Requests of one kind that may be in hand. Any more get BUSY."
    )
    search_budget: Annotated[int, LIVE] = Field(
        512, ge=0, le=1_000_000, description="Keyframes that a search scores exactly. 0 scores them all."
    )

    remote_access: Literal["none", "read", "write"] = Field(
        "none",
        description="What other computers may do: none (ROS traffic stays on this machine), read (they may "
        "send frames and ask, and nobody may erase or lower what is kept) or write (they may do everything).",
    )
    autostart: bool = Field(True, description="Configure and activate the node without a lifecycle manager.")

    def __init__(self, **values: Any) -> None:
        for name in values.keys() - type(self).model_fields.keys():
            nearest = difflib.get_close_matches(name, type(self).model_fields, n=1, cutoff=0)[0]
            raise InvalidError(f"there is no setting '{name}'; did you mean '{nearest}'?")
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ")
            shown = re.sub(r"//[^/@]*@", "//...@", repr(first["input"]))  # an address may hold a password
            raise InvalidError(f"{first['loc'][0]} cannot be {shown}: {reason}") from None

    @field_validator("rotation")
    @classmethod
    def _check_rotation(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"(.+=)?\s*(0|-?90|180|270)", entry) for entry in entries):
            raise ValueError("each entry is TOPIC=DEGREES or DEGREES, with 0, 90, 180 or 270 degrees")
        return entries

    @field_validator("camera_axes")
    @classmethod
    def _check_axes(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"(.+=)?\s*(optical|body)", entry) for entry in entries):
            raise ValueError("each entry is TOPIC=AXES or AXES, with optical or body")
        return entries

    @field_validator("depth_unit")
    @classmethod
    def _check_unit(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        if not all(1e-6 <= float(entry.rpartition("=")[2]) <= 1000 for entry in entries):
            raise ValueError("each entry is TOPIC=METRES or METRES, from 0.000001 to 1000")
        return entries

    @field_validator("answerer_url")
    @classmethod
    def _check_address(cls, address: str) -> str:
        if not re.fullmatch(r"(https?://[^\s@?]+)?", address := address.strip()):
            raise ValueError("give an address such as http://localhost:8000/v1, with no key in it")
        return address

    def replace(self, **changes: Any) -> "Settings":
        """Return a checked copy with some settings changed."""
        return Settings(**{**self.model_dump(), **changes})

    def rotation_of(self, camera: str) -> int | None:
        """Return the degrees clockwise that turn this camera's images upright, if they are set."""
        degrees = value_for(self.rotation, camera)
        return int(degrees) % 360 if degrees else None


def value_for(entries: Iterable[str], topic: str) -> str:
    """Return a topic's value among entries of TOPIC=VALUE and VALUE, or nothing. Its own comes first."""
    found = ""
    for entry in sorted(entries, key=lambda entry: "=" in entry):
        name, _, value = entry.rpartition("=")
        if not name or names_camera(name.strip(), topic):
            found = value.strip()
    return found


def names_camera(name: str, camera: str) -> bool:
    """Tell whether a user's name means this camera: in full, or without its namespace or first slash."""
    return name.strip("/") == camera.strip("/") or (not name.startswith("/") and camera.endswith(f"/{name}"))
