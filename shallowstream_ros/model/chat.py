"""A checkpoint's chat template and tokenizer. Users' text is always tokenised as plain text."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from shallowstream_ros.errors import ModelError

_SLOT = "\ue000"  # stands for the user's text while the template is rendered


class Chat:
    """Turns a user's turn into token ids, and a reply's ids into text."""

    def __init__(self, folder: Path) -> None:
        from transformers import AutoTokenizer

        self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self._template = _read_template(folder) or self._tokenizer.chat_template
        if not self._template:
            raise ModelError(f"{folder} has no chat template")
        self.special: dict[str, int] = self._tokenizer.get_added_vocab()
        longest_first = sorted(self.special, key=len, reverse=True)
        self._splitter = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        definition = json.loads(self._tokenizer.backend_tokenizer.to_str())
        self._plain = Tokenizer.from_str(json.dumps({**definition, "added_tokens": []}))
        self._plain.no_padding()
        self._plain.no_truncation()
        self._rendered: dict[tuple[str, ...], list[str]] = {}

    def turn(self, media: Sequence[str], text: str) -> list[int]:
        """Return the ids of a turn with one placeholder for each "image" or "video", and then the text."""
        tokens: list[int] = []
        for piece in self._pieces(tuple(media)):
            tokens += (
                [self.special[piece]] if piece in self.special else self.plain(piece.replace(_SLOT, text))
            )
        return tokens

    def opening(self) -> list[int]:
        """Return the ids that come before the user's text in a turn with no image."""
        before = "".join(self._pieces(())).partition(_SLOT)[0].rstrip(" ")
        return list(self._tokenizer.encode(before, add_special_tokens=False))

    def reply_gap(self) -> str:
        """Return the space that a reply starts with, unless the template already ends in one."""
        return "" if self._pieces(())[-1][-1].isspace() else " "

    def plain(self, text: str) -> list[int]:
        return list(self._plain.encode(text, add_special_tokens=False).ids)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Return the characters that each of `plain(text)`'s tokens covers."""
        return list(self._plain.encode(text, add_special_tokens=False).offsets)

    def text(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=True))

    def ends_reply(self, token: int) -> bool:
        """Tell whether a token is a control token, such as the end of a turn, and so not part of a reply."""
        return token in self.special.values()

    def _pieces(self, media: tuple[str, ...]) -> list[str]:
        if media not in self._rendered:
            content = [*({"type": kind} for kind in media), {"type": "text", "text": _SLOT}]
            rendered = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": content}],
                chat_template=self._template,
                add_generation_prompt=True,
                tokenize=False,
            )
            self._rendered[media] = [piece for piece in self._splitter.split(str(rendered)) if piece]
        return self._rendered[media]


def _read_template(folder: Path) -> str:
    """Prefer the processor's template: the tokenizer's own may not know about images."""
    if (path := folder / "chat_template.json").exists():
        return str(json.loads(path.read_text(encoding="utf-8"))["chat_template"])
    path = folder / "chat_template.jinja"
    return path.read_text(encoding="utf-8") if path.exists() else ""
