"""shallowstream place"""

import click

from shallowstream_ros.backend import Backend
from shallowstream_ros.cli.backend import backend_options
from shallowstream_ros.cli.options import parse_point, settings_options
from shallowstream_ros.cli.output import echo, json_option, print_json, print_table, where
from shallowstream_ros.requests import Place
from shallowstream_ros.types import Pose


@click.command("place")
@click.option(
    "--at", callback=parse_point, metavar="X,Y[,Z]", help="Its centre. Default: the robot's last pose."
)
@click.option("--frame", default="", help="The coordinate frame of --at. Default: that of the last pose.")
@click.option("--radius", type=float, default=0.0, help="Metres that it reaches. Default: 2.")
@click.option("--remove", is_flag=True, help="Remove the place of this name.")
@settings_options("map_frame", "map_id")
@backend_options("[NAME]", writes=True)
@json_option
def command(
    backend: Backend,
    text: str,
    at: tuple[float, float, float] | None,
    frame: str,
    radius: float,
    remove: bool,
    as_json: bool,
) -> None:
    """Name a place, or without NAME list them. While a node is writing the memory, use --node."""
    if frame and not at:
        raise click.UsageError("--frame goes with --at")
    places = backend.call(Place(text, Pose(frame, at) if at else None, radius, remove))
    if as_json:
        print_json({"places": places})
    elif places:
        print_table(
            [("name", "position", "radius"), *((p.name, where(p.pose), f"{p.radius:g} m") for p in places)]
        )
    else:
        echo("No place has a name yet.")
