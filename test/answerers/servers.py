"""Servers on loopback: a scripted stand-in, and llama.cpp's own with a model whose replies are known."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

WIDTH = 64
YES_OVER_NO = 2.0
"""The logit with which the small model says "Yes" to anything."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def scripted(reply):
    """`reply` gets each chat request's handler, with its `body`. The one model that is listed is "large"."""

    class Handler(BaseHTTPRequestHandler):
        started = False

        def do_GET(self):
            self.refuse(200 if self.path == "/v1/models" else 404, object="list", data=[{"id": "large"}])

        def do_POST(self):
            self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with suppress(ConnectionError):
                reply(self) if self.path == "/v1/chat/completions" else self.refuse(404)

        def refuse(self, status, message="", **body):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body or {"error": {"message": message}}).encode())

        def send(self, **choice):
            if not self.started:
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
            self.started = True
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

        def say(self, text, ending="stop"):
            self.send(delta={"content": text})
            self.send(finish_reason=ending)  # with no delta, as Azure's last has

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield {"answerer_url": f"http://127.0.0.1:{server.server_port}/v1", "answerer_model": "large"}
        finally:
            server.shutdown()


@contextmanager
def llama_server(folder, key, sees=True):
    port = free_port()
    command = ["llama-server", "--host", "127.0.0.1", "--port", port, "--offline", "--api-key", key, "-t", 1]
    command += ["--model", _language_model(folder), "--alias", "small", "--chat-template", "chatml"]
    command += ["--mmproj", _projector(folder)] if sees else []
    with subprocess.Popen(list(map(str, command))) as server:
        try:
            deadline = time.monotonic() + 120
            while not _is_healthy(port):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            yield {"answerer_url": f"http://127.0.0.1:{port}/v1", "answerer_model": "small"}
        finally:
            server.kill()


def _is_healthy(port):
    with suppress(ConnectionError):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def _language_model(folder):
    """Its layer adds nothing, so each token follows from the last alone."""
    import gguf

    special = [
        "<unk>",
        "<s>",
        "</s>",
        "<fake_token_around_image>",
        "<global-img>",
        "<row_1_col_1>",
        "\n",
        "\n\n",
    ]
    tokens = [*special, *(f"<0x{byte:02X}>" for byte in range(256)), "Yes", "No"]
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-9)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types(
        [gguf.TokenType.CONTROL] * len(special) + [gguf.TokenType.BYTE] * 256 + [gguf.TokenType.NORMAL] * 2
    )
    embeddings, output = np.zeros((2, len(tokens), WIDTH))
    embeddings[:-2, 0] = embeddings[-2:, 1] = 1
    output[-2:, 0], output[2, 1] = (20 + YES_OVER_NO, 20), 20
    tensors = {"token_embd.weight": embeddings, "output.weight": output / WIDTH**0.5}
    tensors |= {
        f"{name}.weight": np.ones(WIDTH) for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")
    }
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}.weight"] = np.zeros((WIDTH, WIDTH))
    return _save(writer, tensors)


def _projector(folder):
    import gguf

    writer = gguf.GGUFWriter(folder / "projector.gguf", "clip")
    writer.add_string("clip.projector_type", "idefics3")
    writer.add_bool("clip.has_vision_encoder", True)
    sizes = {"image_size": 64, "preproc_image_size": 64, "patch_size": 16, "projector.scale_factor": 2}
    sizes |= {"block_count": 1, "attention.head_count": 1}
    sizes |= dict.fromkeys(("embedding_length", "feed_forward_length", "projection_dim"), WIDTH)
    for name, value in sizes.items():
        writer.add_uint32(f"clip.vision.{name}", value)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    for name in ("mean", "std"):
        writer.add_array(f"clip.vision.image_{name}", [0.5] * 3)
    tensors = {
        "v.position_embd.weight": np.ones((16, WIDTH)),
        "mm.model.fc.weight": np.ones((WIDTH, 4 * WIDTH)),
    }
    shapes = {"patch_embd": (WIDTH, 3, 16, 16), "post_ln": WIDTH, "blk.0.ln1": WIDTH, "blk.0.ln2": WIDTH}
    shapes |= {
        f"blk.0.{name}": (WIDTH, WIDTH)
        for name in ("attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down")
    }
    for name, shape in shapes.items():
        tensors |= {f"v.{name}.weight": np.zeros(shape), f"v.{name}.bias": np.ones(WIDTH)}
    return _save(writer, tensors)


def _save(writer, tensors):
    for name, values in tensors.items():
        writer.add_tensor(name, values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return writer.path
