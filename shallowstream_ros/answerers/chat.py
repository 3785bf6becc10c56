"""One question to a server that speaks OpenAI's chat protocol, in whichever dialect it has.

Servers differ in the options that they take, and models in whether they think before they answer. Both are
learnt from the first replies.
"""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import openai
from pydantic import BaseModel, ValidationError

from shallowstream_ros.answerers.server import connect, key_for
from shallowstream_ros.errors import ModelError
from shallowstream_ros.faults import first_line

_OPTIONS = {"temperature": 0, "logprobs": True, "top_logprobs": 5}
_NO_THINKING = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
"""Ollama, OpenAI and Gemini read the first, and llama.cpp and vLLM the second."""
_NAMED_BY = {
    "max_tokens": "max_completion_tokens",  # OpenAI's newer models ask for that, which Ollama does not read
    "temperature": "temperature",
    "logprobs": "logprobs",
    "top_logprobs": "logprobs",
    "chat_template_kwargs": "chat_template_kwargs",
    "reasoning_effort": "reasoning|think",
}
"""What a server's refusal says, if it is of this option."""
_REFUSALS = (400, 403, 422)
_THINKING_TOKENS = 2048
_PROBING_TOKENS = 512
_LETTERS_PER_TOKEN = 16  # more than any real text has
_THOUGHTS = re.compile(r".*</think(?:ing)?>|\s*<think(?:ing)?>.*", re.DOTALL)


class KeyRefusedError(ModelError):
    """The server does not take the key."""


class _Part(BaseModel):
    text: str = ""


class _Delta(BaseModel):
    content: str | list[_Part] | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class Token(BaseModel):
    token: str
    logprob: float
    top_logprobs: "list[Token] | None" = None
    """The likeliest in its place."""


class _Tokens(BaseModel):
    content: list[Token] | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    logprobs: _Tokens | None = None
    finish_reason: str | None = None


class _Chunk(BaseModel):
    choices: list[_Choice] | None = None


@dataclass
class Reply:
    text: str = ""
    """Without the model's thoughts."""
    tokens: list[Token] = field(default_factory=list)
    """Empty if the server gives no probabilities."""
    whole: bool = False
    """Whether the model ended it, and no limit did."""
    thought: bool = False


class Chat:
    def __init__(self, url: str, model: str) -> None:
        self.name = f"the answerer at {url}"
        self.client = connect(url)
        self._model = model
        self._key = key_for(url)
        self._refused: set[str] = set()
        self._thinks: bool | None = None

    async def ask(self, jpegs: Sequence[bytes], prompt: str, max_tokens: int) -> Reply:
        """Raises `ModelError` unless the reply has some text."""
        urls = [f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in jpegs]
        content = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        content.append({"type": "text", "text": prompt})
        try:
            reply = await self._past_thinking(content, max_tokens)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"][:4]))
            raise ModelError(f"{self.name} sent a reply that is not of OpenAI's form, at '{where}'") from None
        except ModelError:
            raise
        except Exception as error:  # a server of another kind can send anything
            kind = KeyRefusedError if isinstance(error, openai.AuthenticationError) else ModelError
            raise kind(f"{self.name} failed: {self.without_key(first_line(error))[:300]}") from None
        if not reply.text and reply.thought and not reply.whole:
            raise ModelError(
                f"{self.name} spent {_THINKING_TOKENS} tokens on thinking, and gave no answer; turn thinking "
                f"off on the server, or use an Instruct model in place of {self._model!r}"
            )
        if not reply.text:
            raise ModelError(f"{self.name} gave an empty reply; is {self._model!r} a vision model?")
        most = _LETTERS_PER_TOKEN * max_tokens
        text = self.without_key(reply.text)
        return Reply(text[:most], reply.tokens, reply.whole and len(text) <= most, reply.thought)

    def without_key(self, text: str) -> str:
        return text.replace(self._key, "[the key]") if self._key else text

    async def _past_thinking(self, content: list[Any], max_tokens: int) -> Reply:
        if self._thinks:
            return await self._in_its_dialect(content, max_tokens + _THINKING_TOKENS, _NO_THINKING)
        reply = await self._in_its_dialect(content, max_tokens, {})
        if not reply.thought and not reply.whole and self._thinks is None:
            # Where the template opens the thoughts, they look like an answer until their closing tag.
            self._thinks = False
            reply.thought = (await self._in_its_dialect(content, max_tokens + _PROBING_TOKENS, {})).thought
        if reply.thought:
            self._thinks = True
        return await self._past_thinking(content, max_tokens) if reply.thought and not reply.whole else reply

    async def _in_its_dialect(self, content: list[Any], max_tokens: int, more: dict[str, Any]) -> Reply:
        while True:
            limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
            wanted = {limit: max_tokens, **_OPTIONS, **more}
            options = {name: value for name, value in wanted.items() if name not in self._refused}
            try:
                return await self._stream(content, options, _LETTERS_PER_TOKEN * max_tokens)
            except openai.APIStatusError as error:
                named = {
                    name for name in options.keys() & _NAMED_BY if re.search(_NAMED_BY[name], str(error))
                }
                if error.status_code not in _REFUSALS or not named:
                    raise
                self._refused |= named

    async def _stream(self, content: list[Any], options: dict[str, Any], most: int) -> Reply:
        reply, ending, length = Reply(), None, 0
        stream = await self.client.chat.completions.create(
            model=self._model,
            messages=[{"role": "user", "content": content}],
            stream=True,
            extra_body=options,
        )
        async with stream:
            async for chunk in stream:
                for choice in (_Chunk.model_validate(chunk, from_attributes=True).choices or [])[:1]:
                    delta = choice.delta or _Delta()
                    parts = (
                        delta.content
                        if isinstance(delta.content, list)
                        else [_Part(text=delta.content or "")]
                    )
                    piece = "".join(part.text for part in parts)
                    thoughts = str(delta.reasoning or delta.reasoning_content or "")
                    reply.text += piece
                    reply.thought = reply.thought or bool(thoughts)
                    reply.tokens += (choice.logprobs and piece and choice.logprobs.content) or []
                    ending = choice.finish_reason or ending
                    length += len(piece) + len(thoughts)
                if length > most + len(self._key):  # it does not keep to the limit
                    ending = "length"
                    break
        if ending is None:
            raise ModelError(f"{self.name} broke off its reply")
        if ending not in ("stop", "length", "eos", "eos_token"):
            raise ModelError(f"{self.name} ended its reply for the reason {self.without_key(ending)[:40]!r}")
        reply.whole = ending != "length"
        if thoughts_in_text := _THOUGHTS.match(reply.text):
            reply = Reply(reply.text[thoughts_in_text.end() :], [], reply.whole, thought=True)
        reply.text = reply.text.strip()
        reply.thought = reply.thought or not (reply.text or reply.whole)  # OpenAI's thoughts are not sent
        return reply
