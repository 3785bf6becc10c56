"""Refuses the requests that would erase or lower what the node keeps, where they may not."""

from collections.abc import Iterable
from pathlib import Path

from lifecycle_msgs.msg import Transition
from rclpy.node import Node

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.requests import Place, Teach, Watch
from shallowstream_ros.ros.connection import count_nodes
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.budget import MIB
from shallowstream_ros.store.lessons import load_lessons
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.tracks import Lesson
from shallowstream_ros.store.watches import load_watches
from shallowstream_ros.types import MemoryInfo, NamedPlace

_STARTING = {"configure": Transition.TRANSITION_CONFIGURE, "activate": Transition.TRANSITION_ACTIVATE}
_KEEP_MORE_WHEN_HIGHER = ("max_rate", "queue_length", "cpu_share")


class Access:
    """Each check raises `InvalidError`. ROS does not tell who is calling, so all are treated alike."""

    def __init__(self, node: Node, settings: Settings) -> None:
        self._node = node
        self._remote_access = settings.remote_access
        self._folder = Path(settings.memory_dir).expanduser()

    def check_loss(self, what: str) -> None:
        """Check a request that loses something. `what` names it, such as "forgetting"."""
        if self._remote_access == "read":
            raise InvalidError(f"{what} is refused, since remote_access is read; none and write allow it")
        # A request goes to every node of the name that it was sent to.
        name = self._node.get_fully_qualified_name()
        if count_nodes(self._node, name) > 1:
            raise InvalidError(f"{what} is refused, since another node is called {name} too; rename one")

    def check_place(self, request: Place, places: Iterable[NamedPlace]) -> None:
        if request.remove:
            self.check_loss("removing a place")
        elif any(request.name.casefold().split() == place.name.casefold().split() for place in places):
            self.check_loss("replacing a place")

    def check_watch_change(self, request: Watch) -> None:
        """Check a request that names a standing watch. A client may set one again as it is, at each start."""
        if not request.condition.strip():
            self.check_loss("removing a watch")
            return
        with Store(self._folder, read_only=True) as store:
            kept = [watch for watch, _ in load_watches(store) if watch.name == request.name]
        if any(_terms(watch) != _terms(request) for watch in kept):
            self.check_loss("replacing a watch")

    def check_lesson(self, request: Teach) -> None:
        """A name that is rejected hides a thing from those who ask for it, so that is a loss too."""
        with Store(self._folder, read_only=True) as store:
            old = load_lessons(store, [request.id]).get(request.id, Lesson())
        pairs = (old.name, " ".join(request.name.split())), (old.note, request.note.strip())
        if request.reset or request.reject or any(kept and new and kept != new for kept, new in pairs):
            self.check_loss("rejecting a name, or replacing what was taught")

    def check_transition(self, transition: Transition) -> None:
        # rclpy goes by the label where there is one.
        starts = transition.label in _STARTING if transition.label else transition.id in _STARTING.values()
        if not starts:
            self.check_loss("a transition that stops recording")

    def check_settings(self, old: Settings, new: Settings, memory: MemoryInfo | None) -> None:
        """`memory` is None until it is open."""
        for name in _KEEP_MORE_WHEN_HIGHER:
            if getattr(new, name) < getattr(old, name):
                self.check_loss(f"lowering {name}")
        if new.prefill not in (old.prefill, "all"):
            self.check_loss("lowering prefill")
        if new.max_size_mb == old.max_size_mb:
            return
        if memory is None:
            self.check_loss("changing max_size_mb before the memory is open")
        # A full memory is a little over its budget, and may be given that budget again.
        elif 0 < new.max_size_mb * MIB < min(memory.size_bytes, memory.budget_bytes or memory.size_bytes):
            raise InvalidError(
                f"max_size_mb cannot be {new.max_size_mb:g}, since the memory holds "
                f"{memory.size_bytes / MIB:.1f} MiB; to shrink it, call ~/thin or run `shallowstream thin`"
            )
        elif (new.max_size_mb * MIB or memory.budget_bytes) < (old.max_size_mb * MIB or memory.budget_bytes):
            self.check_loss("lowering max_size_mb")


def _terms(watch: Watch) -> tuple[str, list[str], float]:
    return watch.condition, list(watch.cameras), watch.min_duration
