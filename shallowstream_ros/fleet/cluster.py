"""Joins a Ray cluster, or starts a local one that nothing outside this machine hears from or can reach."""

import logging
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache
from typing import Any, TextIO, cast
from urllib.parse import urlsplit

from shallowstream_ros.environment import environment
from shallowstream_ros.errors import InvalidError, ShallowStreamError
from shallowstream_ros.faults import first_line

LOCAL = "local"

_PATIENCE = 10.0  # seconds
_OBJECT_STORE = 2**27  # bytes; only probes, ids and profiles go through it
_THIS_MACHINE = ("127.0.0.1", "localhost", "::1")
# Despite its name, this holds on Linux. With 0, the node's address is 127.0.0.1, each server binds to that,
# and none finds its address by a route to 8.8.8.8. Ray reads it when it is imported.
_CLUSTERS = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
_PROXIES = ("http_proxy", "no_proxy")


class _WithoutRay:
    """Standard output, which is for results. Ray's threads would print the cluster's errors on it."""

    def __init__(self, output: TextIO) -> None:
        self._output = output

    def __getattr__(self, name: str) -> Any:
        return getattr(
            sys.stderr if threading.current_thread().name.startswith("ray_") else self._output, name
        )


def import_ray() -> Any:
    try:
        import ray
    except ImportError:
        raise ShallowStreamError(
            f"--workers and --ray need Ray; install it with: {sys.executable} -m pip install ray"
        ) from None
    return ray


@cache
def _import_confined() -> None:
    if "ray" in sys.modules and os.environ.get(_CLUSTERS) != "0":
        raise InvalidError(
            f"Ray was imported without {_CLUSTERS}=0, so a local one would listen on the network; "
            "set that first, or start Ray yourself with ray.init"
        )
    with environment({_CLUSTERS: "0"}):
        import_ray()


@contextmanager
def confined() -> Iterator[dict[str, Any]]:
    """Keep the nodes that start within this to loopback. Yields the arguments to start each with.

    With its dashboard and its statistics off, Ray still asks three clouds' metadata addresses where it is
    running, and has no option against that. So its processes are given a proxy that refuses everything.
    """
    _import_confined()
    variables = {
        _CLUSTERS: "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "http_proxy": f"http://127.0.0.1:{_refusing_socket().getsockname()[1]}",
        "no_proxy": ",".join(_THIS_MACHINE),
    }
    with environment(variables):
        yield {"include_dashboard": False, "resources": {"TPU": 0}, "object_store_memory": _OBJECT_STORE}


@cache
def _refusing_socket() -> socket.socket:
    """It holds a port, and never listens."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held


@contextmanager
def connected(address: str, cpus: int) -> Iterator[Any]:
    """Yield the `ray` module. LOCAL starts a Ray with so many CPUs. A program's own connection is kept."""
    if "ray" in sys.modules and import_ray().is_initialized():
        yield import_ray()
        return
    if address.startswith("ray://"):
        raise InvalidError(
            f"'{address}' is Ray Client's address, and the files must be the cluster's own; "
            "run this on one of its nodes, with --ray auto"
        )
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(cast(TextIO, _WithoutRay(sys.stdout))))
        with ExitStack() as starting:
            options: dict[str, Any] = {}
            if address == LOCAL:
                # The workers get the user's own proxy back, for models and for an answerer's server.
                own = {name: os.environ.get(name, os.environ.get(name.upper(), "")) for name in _PROXIES}
                options = starting.enter_context(confined()) | {
                    "num_cpus": cpus,
                    "runtime_env": {"env_vars": own},
                }
            elif _reach(address) in _THIS_MACHINE:
                starting.enter_context(confined())
            ray = import_ray()
            stack.callback(_shut_down, ray)
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
            except Exception as error:  # its failures to connect share no narrower type
                raise ShallowStreamError(f"cannot use Ray at '{address}': {first_line(error)}") from error
        yield ray


def _shut_down(ray: Any) -> None:
    with redirect_stdout(sys.stderr):  # it prints the errors that it has held back as repeats
        ray.shutdown()


def cpus_by_node(ray: Any) -> dict[str, int]:
    """Return the CPUs of each live node that has some, by its id."""
    cpus = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]}
    if not any(cpus.values()):
        raise ShallowStreamError("the Ray cluster has no node with a CPU to work on")
    return {node: count for node, count in cpus.items() if count}


def _reach(address: str) -> str | None:
    """Return an address's host, once that has answered. Ray would go on trying for many minutes."""
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        if parts.port:
            socket.create_connection((parts.hostname, parts.port), _PATIENCE).close()
    except (OSError, ValueError) as error:
        raise ShallowStreamError(f"cannot reach Ray at '{address}': {first_line(error)}") from error
    return parts.hostname
