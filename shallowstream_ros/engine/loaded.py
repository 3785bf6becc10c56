"""Models that are loaded once, and serve one memory after another."""

from shallowstream_ros.engine.models import Models
from shallowstream_ros.errors import ModelError
from shallowstream_ros.store.store import Store

_ENCODERS = ("shallow", "glance")


class LoadedModels:
    """`store` is the one that they were loaded for, which knows their names and profiles."""

    def __init__(self, models: Models, store: Store) -> None:
        self._models = models
        self._names = {encoder.name: store.model(encoder.name) for encoder in models.encoders}
        self._profiles = {encoder.name: store.profile(encoder.name) for encoder in models.encoders}

    def lend_to(self, store: Store) -> Models:
        """Tie a new memory to these models. One that was made with others is refused."""
        for encoder in _ENCODERS:
            if store.profile(encoder) and store.profile(encoder) != self._profiles.get(encoder):
                raise ModelError(
                    f"the memory in {store.folder} was made with '{store.model(encoder)}' and a profile "
                    "that the models given to it lack"
                )
        for encoder, profile in self._profiles.items():
            if profile and not store.profile(encoder) and not store.database.read_only:
                store.adopt(encoder, self._names[encoder], profile)
        for each in self._models.encoders:
            each.forget()  # what it keeps of the last memory's frames
        return self._models
