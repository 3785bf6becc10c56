"""Starts the node as a process of its own, for the demo, the benchmarks and the tests."""

import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml

from shallowstream_ros.environment import environment
from shallowstream_ros.errors import NotReadyError
from shallowstream_ros.ros.confinement import on_this_machine
from shallowstream_ros.ros.tools.monitor import Monitor


@contextmanager
def loopback() -> Iterator[None]:
    """Keep the ROS contexts and processes started within on this machine, in a domain of their own."""
    domain = str(random.SystemRandom().randrange(20, 100))
    with environment({"ROS_DOMAIN_ID": domain, "ROS_DISCOVERY_SERVER": ""}), on_this_machine():
        yield


class NodeProcess:
    """A node called `name`, with its output in a file. Leaving the context stops it.

    Unless `memory_dir` is among the parameters, its memory is erased then. `prefix` goes before its command.
    """

    def __init__(
        self,
        parameters: Mapping[str, object],
        name: str = "shallowstream",
        ros_args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
    ) -> None:
        self.name = name
        self._folder = tempfile.TemporaryDirectory(prefix="shallowstream-")
        file, self._log = Path(self._folder.name, "parameters.yaml"), Path(self._folder.name, "log")
        parameters = {"memory_dir": str(Path(self._folder.name, "memory")), **parameters}
        values = {
            key: (list(value) or [""]) if isinstance(value, tuple | list) else value
            for key, value in parameters.items()
        }
        file.write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}, allow_unicode=True), "utf-8")
        command = [
            sys.executable,
            "-m",
            "shallowstream_ros.ros.node.main",
            "--ros-args",
            "-r",
            f"__node:={name}",
        ]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*prefix, *command, "--params-file", str(file), *ros_args],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=env,
            )

    def __enter__(self) -> "NodeProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_until_ready(self, timeout: float = 3600.0, tick: Callable[[], object] = lambda: None) -> None:
        """Wait for the model, or raise `NotReadyError` as soon as the node exits or the loading fails."""
        deadline = time.monotonic() + timeout
        with Monitor(self.name) as monitor:
            while (engine := monitor.report().get("engine")) is None or engine.values.get("state") != "ready":
                if self.process.poll() is not None:
                    raise NotReadyError(f"the node exited: {self.output().strip().rpartition(chr(10))[2]}")
                if engine is not None and engine.values.get("state") == "failed":
                    raise NotReadyError(engine.message)
                if time.monotonic() > deadline:
                    raise NotReadyError(f"the node was not ready after {timeout:g} s")
                tick()
                time.sleep(0.1)

    def stop(self) -> int:
        """End the node as Ctrl-C would, and return its exit status."""
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()
