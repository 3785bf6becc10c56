"""Triton reads TRITON_INTERPRET on import, so this file runs itself as a script for each mode."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
import torch

from shallowstream_ros.index import kernels
from shallowstream_ros.store.codecs import decode_keys, encode_keys

needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def compare(score, device):
    torch.manual_seed(0)
    cases = [(512, 5, (64, 64), 4), (200, 21, (150, 4, 65), 4), (32, 1, (7,), 4), (768, 1, (49, 49), 1)]
    for width, questions, lengths, best in cases:
        frames = [torch.randn(tokens, width) / width**0.5 for tokens in lengths]
        frames.append(frames[0][:1].expand(lengths[0], -1))  # every match is a tie
        codes = decode_keys([*map(encode_keys, frames), bytes(4 + width // 2)], width)
        probe = kernels.Probe(
            torch.randn(questions, width) / width**0.5, torch.rand(questions).softmax(0), best=best
        )
        expected = kernels.score_in_torch(probe, codes, torch.device("cpu"))
        torch.testing.assert_close(score(probe, codes, device), expected, atol=5e-4, rtol=0)


def interpret():
    from shallowstream_ros.index.triton_kernel import score_in_triton

    compare(score_in_triton, torch.device("cpu"))


def build():
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from shallowstream_ros.index.triton_kernel import BLOCKS, score_frames

    constants = {"HALF": 256, "BEST": 4, **BLOCKS}
    types = ["*u8", "*fp32", "*fp16", "*fp32", "*fp32", "i32", "i32"] + ["constexpr"] * len(constants)
    source = ASTSource(score_frames, dict(zip(score_frames.arg_names, types, strict=True)), constants)
    for architecture in (80, 87, 90):
        built = triton.compile(source, target=GPUTarget("cuda", architecture, 32))
        assert built.asm["cubin"]
        assert f"sm_{architecture}" in built.asm["ptx"]


@needs_triton
@pytest.mark.parametrize("mode", ["interpret", "build"])
def test_without_a_gpu(mode, tmp_path):
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "TRITON_CACHE_DIR": str(tmp_path),
        "TRITON_INTERPRET": str(int(mode == "interpret")),
    }
    done = subprocess.run([sys.executable, __file__, mode], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@needs_gpu
@needs_triton
def test_the_kernel_is_chosen_on_a_gpu():
    assert kernels._scorer(torch.device("cuda"), 512) is not kernels.score_in_torch


@needs_gpu
@pytest.mark.parametrize("score", [kernels.late_interaction, kernels.score_in_torch])
def test_a_gpu_agrees_with_the_cpu(score):
    compare(score, torch.device("cuda"))


if __name__ == "__main__":
    {"interpret": interpret, "build": build}[sys.argv[1]]()
