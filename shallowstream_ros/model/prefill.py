"""Builds prompts, and runs the shallow layers on frames and questions."""

from collections import deque
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import groupby
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from shallowstream_ros.model.backbone import Backbone, Embedding
from shallowstream_ros.model.decoder import Cache, Prompt
from shallowstream_ros.steps import Steps, finish


def build_prompt(backbone: Backbone, parts: Sequence[int | Tensor | Embedding]) -> Prompt:
    """Join token ids, single vectors and frames into one sequence."""
    pieces: list[Tensor] = []
    positions: list[Tensor] = []
    names: list[Hashable] = []
    for is_text, run in groupby(parts, key=lambda part: isinstance(part, int)):
        for part in [cast(list[int], list(run))] if is_text else cast(Sequence[Tensor | Embedding], run):
            start = int(positions[-1].max()) + 1 if positions else 0
            if isinstance(part, Embedding):
                pieces.append(backbone.decoder.compute.upload(part.tokens))
                positions.append(backbone.place(part) + start)
                names += [(part.name, index) for index in range(part.tokens.shape[1])]
            else:
                pieces.append((backbone.decoder.embed(part) if isinstance(part, list) else part[None])[None])
                positions.append(torch.arange(start, start + pieces[-1].shape[1]).expand(3, -1))
                names += part if isinstance(part, list) else [id(part)]
    layers = max(map(len, pieces))
    padded = [functional.pad(piece, (0, 0, 0, 0, 0, layers - len(piece))) for piece in pieces]
    return Prompt(torch.cat(padded, 1), torch.cat(positions, 1), tuple(names))


class Shallow:
    """The first `depth` layers. Every result is a list of `depth + 1` states, each [tokens, width]."""

    def __init__(self, backbone: Backbone, depth: int, context_frames: int = 0) -> None:
        self._backbone = backbone
        self._depth = depth
        self._context_frames = context_frames
        # Each frame's keys and values, with its first and its next position.
        self._windows: dict[str, deque[tuple[Tensor, int, int]]] = {}

    @cached_property
    def _opening(self) -> Tensor:
        return self._prefill(build_prompt(self._backbone, self._backbone.chat.opening()))

    @cached_property
    def _sink_prompt(self) -> Prompt:
        marker = Embedding(torch.empty(1, 0, 0), (0, 0))
        layout = self._backbone.lay_out([marker], "")
        return build_prompt(self._backbone, layout[: [part is marker for part in layout].index(True)])

    @cached_property
    def _sink(self) -> Tensor:
        return self._prefill(self._sink_prompt)

    def question(self, text: str) -> Steps[list[Tensor]]:
        """Return the states of `chat.plain(text)`, read as the start of a user's turn."""
        prompt = build_prompt(self._backbone, self._backbone.chat.plain(text))
        states, _ = yield from self._after([self._opening], prompt.shifted(self._opening.shape[3]))
        return states

    def frame(self, frame: Embedding, camera: str | None = None) -> Steps[list[Tensor]]:
        """Return a frame's states. It attends to the sink, and to the window of its camera's last frames."""
        window = self._windows.setdefault(camera, deque(maxlen=self._context_frames)) if camera else deque()
        sink, start = self._sink, len(self._sink_prompt)
        if window:
            # The sink moves up behind the window, so that its distance stays bounded.
            sink, start = self._prefill(self._sink_prompt.shifted(window[0][1] - start)), window[-1][2]
        prompt = build_prompt(self._backbone, [frame]).shifted(start)
        states, added = yield from self._after([sink, *(entry[0] for entry in window)], prompt)
        window.append((added, start, int(prompt.positions.max()) + 1))
        return states

    def clear_windows(self) -> None:
        self._windows.clear()

    def _prefill(self, prompt: Prompt) -> Tensor:
        return finish(self._after([], prompt))[1]

    def _after(self, earlier: list[Tensor], prompt: Prompt) -> Steps[tuple[list[Tensor], Tensor]]:
        """Run a prompt after some cached keys and values; return its states, and its own keys and values."""
        decoder = self._backbone.decoder
        data = torch.cat([*earlier, decoder.new_cache(len(prompt), self._depth).data], dim=3)
        states = yield from decoder.forward(prompt, Cache(data, data.shape[3] - len(prompt)))
        return states, data[:, :, :, -len(prompt) :].clone()
