"""The full-depth pass: prefill of the evidence and the question, then greedy decoding."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.model.backbone import Backbone, Embedding
from shallowstream_ros.model.chat import Chat
from shallowstream_ros.model.decoder import Cache, Prompt
from shallowstream_ros.model.prefill import build_prompt
from shallowstream_ros.steps import Steps

_CACHE_STEP = 256  # tokens by which the cache grows, so that it is seldom reallocated


class Generator:
    """One preallocated cache. Whatever a prompt shares with the one before it is not run again."""

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._names: tuple[Hashable, ...] = ()
        self._next_position = 0
        self._logits: Tensor | None = None

    @property
    def chat(self) -> Chat:
        return self._backbone.chat

    @cached_property
    def _cache(self) -> Cache:
        return self._backbone.decoder.new_cache(0)

    def prefill(self, frames: Sequence[Embedding], text: str, lead: str = "", room: int = 0) -> Steps[Tensor]:
        """Return the logits of a reply that starts with `lead`, and leave `room` for its tokens."""
        backbone, decoder = self._backbone, self._backbone.decoder
        prompt = build_prompt(backbone, [*backbone.lay_out(frames, text), *backbone.chat.plain(lead)])
        if len(prompt) + room > decoder.context_length:
            raise InvalidError(
                f"the question, its evidence and its answer need {len(prompt) + room} tokens; "
                f"the model's limit is {decoder.context_length}"
            )
        self._cache.reserve(math.ceil((len(prompt) + room) / _CACHE_STEP) * _CACHE_STEP)
        if self._logits is not None and prompt.names == self._names:
            # Running the last token alone would round differently, and could change the answer.
            self._cache.length = len(prompt)
            return self._logits
        pairs = zip(self._names, prompt.names[:-1], strict=False)
        shared = next((i for i, (old, new) in enumerate(pairs) if old != new), len(self._names))
        shared = min(shared, len(prompt) - 1)
        self._names, self._cache.length, self._logits = prompt.names[:shared], shared, None
        states = yield from decoder.forward(prompt[shared:], self._cache)
        self._names, self._next_position = prompt.names, int(prompt.positions.max()) + 1
        self._logits = decoder.logits(states)
        return self._logits

    def decode(
        self,
        logits: Tensor,
        max_tokens: int,
        on_text: Callable[[str], None],
        on_token: Callable[[float], None] | None = None,
    ) -> Steps[list[int]]:
        """Continue the last prefill greedily, passing on each new piece of text. Returns the token ids.

        `on_token` is given each token's log-probability.
        """
        chat, decoder = self._backbone.chat, self._backbone.decoder
        tokens: list[int] = []
        sent = ""
        while not chat.ends_reply(token := int(logits.argmax())):
            tokens.append(token)
            if on_token:
                on_token(float(logits.float().log_softmax(-1)[token]))
            # A character may span tokens, and is held back until it is whole.
            text = chat.text(tokens).rstrip("\ufffd").strip()
            if len(text) > len(sent):
                on_text(text[len(sent) :])
                sent = text
            if len(tokens) == max_tokens:
                break
            yield None
            position = torch.full((3, 1), self._next_position + len(tokens) - 1)
            step = Prompt(decoder.embed([token])[None], position, (token,))
            logits = decoder.logits((yield from decoder.forward(step, self._cache)))
        return tokens

    def clear(self) -> None:
        """Let nothing be reused from earlier prompts."""
        self._names, self._logits = (), None
