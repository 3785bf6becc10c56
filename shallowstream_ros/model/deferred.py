"""A backbone that is loaded when it is first wanted, on another thread, so that glances need not wait."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from torch import Tensor

from shallowstream_ros.model.backbone import Backbone, Embedding, Published
from shallowstream_ros.model.chat import Chat
from shallowstream_ros.model.decoder import Decoder
from shallowstream_ros.steps import Steps, result_of
from shallowstream_ros.types import Picture


class Deferred:
    """Using it before `loaded` has ended is right too, but holds up the caller's thread."""

    def __init__(self, load: Callable[[], Backbone]) -> None:
        self._load = load
        self._loading: Future[Backbone] | None = None

    def start(self) -> "Future[Backbone]":
        if self._loading is None:
            loader = ThreadPoolExecutor(1, "loading")
            self._loading = loader.submit(self._load)
            loader.shutdown(wait=False)
        return self._loading

    def loaded(self) -> Steps[Backbone]:
        return result_of(self.start())

    @property
    def decoder(self) -> Decoder:
        return self.start().result().decoder

    @property
    def chat(self) -> Chat:
        return self.start().result().chat

    @property
    def published(self) -> Published | None:
        return self.start().result().published

    def prepare(self, picture: Picture) -> Tensor:
        return self.start().result().prepare(picture)

    def encode(self, pixels: Sequence[Tensor], cameras: Sequence[str] = ()) -> Steps[list[Embedding]]:
        return (yield from (yield from self.loaded()).encode(pixels, cameras))

    def forget(self) -> None:
        if self._loading and self._loading.done() and not self._loading.exception():
            self._loading.result().forget()

    def lay_out(self, frames: Sequence[Embedding], text: str) -> list[int | Tensor | Embedding]:
        return self.start().result().lay_out(frames, text)

    def place(self, frame: Embedding) -> Tensor:
        return self.start().result().place(frame)
