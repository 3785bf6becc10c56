"""`shallowstream replay`: publish a recording to a live node."""

from dataclasses import asdict
from pathlib import Path

import click
from tqdm import tqdm

from shallowstream_ros.cli.access import remote_access_option
from shallowstream_ros.cli.options import needing_ros
from shallowstream_ros.cli.output import echo, json_option, print_json
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.inputs.source import open_source


@click.command()
@click.argument("bag", type=click.Path(path_type=Path))
@click.option("--topic", "topics", multiple=True, help="A camera topic. Without any, every camera is played.")
@click.option("--pose-topic", default="", help="The pose topic. Without it, tf or the likeliest pose topic.")
@click.option("--trajectory-topic", default="", help="A nav_msgs/Path to play too.")
@click.option("--rate", default=1.0, show_default=True, help="The speed, as a multiple of real time.")
@click.option(
    "--wait/--no-wait", default=True, help="Start only once something subscribes and its model has loaded."
)
@click.option("--describe", is_flag=True, help="Only print the node parameters that suit this recording.")
@remote_access_option
@json_option
def command(
    bag: Path,
    topics: tuple[str, ...],
    pose_topic: str,
    trajectory_topic: str,
    rate: float,
    wait: bool,
    describe: bool,
    remote_access: str,
    as_json: bool,
) -> None:
    """Publish a bag's cameras, depth and poses, or a video, to a live node."""
    if not 0.001 <= rate <= 1000:
        raise InvalidError(f"--rate must be between 0.001 and 1000, not {rate}")
    source = open_source(bag, topics, pose_topic, trajectory_topic=trajectory_topic)
    with needing_ros("replay"):
        from shallowstream_ros.ros.confinement import reaching
        from shallowstream_ros.ros.tools.player import Player, layout_of

    layout, frames = layout_of(source), 0
    if not describe:
        with reaching(remote_access), Player(source) as player:
            if wait:
                where = " on this machine (see --remote-access)" if remote_access == "none" else ""
                topics_text = ", ".join(layout.image_topics)
                echo(f"Waiting for a node{where} that subscribes to {topics_text}", err=True)
                player.wait_for_listeners()
            bar = tqdm(player.play(rate), "Playing", source.frame_count, unit="frame", disable=None)
            frames = sum(1 for _ in bar)
    if as_json:
        given = {name: value for name, value in asdict(layout).items() if value != ()}
        print_json({**given, "frames": frames})
    elif describe:
        echo(f"image_topics: [{', '.join(layout.image_topics)}]\npose_topic: '{layout.pose_topic}'")
        if layout.depth_topics:
            echo(f"depth_topics: [{', '.join(layout.depth_topics)}]")
        if layout.detection_topics:
            echo(f"detection_topics: [{', '.join(layout.detection_topics)}]")
    else:
        echo(f"Played {frames} frames.")
