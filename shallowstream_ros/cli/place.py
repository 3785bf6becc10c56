"""shallowstream place"""

from pathlib import Path

import click

from shallowstream_ros.cli.options import memory_argument, parse_point, settings_options
from shallowstream_ros.cli.output import echo, json_option, print_json, print_table, where
from shallowstream_ros.requests import Place
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.fleet import FleetStore, require_readable
from shallowstream_ros.store.members import is_fleet
from shallowstream_ros.store.scopes import last_posed
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.places import Places
from shallowstream_ros.types import Pose


@click.command("place")
@memory_argument
@click.argument("name", default="")
@click.option(
    "--at", callback=parse_point, metavar="X,Y[,Z]", help="Its centre. Default: the robot's last pose."
)
@click.option("--frame", default="", help="The coordinate frame of --at. Default: that of the last pose.")
@click.option("--radius", type=float, default=0.0, help="Metres that it reaches. Default: 2.")
@click.option("--remove", is_flag=True, help="Remove the place of this name.")
@settings_options("map_frame")
@json_option
def command(
    memory_dir: Path,
    name: str,
    at: tuple[float, float, float] | None,
    frame: str,
    radius: float,
    remove: bool,
    settings: Settings,
    as_json: bool,
) -> None:
    """Name a place, or without NAME list them. While a node writes the memory, call its ~/place."""
    if frame and not at:
        raise click.UsageError("--frame goes with --at")
    require_readable(folder := memory_dir.expanduser())
    with FleetStore(folder) if is_fleet(folder) else Store(folder, read_only=not name.strip()) as store:
        here = last.pose if (last := last_posed(store)) else None
        pose = Pose(frame or (here.frame_id if here else settings.map_frame), at) if at else None
        places = Places(store, settings.map_frame).apply(Place(name, pose, radius, remove), here)
    if as_json:
        print_json({"places": places})
    elif places:
        print_table(
            [("name", "position", "radius"), *((p.name, where(p.pose), f"{p.radius:g} m") for p in places)]
        )
    else:
        echo("No place has a name yet.")
