"""`shallowstream doctor`: check this machine, and say how to mend what is wrong."""

from collections.abc import Iterator
from dataclasses import asdict

import click

from shallowstream_ros.cli.access import remote_access_option
from shallowstream_ros.cli.doctor.check import Check
from shallowstream_ros.cli.doctor.machine import check_device, check_disk, check_power
from shallowstream_ros.cli.doctor.memory import check_memory
from shallowstream_ros.cli.doctor.models import (
    check_answerer,
    check_detector,
    check_glance_model,
    check_model,
)
from shallowstream_ros.cli.doctor.python import check_python
from shallowstream_ros.cli.doctor.ros import check_ros
from shallowstream_ros.cli.options import settings_options
from shallowstream_ros.cli.output import echo, json_option, print_json
from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.faults import first_line
from shallowstream_ros.settings import DEFAULT_DETECTOR_MODEL, DEFAULT_GLANCE_MODEL, DEFAULT_MODEL, Settings


@click.command()
@click.option("--topic", "topics", multiple=True, help="A camera topic. Without any, all that are published.")
@click.option("--model", default=DEFAULT_MODEL, show_default=True, help="A Hugging Face name or a folder.")
@click.option("--glance-model", default=DEFAULT_GLANCE_MODEL, show_default=True, help="Likewise, or none.")
@click.option(
    "--detector-model", default=DEFAULT_DETECTOR_MODEL, show_default=True, help="Likewise, or none."
)
@click.option("--profile", default="", help="A profile made by `shallowstream calibrate`.")
@click.option("--answerer-url", default="", help="An OpenAI-compatible server to check.")
@click.option("--answerer-model", default="", help="The name of the vision model on that server.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
@click.option("--memory", default="", help="The memory's folder. The default is the node's.")
@click.option("--download", is_flag=True, help="Download the models that are not on this machine.")
@click.option("--seconds", default=3, type=click.IntRange(1, 600), help="How long to listen to the cameras.")
@settings_options(
    "depth_topics", "depth_unit", "camera_axes", "pose_topic", "tf_topic", "map_frame", "base_frame"
)
@remote_access_option
@json_option
def command(
    topics: tuple[str, ...],
    model: str,
    glance_model: str,
    detector_model: str,
    profile: str,
    answerer_url: str,
    answerer_model: str,
    device: str,
    memory: str,
    download: bool,
    seconds: int,
    settings: Settings,
    remote_access: str,
    as_json: bool,
) -> None:
    """Check Python, ROS, the device, the models, the disk and the cameras. Exits with 1 on a failure."""
    settings = settings.replace(
        model=model or DEFAULT_MODEL, profile=profile, device=device, memory_dir=memory
    )
    settings = settings.replace(
        answerer_url=answerer_url, answerer_model=answerer_model, remote_access=remote_access
    )
    checks = []
    for name, group in [
        ("python", check_python()),
        ("device", check_device(settings)),
        ("power", check_power()),
        ("model", check_model(settings, download)),
        ("glance model", check_glance_model(glance_model or DEFAULT_GLANCE_MODEL, download)),
        ("detector", check_detector(detector_model or DEFAULT_DETECTOR_MODEL, glance_model, download)),
        ("answerer", check_answerer(settings)),
        ("disk", check_disk(settings)),
        ("memory", check_memory(memory)),
        ("ros", check_ros(topics, seconds, settings)),
    ]:
        for check in _guarded(name, group):
            checks.append(check)
            if not as_json:
                echo(f"{check.result:<5}{check.name}: {check.detail}")
                if check.mend:
                    echo(f"     -> {check.mend}")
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
