"""`shallowstream doctor`: check this machine, and say how to mend what is wrong."""

import importlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import click

from shallowstream_ros.cli.output import json_option, print_json
from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.faults import first_line
from shallowstream_ros.settings import DEFAULT_GLANCE_MODEL, DEFAULT_MODEL, NO_GLANCE, Settings

_LIBRARIES = ("torch", "transformers", "safetensors", "numpy", "cv2", "av", "PIL", "anyio", "rosbags", "mcap")
_GOVERNOR = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
_LARGE_MESSAGE = 500_000
"""Bytes past which Fast DDS's default shared-memory segment overflows."""


@dataclass(frozen=True)
class Check:
    """One finding. `mend` says what to do about a warning or a failure."""

    name: str
    result: Literal["ok", "warn", "fail"]
    detail: str
    mend: str = ""


@click.command()
@click.option("--topic", "topics", multiple=True, help="A camera topic. Without any, all that are published.")
@click.option("--model", default=DEFAULT_MODEL, show_default=True, help="A Hugging Face name or a folder.")
@click.option("--glance-model", default=DEFAULT_GLANCE_MODEL, show_default=True, help="Likewise, or none.")
@click.option("--profile", default="", help="A profile made by `shallowstream calibrate`.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
@click.option("--memory", default="", help="The memory's folder. The default is that of the launch files.")
@click.option("--download", is_flag=True, help="Download the models that are not on this machine.")
@click.option("--seconds", default=3, type=click.IntRange(1, 600), help="How long to listen to the cameras.")
@json_option
def command(
    topics: tuple[str, ...],
    model: str,
    glance_model: str,
    profile: str,
    device: str,
    memory: str,
    download: bool,
    seconds: int,
    as_json: bool,
) -> None:
    """Check Python, ROS, the device, the model, the disk and the cameras. Exits with 1 on a failure."""
    settings = Settings(model=model or DEFAULT_MODEL, profile=profile, device=device, memory_dir=memory)
    checks = []
    for name, group in [
        ("python", _python()),
        ("device", _device(settings)),
        ("power", _power()),
        ("model", _model(settings, download)),
        ("glance model", _glance_model(glance_model or DEFAULT_GLANCE_MODEL, download)),
        ("disk", _disk(settings)),
        ("ros", _ros(topics, seconds)),
    ]:
        for check in _guarded(name, group):
            checks.append(check)
            if not as_json:
                click.echo(f"{check.result:<5}{check.name}: {check.detail}")
                click.echo(f"     -> {check.mend}\n" if check.mend else "", nl=False)
    failed = [check.name for check in checks if check.result == "fail"]
    if as_json:
        print_json({"ok": not failed, "checks": [asdict(check) for check in checks]})
    if failed:
        raise ShallowStreamError(f"these checks failed: {', '.join(failed)}")


def _guarded(name: str, group: Iterator[Check]) -> Iterator[Check]:
    """A broken install can fail in any way, and the other checks should still run."""
    try:
        yield from group
    except Exception as error:
        yield Check(name, "fail", first_line(error))


def _python() -> Iterator[Check]:
    yield Check("python", "ok", f"{platform.python_version()} at {sys.executable}")
    versions = []
    for name in _LIBRARIES:
        try:
            versions.append(f"{name} {getattr(importlib.import_module(name), '__version__', '')}".strip())
        except Exception as error:
            mend = f"run `{sys.executable} -m pip install .` in the checkout"
            yield Check(name, "fail", f"does not import: {first_line(error)}", mend)
    yield Check("libraries", "ok", ", ".join(versions))
    first = shutil.which("python3")
    if first is None or Path(first).parent.resolve() != Path(sys.executable).parent.resolve():
        mend = f"run `source {sys.prefix}/bin/activate` before ros2 launch or ros2 run"
        yield Check("node's python", "warn", f"the node would start with {first}, not this Python", mend)


def _device(settings: Settings) -> Iterator[Check]:
    import torch

    from shallowstream_ros.model.compute import Compute

    compute = Compute.choose(settings.device, exact=False)
    precision = str(compute.dtype).removeprefix("torch.")
    if compute.device.type == "cuda":
        free, total = (size / 2**30 for size in torch.cuda.mem_get_info(compute.device))
        name = torch.cuda.get_device_name(compute.device)
        yield Check("device", "ok", f"{name} in {precision}, {free:.1f} of {total:.1f} GiB free")
    elif settings.device == "auto" and (
        Path("/dev/nvidia0").exists() or Path("/etc/nv_tegra_release").exists()
    ):
        mend = "install a CUDA build of torch that suits the driver; on a Jetson, NVIDIA's own"
        yield Check(
            "device", "warn", f"there is an NVIDIA GPU, but torch {torch.__version__} cannot use it", mend
        )
    else:
        yield Check("device", "ok", f"CPU in {precision}, {torch.get_num_threads()} threads")


def _power() -> Iterator[Check]:
    if tool := shutil.which("nvpmodel"):
        output = subprocess.run([tool, "-q"], capture_output=True, text=True, timeout=10, check=False).stdout
        mode = next(
            (line.partition(":")[2].strip() for line in output.splitlines() if "Power Mode" in line), ""
        )
        if "MAXN" in mode:
            yield Check("power", "ok", f"mode {mode}")
        else:
            mend = (
                "for full speed, choose the MAXN mode with `sudo nvpmodel -m`, and run `sudo jetson_clocks`"
            )
            yield Check("power", "warn", f"mode {mode or 'unknown'}", mend)
    elif _GOVERNOR.exists():
        yield Check("power", "ok", f"CPU governor {_GOVERNOR.read_text().strip()}")
    else:
        yield Check("power", "ok", "this machine shows no power mode")


def _model(settings: Settings, download: bool) -> Iterator[Check]:
    from shallowstream_ros.encoders.profile import find_profile
    from shallowstream_ros.model.loading import find_checkpoint

    if not download and _needs_download(settings.model):
        mend = "check the name, and run `shallowstream doctor --download` while there is a network"
        yield Check("model", "warn", f"{settings.model} is not on this machine yet", mend)
        return
    yield Check("model", "ok", f"{settings.model} in {find_checkpoint(settings.model)}")
    try:
        profile = find_profile(settings.model, settings.profile)
        yield Check("profile", "ok", f"made for {profile.model}" if profile else "its published settings")
    except ShallowStreamError as error:
        yield Check("profile", "fail", str(error))


def _glance_model(name: str, download: bool) -> Iterator[Check]:
    from shallowstream_ros.model.loading import GLANCE_FAMILIES, find_checkpoint

    if name.lower() == NO_GLANCE:
        yield Check("glance model", "ok", "none")
    elif not download and _needs_download(name):
        mend = (
            "run `shallowstream doctor --download` while there is a network; without it, indexing is slower"
        )
        yield Check("glance model", "warn", f"{name} is not on this machine yet", mend)
    else:
        yield Check("glance model", "ok", f"{name} in {find_checkpoint(name, GLANCE_FAMILIES)}")


def _needs_download(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    if Path(name).expanduser().is_dir():
        return False
    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError:
        raise ShallowStreamError(f"'{name}' is neither a folder nor a Hugging Face model name") from None
    return not (isinstance(config, str) and any(Path(config).parent.glob("*.safetensors")))


def _disk(settings: Settings) -> Iterator[Check]:
    folder = Path(
        settings.memory_dir or f"{os.environ.get('ROS_HOME') or '~/.ros'}/shallowstream"
    ).expanduser()
    nearest = next(path for path in [folder.absolute(), *folder.absolute().parents] if path.exists())
    free_mb = shutil.disk_usage(nearest).free / 2**20
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        yield Check("disk", "fail", f"cannot write in {nearest}", "set memory_dir to a folder of your own")
    elif free_mb < settings.max_size_mb:
        mend = f"free some room, or set max_size_mb below that (its default is {settings.max_size_mb:.0f})"
        yield Check("disk", "warn", f"{free_mb:.0f} MiB free for {folder}", mend)
    else:
        yield Check("disk", "ok", f"{free_mb / 1024:.1f} GiB free for {folder}")


def _ros(topics: Sequence[str], seconds: int) -> Iterator[Check]:
    try:
        from shallowstream_ros.ros.tools import install
    except ImportError as error:
        # The library and most commands work without ROS.
        sourced = bool(os.environ.get("ROS_DISTRO"))
        mend = (
            "make the virtual environment from ROS's own Python, with --system-site-packages"
            if sourced
            else "for the node, source /opt/ros/*/setup.bash or use `./run exec`"
        )
        yield Check("ros", "fail" if sourced or topics else "warn", first_line(error), mend)
        return
    if fault := install.interfaces_fault():
        yield Check("interfaces", "fail", fault, "run `colcon build`, then `source install/setup.bash`")
        return
    yield Check("interfaces", "ok", "built")
    if not install.has_tf():
        yield Check("tf", "warn", "tf2_msgs is not installed", "install it, or set pose_topic")
    yield from _graph(topics, seconds)


def _graph(topics: Sequence[str], seconds: int) -> Iterator[Check]:
    from shallowstream_ros.ros.tools.graph import inspect_graph

    graph = inspect_graph(topics, seconds)
    where = f"{os.environ.get('ROS_DISTRO', 'ROS 2')} on {graph.middleware}, domain {graph.domain}"
    yield Check("ros", "ok", f"{where}; shallowstream nodes: {', '.join(graph.nodes) or 'none'}")
    if not graph.cameras:
        yield Check("cameras", "warn", "no camera topic is published", "start one, and check ROS_DOMAIN_ID")
    bad: Literal["warn", "fail"] = "fail" if topics else "warn"
    for camera in graph.cameras:
        name = f"camera {camera.topic}"
        detail = (
            f"{camera.type_name}, {'reliable' if camera.reliable else 'best effort'}, {camera.rate:.1f} Hz"
        )
        detail += f", {camera.size[0]}x{camera.size[1]}" if camera.size else ""
        large = "use its compressed topic, or see 'Large images' in docs/robot.md"
        if camera.problem:
            yield Check(name, bad, camera.problem, "choose a colour or mono topic: see docs/inputs.md")
        elif not camera.published:
            mend = (
                f"start its driver, or choose among those published: {', '.join(graph.published) or 'none'}"
            )
            yield Check(name, bad, "nothing publishes it", mend)
        elif not camera.rate:
            yield Check(name, bad, f"{detail}: no frame in {seconds} s", f"check its driver, or {large}")
        elif not camera.reliable and camera.message_bytes > _LARGE_MESSAGE:
            yield Check(name, "warn", f"{detail}: large best-effort images are often lost", large)
        else:
            yield Check(name, "ok", detail)
