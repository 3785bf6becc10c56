"""Keeps this process's ROS traffic on its own machine, which is what `remote_access: none` means.

ROS's own switches are not enough: with ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST a node still listens on every
interface. Fast DDS reads its profile once in a process, so this must come before the process's first node.
"""

import ipaddress
import os
import re
import socket
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import psutil
from rclpy.utilities import get_rmw_implementation_identifier

from shallowstream_ros.environment import environment
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.ros.connection import helper_node
from shallowstream_ros.ros.dds_profile import FILE_VARIABLES, closed_profile, over_loopback
from shallowstream_ros.ros.spinner import Spinner


class CannotConfineError(InvalidError):
    """The ROS set-up does not let a process be kept on its machine."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"remote_access is none, but ROS cannot be kept on this machine, since {cause}. "
            "Change that, or open it to the network with remote_access:=read (--remote-access read)"
        )


def reaching(remote_access: str) -> AbstractContextManager[None]:
    """Keep the nodes that a command makes within on this machine, unless `remote_access` opens them."""
    return on_this_machine() if remote_access == "none" else nullcontext()


@contextmanager
def on_this_machine() -> Iterator[None]:
    """Keep the nodes and processes that start within on this machine. A trial node shows that it holds."""
    with closed_environment():
        spinner = Spinner()
        try:
            with listening_on_loopback():
                spinner.start(helper_node(spinner, "trial"))
        finally:
            spinner.close()
        yield


@contextmanager
def closed_environment() -> Iterator[None]:
    """Set the variables with which Fast DDS uses only shared memory and loopback."""
    middleware = get_rmw_implementation_identifier()
    if "fastrtps" not in middleware and "fastdds" not in middleware:
        # Cyclone DDS on loopback is hidden from local programs too, and Zenoh's router relays for its nodes.
        raise CannotConfineError(f"that needs Fast DDS, and RMW_IMPLEMENTATION is {middleware}")
    if os.environ.get("ROS2_EASY_MODE"):
        raise CannotConfineError("ROS2_EASY_MODE chooses transports of its own")
    try:
        profile = closed_profile()
        servers = [_local_server(entry) for entry in os.environ.get("ROS_DISCOVERY_SERVER", "").split(";")]
    except InvalidError as error:
        raise CannotConfineError(str(error)) from None
    with tempfile.TemporaryDirectory(prefix="shallowstream-") as folder:
        file = Path(folder, "profile.xml")
        file.write_text(profile, encoding="utf-8")
        changes = {
            **dict.fromkeys(FILE_VARIABLES, str(file)),
            "SKIP_DEFAULT_XML_FILE": "1",
            "ROS_DISCOVERY_SERVER": ";".join(servers),
            # Any other range, and either of the next two, makes ROS add transports or peers to the profile's.
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
            "ROS_LOCALHOST_ONLY": "",
            "ROS_STATIC_PEERS": "",
        }
        with environment(changes):
            yield


@contextmanager
def listening_on_loopback() -> Iterator[None]:
    """Raise if what is made within listens beyond loopback, as Fast DDS does after rejecting a profile."""
    before = _open_addresses()
    yield
    if opened := _open_addresses() - before:
        raise CannotConfineError(f"Fast DDS did not take the profile, and listens on {min(opened)}")


def _local_server(entry: str) -> str:
    """Rewrite one entry of ROS_DISCOVERY_SERVER. An empty one stays, since a server's place is its id."""
    if not entry.strip():
        return ""
    parts = re.fullmatch(r"(?:UDPv4:\[)?([\w.-]+)\]?(:\d+)?", entry.strip())
    if parts is None:
        raise InvalidError(f"the discovery server {entry!r} is not reached by UDPv4")
    return over_loopback(parts[1]) + (parts[2] or "")


def _open_addresses() -> set[str]:
    """List this process's sockets that another computer could send to."""
    addresses = set()
    for item in psutil.net_connections():
        listens = item.status == psutil.CONN_LISTEN or (item.type == socket.SOCK_DGRAM and not item.raddr)
        if item.pid != os.getpid() or not listens or not item.laddr:
            continue
        if not ipaddress.ip_address(item.laddr.ip).is_loopback:
            addresses.add(f"{item.laddr.ip}:{item.laddr.port}")
    return addresses
