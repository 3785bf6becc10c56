"""Which cameras there are, and whether each is sending."""

from collections.abc import Sequence
from dataclasses import dataclass

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.retrieval.frames import CURRENT
from shallowstream_ros.settings import names_camera
from shallowstream_ros.store.scopes import wanted
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Camera


@dataclass(frozen=True)
class Cameras:
    store: Store
    intake: Intake
    topics: Sequence[str]
    """Those that a node listens to, which may not have sent a frame yet."""
    has_clock: bool

    def all(self) -> list[Camera]:
        """A node lists the topics that it listens to in vain as well."""
        if not self.has_clock:
            return [Camera(name) for name in sorted(self.store.cameras())]
        health = self.intake.health()
        known = {*self.store.cameras(), *health}
        unheard = [topic for topic in self.topics if not any(names_camera(topic, name) for name in known)]
        return [
            Camera(
                name,
                sending=name in health and health[name].silence <= CURRENT,
                followed=name in health or any(names_camera(topic, name) for topic in self.topics),
            )
            for name in sorted([*known, *unheard])
        ]

    def check(self, names: Sequence[str]) -> None:
        """Refuse a misspelt camera, whose watch would never fire. Before any frame, none can be told."""
        known = sorted({*self.store.cameras(), *self.intake.health()})
        for name in names:
            listened_to = self.has_clock and any(
                names_camera(name, f"/{topic.lstrip('/')}") or names_camera(topic, name)
                for topic in self.topics
            )
            if known and not listened_to and not any(names_camera(name, camera) for camera in known):
                raise InvalidError(f"cameras names '{name}', but the cameras are {', '.join(known)}")

    def silence(self, names: Sequence[str]) -> str:
        """Say which of these cameras, or of all, is not sending. Empty if they all are."""
        health = self.intake.health()
        if self.has_clock:
            for camera, own in health.items():
                if wanted(names, camera) and own.silence > CURRENT:
                    return f"{camera} has fallen silent"
            if not health:
                return "no frame has come since the start"
        known = health if self.has_clock else [*health, *self.store.cameras()]
        for name in names:
            if known and not any(names_camera(name, camera) for camera in known):
                return f"no frame has come from {name}"
        return ""
