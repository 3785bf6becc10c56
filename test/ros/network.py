"""Two computers: private network namespaces, joined by one veth, with no route out."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from ros.robot import until

from shallowstream_ros.ros.tools.process import NodeProcess

PEER = [sys.executable, str(Path(__file__).with_name("peer.py"))]


class Computer:
    """Runs programs with ROS's defaults, and with shared memory of its own."""

    def __init__(self, stack, address, unshare):
        self.address = address
        # The namespaces last until this process's input closes.
        script = "mount -t tmpfs tmpfs /dev/shm && ip link set lo up && echo ready && exec cat"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        holder = subprocess.Popen([*unshare, "--net", "--mount", "sh", "-c", script], text=True, **pipes)
        stack.enter_context(holder)
        if not holder.stdout.readline():
            pytest.skip(f"private network namespaces cannot be made here: {holder.stderr.read().strip()}")
        self.pid = holder.pid

    def prefix(self, folder=None):
        enter = ["nsenter", f"--target={self.pid}", "--user", "--net", "--mount", "--preserve-credentials"]
        return [*enter, "env", f"--chdir={folder or Path.cwd()}"]

    def environment(self, **variables):
        ours = ("ROS_AUTOMATIC", "ROS_LOCALHOST", "ROS_STATIC", "ROS_DISCOVERY", "FAST", "SKIP_DEFAULT_XML")
        return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | variables

    def run(self, *command, **variables):
        command = [*self.prefix(), *map(str, command)]
        ended = subprocess.run(
            command, env=self.environment(**variables), capture_output=True, text=True, timeout=300
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def peer(self, *arguments, **variables):
        """Run one of peer.py's functions, and return its result."""
        return json.loads(self.run(*PEER, *arguments, **variables).splitlines()[-1])

    @contextmanager
    def running(self, *command, **variables):
        command = [*self.prefix(), *map(str, command)]
        with subprocess.Popen(command, env=self.environment(**variables)) as process:
            try:
                yield process
            finally:
                process.kill()

    def node(self, name, parameters, folder=None, **variables):
        return NodeProcess(parameters, name, env=self.environment(**variables), prefix=self.prefix(folder))


@contextmanager
def two_computers():
    for program in ("unshare", "nsenter", "ip"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    with ExitStack() as stack:
        first = Computer(stack, "10.0.0.1", ["unshare", "--user", "--map-root-user"])
        second = Computer(stack, "10.0.0.2", [*first.prefix(), "unshare"])
        try:
            first.run(
                "ip", "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", second.pid
            )
        except AssertionError as error:
            pytest.skip(f"a veth cannot be made here: {error}")
        for computer in (first, second):
            computer.run("ip", "address", "add", f"{computer.address}/24", "dev", "cable")
            computer.run("ip", "link", "set", "cable", "up")
        # A link runs up to a second after it is set up, and Fast DDS looks for interfaces only as it starts.
        until(lambda: all("state UP" in item.run("ip", "link", "show", "cable") for item in (first, second)))
        yield first, second
