"""Late interaction as one Triton kernel: keys are unpacked, matched and reduced without leaving the chip."""

from contextlib import nullcontext

import torch
import triton
import triton.language as tl
from torch import Tensor

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.store.codecs import Codes

# The same for every question and frame size, so that the kernel compiles once for an encoder.
BLOCKS = {"QUESTIONS": 16, "TOKENS": 64, "BYTES": 64}


@triton.jit(do_not_specialize=["questions", "tokens"])  # type: ignore[untyped-decorator]
def score_frames(  # type: ignore[no-untyped-def]
    packed,  # uint8 [frames, tokens, HALF]
    scales,  # fp32 [frames, tokens]
    vectors,  # fp16 [questions, 2 * HALF]
    weights,  # fp32 [questions]
    scores,  # fp32 [frames, blocks of questions], written
    questions,
    tokens,
    HALF: tl.constexpr,
    BEST: tl.constexpr,
    QUESTIONS: tl.constexpr,
    TOKENS: tl.constexpr,
    BYTES: tl.constexpr,
):
    """Score one frame against one block of question tokens."""
    frame, block = tl.program_id(0).to(tl.int64), tl.program_id(1)
    question = block * QUESTIONS + tl.arange(0, QUESTIONS)
    asked = question < questions
    column = tl.arange(0, TOKENS)
    best = tl.full((QUESTIONS, TOKENS), float("-inf"), tl.float32)  # in its first BEST columns
    start = 0
    while start < tokens:
        key = frame * tokens + start + column
        present = start + column < tokens
        dots = tl.zeros((QUESTIONS, TOKENS), tl.float32)
        for offset in range(0, HALF, BYTES):
            byte = offset + tl.arange(0, BYTES)
            inside = byte < HALF
            pairs = tl.load(
                packed + key[None, :] * HALF + byte[:, None], present[None, :] & inside[:, None], 0
            )
            at = vectors + question[:, None] * (2 * HALF) + byte[None, :]
            wanted = asked[:, None] & inside[None, :]
            dots += tl.dot(tl.load(at, wanted, 0.0), ((pairs & 15).to(tl.float32) - 7.5).to(tl.float16))
            dots += tl.dot(
                tl.load(at + HALF, wanted, 0.0), ((pairs >> 4).to(tl.float32) - 7.5).to(tl.float16)
            )
        scale = tl.load(scales + key, present, 0.0)[None, :]
        fresh = tl.where(scale == 0, float("-inf"), dots * scale)
        earlier = best
        for rank in tl.static_range(BEST):  # take the larger of the two maxima, and strike out only that one
            top_fresh, at_fresh = tl.max(fresh, 1, return_indices=True)
            top_earlier, at_earlier = tl.max(earlier, 1, return_indices=True)
            wins = (top_fresh > top_earlier)[:, None]
            fresh = tl.where(wins & (column[None, :] == at_fresh[:, None]), float("-inf"), fresh)
            earlier = tl.where(~wins & (column[None, :] == at_earlier[:, None]), float("-inf"), earlier)
            best = tl.where(column[None, :] == rank, tl.maximum(top_fresh, top_earlier)[:, None], best)
        start += TOKENS
    total = tl.sum(tl.where(asked[:, None] & (column[None, :] < BEST), best, 0.0), 1)
    score = tl.sum(total * tl.load(weights + question, asked, 0.0), 0) / BEST
    tl.store(scores + frame * tl.num_programs(1) + block, score)


def score_in_triton(probe: Probe, codes: Codes, device: torch.device) -> Tensor:
    frames, tokens, half = codes.packed.shape
    questions = len(probe.weights)
    blocks = triton.cdiv(questions, BLOCKS["QUESTIONS"])
    inputs = codes.packed, codes.scales, probe.vectors.half(), probe.weights
    uploaded = [tensor.contiguous().to(device, non_blocking=True) for tensor in inputs]
    scores = torch.empty(frames, blocks, device=device)
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        score_frames[frames, blocks](
            *uploaded, scores, questions, tokens, HALF=half, BEST=probe.best, **BLOCKS
        )
    return scores.cpu().sum(1)
