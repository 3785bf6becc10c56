"""Reads a node's diagnostics."""

from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticArray

from shallowstream_ros.ros.connection import helper_node
from shallowstream_ros.ros.spinner import Spinner


@dataclass(frozen=True)
class Part:
    """One status of a report. `level` is 0 for OK, 1 for a warning and 2 for an error."""

    level: int
    message: str
    values: dict[str, str]


class Monitor:
    """Keeps the newest report of one node."""

    def __init__(self, node: str = "shallowstream") -> None:
        self.reports = 0
        """How many have arrived."""
        self._name = f"/{node.strip('/')}"
        self._report: dict[str, Part] = {}
        self._spinner = Spinner()
        listener = helper_node(self._spinner, "monitor")
        listener.create_subscription(DiagnosticArray, "/diagnostics", self._receive, 10)
        self._spinner.start(listener)

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: object) -> None:
        self._spinner.close()

    def report(self) -> dict[str, Part]:
        """Return the parts by name, such as "engine" or "camera /image_raw". It is empty at first."""
        return self._report

    def _receive(self, message: DiagnosticArray) -> None:
        report = {
            status.name.partition(": ")[2]: Part(
                status.level[0], status.message, {item.key: item.value for item in status.values}
            )
            for status in message.status
            if status.hardware_id == self._name
        }
        if report:
            self._report = report
            self.reports += 1
