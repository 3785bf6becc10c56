"""Options that several commands share. Those for settings are made from `Settings`."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import click

from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.fleet.cluster import LOCAL
from shallowstream_ros.requests import Scope
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import SECOND

Command = Callable[..., None]

MODEL = ("model", "glance_model", "detector_model", "read_text", "profile", "device", "threads", "exact")
READING = ("model", "glance_model", "device", "threads", "exact", "search_budget", "map_frame", "map_id")
ANSWERING = ("max_evidence", "max_tokens", "timeout", "answerer_url", "answerer_model")
INDEXING = (
    "prefill",
    "preset",
    "context_frames",
    "max_rate",
    "max_size_mb",
    "when_full",
    "rotation",
    "camera_axes",
    "depth_unit",
    "pose_topic",
    "trajectory_topic",
    "map_frame",
    "map_id",
    "base_frame",
)

memory_argument = click.argument("memory_dir", metavar="DIR", type=click.Path(path_type=Path))
topic_option = click.option("--topic", "topics", multiple=True, help="A camera topic. Default: every camera.")
ray_option = click.option(
    "--ray",
    "address",
    default="",
    metavar="ADDRESS",
    help="The Ray cluster to work on, such as auto or local.",
)


def shards_options(command: Command) -> Command:
    """Add the options that spread a fleet's indexes over Ray, and pass the command one `shards`."""

    @ray_option
    @click.option(
        "--workers", type=click.IntRange(1, 10_000), help="Actors for a fleet's indexes. Default: one a node."
    )
    @functools.wraps(command)
    def collected(address: str, workers: int | None, **values: Any) -> None:
        shards = None
        if address or (workers or 1) > 1:
            from shallowstream_ros.fleet.shards import RayShards  # which imports torch

            shards = RayShards(address or LOCAL, workers or 0)
        command(shards=shards, **values)

    return collected


@contextmanager
def needing_ros(what: str) -> Iterator[None]:
    """Wrap the imports of a command that needs ROS, to say what is missing in one line."""
    try:
        yield
    except ImportError as error:
        raise ShallowStreamError(
            f"{what} needs ROS 2 and the built package, but {sys.executable} says: {error}; "
            "source the workspace, or use ./run exec"
        ) from None


def settings_options(*names: str) -> Callable[[Command], Command]:
    """Add an option for each of these settings, and pass the command one `settings`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def collected(**values: Any) -> None:
            given = {name: value for name in names if (value := values.pop(name)) not in (None, ())}
            command(settings=Settings(**given), **values)

        for name in reversed(names):
            field = Settings.model_fields[name]
            kind: dict[str, Any] = {"type": type(field.default), "default": None}
            option = name.replace("_", "-")
            if field.default is True:
                option, kind = f"{option}/--no-{option}", {"default": None}
            elif field.default is False:
                kind = {"is_flag": True}
            elif isinstance(field.default, tuple):
                kind = {"multiple": True}
            default = f" Default: {field.default}." if field.default else ""
            click.option(f"--{option}", help=f"{field.description}{default}", **kind)(collected)
        return collected

    return decorate


def _stamp(context: click.Context, option: click.Parameter, text: str | None) -> int:
    try:
        return int(Decimal(text or 0) * SECOND)
    except (InvalidOperation, ValueError, OverflowError):
        raise click.BadParameter(f"'{text}' is not a stamp in seconds") from None


def parse_point(
    context: click.Context, option: click.Parameter, text: str | None
) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        numbers = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) not in (2, 3):
        raise click.BadParameter(f"'{text}' is not X,Y or X,Y,Z")
    return (*numbers, 0.0)[:3]


def scope_options(command: Command) -> Command:
    """Add the options that limit a request, and pass the command one `scope`."""

    @click.option("--camera", "cameras", multiple=True, help="Only this camera.")
    @click.option(
        "--source", "sources", multiple=True, help="Only this robot or recording, or folder of them."
    )
    @click.option("--id", "ids", type=int, multiple=True, help="Only this keyframe.")
    @click.option(
        "--start", "start_ns", callback=_stamp, metavar="STAMP", help="From this stamp, in seconds."
    )
    @click.option("--end", "end_ns", callback=_stamp, metavar="STAMP", help="Up to this stamp, in seconds.")
    @click.option("--last-seconds", type=float, default=0.0, help="Only this long before the newest frame.")
    @click.option(
        "--near", callback=parse_point, metavar="X,Y[,Z]", help="Only frames seen from near this point."
    )
    @click.option("--near-frame", default="", help="The frame of --near. Default: that of the newest pose.")
    @click.option("--radius", type=float, default=0.0, help="Metres around --near.")
    @functools.wraps(command)
    def collected(near: tuple[float, float, float] | None, **values: Any) -> None:
        if (near is None) != (not values["radius"]):
            raise click.UsageError("--near and --radius go together")
        names = ("cameras", "ids", "start_ns", "end_ns", "last_seconds", "near_frame", "radius", "sources")
        scope = Scope(near=near or (0.0, 0.0, 0.0), **{name: values.pop(name) for name in names})
        command(scope=scope, **values)

    return collected
