"""The option that lets a command's ROS traffic leave this machine."""

import click

remote_access_option = click.option(
    "--remote-access",
    type=click.Choice(["none", "read", "write"]),
    default="none",
    show_default=True,
    help="none keeps this command's ROS traffic on this machine. read and write let it reach others.",
)
