"""What results were made with: the version, the models and the settings."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

# The first three are told apart by their content, wherever they lie. The others change no reply.
_WITHOUT_EFFECT = ("model", "glance_model", "profile", "timeout", "threads", "memory_dir")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


@cache
def _code() -> str:
    """Hash the package's source and data, since a checkout changes while its version does not."""
    root = Path(__file__).resolve().parents[1]
    files = sorted(path for path in root.rglob("*") if path.suffix in (".py", ".txt", ".json", ".yaml"))
    return digest(b"".join(path.read_bytes() for path in files))


@dataclass(frozen=True)
class Provenance:
    settings: dict[str, Any]
    """A replay's settings, or a live node's parameters."""
    models: dict[str, str]
    """The fingerprints of the weights, profiles and confidences; for a live node, only its models' names."""
    live: bool = False
    version: str = field(default_factory=lambda: version("shallowstream_ros"))
    code: str = field(default_factory=_code)
    recordings: str = ""
    """A hash of their content."""
    benchmark: str = ""
    not_run: int = 0
    """The questions of the file that have no result."""

    def deciding(self) -> dict[str, Any]:
        """Return all that a reply depends on, besides its question and its recordings."""
        settings = {name: value for name, value in self.settings.items() if name not in _WITHOUT_EFFECT}
        return {"version": self.version, "code": self.code, "live": self.live, **self.models, **settings}

    def differences(self, other: "Provenance") -> dict[str, tuple[Any, Any]]:
        own = self.deciding() | {"recordings": self.recordings}
        others = other.deciding() | {"recordings": other.recordings}
        names = [name for name in own | others if own.get(name) != others.get(name)]
        return {name: (own.get(name), others.get(name)) for name in names}
