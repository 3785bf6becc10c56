"""What a fleet keeps in its own folder, so as not to work it out again. Losing it costs only time.

These files hold counts, times, ids and boxes, and the names of sources and cameras. They hold nothing that
was seen, read or taught, so forgetting in a member leaves none of that here.
"""

from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError

from shallowstream_ros.outputs import write_private

T = TypeVar("T")

_PREFIX = ".catalogue-"


class FleetFile(Generic[T]):
    def __init__(self, fleet: Path, name: str, kind: type[T]) -> None:
        self._path = fleet / f"{_PREFIX}{name}.json"
        self._adapter = TypeAdapter(kind)

    def load(self) -> T | None:
        """Return None if it is missing, damaged, or of another release's form."""
        with suppress(OSError, ValueError):
            return self._adapter.validate_json(self._path.read_bytes())
        return None

    def save(self, value: T) -> None:
        """A folder that cannot be written, or a name that is no UTF-8, only makes each opening slower."""
        with suppress(OSError, PydanticSerializationError):
            self._path.unlink(missing_ok=True)  # a stranger's fleet may have a link here
            write_private(self._path, self._adapter.dump_json(value))


def erase_fleet_files(fleet: Path) -> None:
    for path in fleet.glob(f"{_PREFIX}*"):
        path.unlink(missing_ok=True)
