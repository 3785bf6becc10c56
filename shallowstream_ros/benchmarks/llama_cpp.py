"""llama.cpp as a peer: its own server, on loopback, with the product's number of threads."""

import base64
import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import simplejpeg
import torch

from shallowstream_ros.errors import ModelError
from shallowstream_ros.types import Picture

_HOST = "127.0.0.1"
_START_SECONDS = 120


@dataclass(frozen=True)
class LlamaCpp:
    port: int
    key: str

    def first_token(self, pictures: Sequence[Picture], text: str) -> int:
        """Run the whole model on some pictures and a text, reusing nothing. Returns the prompt's tokens."""
        content: list[dict[str, Any]] = []
        for picture in pictures:
            jpeg = base64.b64encode(simplejpeg.encode_jpeg(picture)).decode()
            content.append({"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{jpeg}"}})
        message = {"role": "user", "content": [*content, {"type": "text", "text": text}]}
        reply = self.call(
            "/v1/chat/completions", {"messages": [message], "max_tokens": 1, "cache_prompt": False}
        )
        return int(reply["usage"]["prompt_tokens"])

    def call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        with closing(HTTPConnection(_HOST, self.port, timeout=600)) as connection:
            headers = {"Authorization": f"Bearer {self.key}"}
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
            response = connection.getresponse()
            if response.status != 200:
                raise ModelError(f"llama-server answered {response.status}: {response.read(300)!r}")
            return json.load(response)


@contextmanager
def llama_cpp(model: Path, projector: Path) -> Iterator[LlamaCpp]:
    """Both files are in GGUF."""
    if (program := shutil.which("llama-server")) is None:
        raise ModelError("llama-server is not on the PATH")
    with socket.create_server((_HOST, 0)) as free:
        server = LlamaCpp(free.getsockname()[1], secrets.token_hex())
    command = [
        program,
        "--model",
        str(model),
        "--mmproj",
        str(projector),
        "--threads",
        str(torch.get_num_threads()),
    ]
    command += [
        "--host",
        _HOST,
        "--port",
        str(server.port),
        "--offline",
        "--parallel",
        "1",
        "--cache-ram",
        "0",
    ]
    environment = {**os.environ, "LLAMA_API_KEY": server.key}
    environment.pop("OMP_WAIT_POLICY", None)  # it is faster with its own default
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            _wait_for(server, process, command)
            yield server
        finally:
            process.kill()


def _wait_for(server: LlamaCpp, process: "subprocess.Popen[bytes]", command: list[str]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError, ModelError):
            server.call("/health")
            return
        time.sleep(0.2)
    raise ModelError(f"llama-server did not start; to see why, run: {' '.join(command)}")
