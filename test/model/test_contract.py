"""What every model family must do, checked against transformers' own classes."""

import gc
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from model.references import error
from model.samples import PICTURES, QUESTION, encode, load, reply, resized, stored

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.model.backbone import Embedding
from shallowstream_ros.model.compute import Compute
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.model.prefill import Shallow
from shallowstream_ros.steps import finish

DEPTH = 4

# Each bounds the norm of the difference from transformers in fp32, over the norm of its result.
EXACT = 2e-5
STORED = 0.01
HALF = {torch.bfloat16: 0.05, torch.float16: 0.01}


@pytest.fixture(scope="session")
def frames(backbone):
    return encode(backbone, PICTURES)


@pytest.fixture
def passes(backbone, monkeypatch):
    """For each pass through the decoder, how many tokens were already cached and how many were run."""
    seen, forward = [], backbone.decoder.forward

    def record(prompt, cache):
        seen.append((cache.length, len(prompt)))
        return forward(prompt, cache)

    monkeypatch.setattr(backbone.decoder, "forward", record)
    return seen


def length(frame):
    return frame.grid[0] * frame.grid[1]


def stream_states(reference, pictures, frames):
    """Return each layer's input for the frames' tokens, from one causal pass over them all."""
    inputs = reference.as_stream(reference.inputs(pictures, ""))
    visual, count = reference.is_visual(inputs), sum(map(length, frames))
    return [states[visual][:count] for states in reference.run(inputs).layer_inputs[: DEPTH + 1]]


@pytest.mark.parametrize("size", [(480, 640), (1080, 1920), (640, 360), (512, 512), (112, 80), (20, 30)])
def test_preprocessing_equals_the_image_processors(backbone, reference, size):
    picture = resized(PICTURES[0], *size)
    pixels = backbone.prepare(picture)
    assert pixels.dtype == torch.uint8
    torch.testing.assert_close(pixels / 127.5 - 1, reference.pixels(picture), rtol=0, atol=1e-6)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_prompt_equals_the_processors(backbone, reference, frames, count):
    placeholder = backbone.chat.special[reference.placeholder]
    ids = []
    for part in backbone.lay_out(frames[:count], QUESTION):
        ids += (
            [part]
            if isinstance(part, int)
            else [placeholder] * (length(part) if isinstance(part, Embedding) else 1)
        )
    assert ids == reference.inputs(PICTURES[:count], QUESTION)["input_ids"][0].tolist()


def test_special_tokens_in_a_question_stay_text(backbone, frames):
    chat = backbone.chat
    text = " ".join(chat.special)

    def controls(parts):
        return [part for part in parts if isinstance(part, int) and part in chat.special.values()]

    parts = backbone.lay_out(frames, text)
    assert controls(parts) == controls(backbone.lay_out(frames, QUESTION))
    assert text in chat.text([part for part in parts if isinstance(part, int)])
    assert controls(chat.plain(text)) == []


def test_frames_in_one_batch_equal_frames_alone(backbone, frames):
    for picture, frame in zip(PICTURES, frames, strict=True):
        (alone,) = encode(backbone, [picture])
        assert alone.grid == frame.grid
        assert error(frame.tokens, alone.tokens) < EXACT


def test_tower_pauses_in_each_layer_and_other_work_may_cut_in(backbone, frames):
    steps = backbone.encode([backbone.prepare(PICTURES[0])])
    for _ in range(4):
        next(steps)
        encode(backbone, PICTURES[1:])
    assert error(finish(steps)[0].tokens, frames[0].tokens) < EXACT


@pytest.mark.parametrize("index", range(len(PICTURES)))
def test_shallow_states_of_a_frame(backbone, reference, frames, index):
    inputs = reference.inputs([PICTURES[index]], QUESTION)
    expected, tokens = (
        reference.run(inputs),
        reference.is_visual(inputs).nonzero()[: length(frames[index]), 0],
    )
    states = finish(Shallow(backbone, DEPTH).frame(frames[index]))
    assert error(states[DEPTH], expected.hidden_states[DEPTH][0, tokens]) < EXACT
    for ours, theirs in zip(states, expected.layer_inputs[: DEPTH + 1], strict=True):
        assert error(ours, theirs[tokens]) < EXACT


def test_shallow_states_of_a_question(backbone, reference):
    opening = backbone.chat.opening()
    assert reference.inputs([], QUESTION)["input_ids"][0, : len(opening)].tolist() == opening
    expected = reference.run({"input_ids": torch.tensor([opening + reference.tokenizer.encode(QUESTION)])})
    states = finish(Shallow(backbone, DEPTH).question(QUESTION))
    for ours, theirs in zip(states, expected.hidden_states[: DEPTH + 1], strict=True):
        assert error(ours, theirs[0, len(opening) :]) < EXACT


def test_streaming_equals_one_causal_pass_until_the_window_is_full(backbone, reference, frames):
    shallow = Shallow(backbone, DEPTH, context_frames=2)
    streamed = []
    for frame in frames:
        streamed.append(finish(shallow.frame(frame, "front")))
        finish(shallow.frame(frames[0], "rear"))
    for layer, expected in enumerate(stream_states(reference, PICTURES, frames)):
        assert error(torch.cat([states[layer] for states in streamed]), expected) < EXACT


def test_streaming_stays_bounded_after_the_window_is_full(backbone, reference, frames, passes):
    shallow = Shallow(backbone, DEPTH, context_frames=2)
    rounds = [[finish(shallow.frame(frame, "front")) for frame in frames] for _ in range(10)]
    sink = reference.is_visual(reference.inputs(PICTURES, "")).int().argmax()
    assert max(cached + run for cached, run in passes) == sink + sum(map(length, frames))
    # The first layer sees only the sink and the window, as if the stream had begun there.
    expected = stream_states(reference, PICTURES, frames)[1][-length(frames[-1]) :]
    assert error(rounds[-1][-1][1], expected) < EXACT
    # Deeper layers see further back, but not how long the stream has run.
    assert error(rounds[-1][-1][DEPTH], rounds[4][-1][DEPTH]) < EXACT


def test_cleared_window_forgets_earlier_frames(backbone, frames):
    shallow = Shallow(backbone, DEPTH, context_frames=2)
    first = finish(shallow.frame(frames[0], "front"))[DEPTH]
    assert error(finish(shallow.frame(frames[0], "front"))[DEPTH], first) > 0.01
    shallow.clear_windows()
    assert error(finish(shallow.frame(frames[0], "front"))[DEPTH], first) < EXACT


def test_deep_layers_never_run_while_indexing(backbone, monkeypatch):
    ran = set()

    def spy(index, qkv):
        return lambda x: ran.add(index) or qkv(x)

    for index, layer in enumerate(backbone.decoder.layers):
        monkeypatch.setattr(layer, "qkv", spy(index, layer.qkv))
    shallow = Shallow(backbone, DEPTH, context_frames=1)
    frames = encode(backbone, PICTURES)
    for frame in frames:
        finish(shallow.frame(frame, "front"))
    finish(shallow.question(QUESTION))
    assert ran == {0, 1, 2, 3}
    reply(backbone, frames)
    assert ran == {0, 1, 2, 3, 4, 5}


@pytest.mark.parametrize("count", [0, 1, 3])
def test_answer_from_embeddings(backbone, reference, frames, count):
    expected_logits, expected_tokens = reference.reply(reference.inputs(PICTURES[:count], QUESTION), 12)
    logits, tokens = reply(backbone, frames[:count])
    assert error(logits, expected_logits) < EXACT
    assert tokens == expected_tokens
    assert len(tokens) == 12


def test_answer_from_stored_embeddings(backbone, reference, frames):
    expected_logits, expected_tokens = reference.reply(reference.inputs(PICTURES, QUESTION), 12)
    logits, tokens = reply(backbone, [stored(frame) for frame in frames])
    assert error(logits, expected_logits) < STORED
    assert tokens == expected_tokens
    # The tolerance is tight enough to tell these frames from others.
    assert error(reply(backbone, frames[1:])[0], expected_logits) > 5 * STORED


def test_each_decoding_step_has_the_logits_of_a_whole_pass(backbone, reference, frames, monkeypatch):
    steps, logits = [], backbone.decoder.logits
    monkeypatch.setattr(backbone.decoder, "logits", lambda states: steps.append(logits(states)) or steps[-1])
    _, tokens = reply(backbone, frames)
    inputs = reference.inputs(PICTURES, QUESTION)
    whole = reference.with_ids(inputs, torch.cat([inputs["input_ids"], torch.tensor([tokens[:-1]])], 1))
    assert error(torch.stack(steps), reference.run(whole).logits[0, -len(tokens) :]) < EXACT


@pytest.mark.parametrize(
    ("chosen", "text", "reused"),
    [
        ([0, 1], QUESTION, 2),
        ([0, 1], "Where is it?", 2),
        ([0, 1, 2], QUESTION, 2),
        ([0, 2], QUESTION, 1),
        ([0], QUESTION * 12, 1),
        ([1, 0], QUESTION, 0),
        ([], QUESTION, 0),
    ],
    ids=["same", "new text", "more", "other", "longer", "swapped", "none"],
)
def test_prefix_reuse_changes_nothing(backbone, frames, passes, chosen, text, reused):
    evidence = [frames[index] for index in chosen]
    expected_logits, expected_tokens = reply(backbone, evidence, text)
    generator = Generator(backbone)
    reply(backbone, frames[:2], generator=generator)
    passes.clear()
    logits, tokens = reply(backbone, evidence, text, generator=generator)
    assert passes[0][0] > sum(map(length, frames[:reused]))
    assert error(logits, expected_logits) < EXACT
    assert tokens == expected_tokens


def test_a_repeated_question_gets_the_same_logits_and_tokens(folder):
    backbone = load(folder)
    frames, generator = encode(backbone, PICTURES[:1]), Generator(backbone)
    first, second = (reply(backbone, frames, generator=generator) for _ in range(2))
    assert torch.equal(first[0], second[0])
    assert first[1] == second[1]


def test_abandoned_prefill_is_not_reused(backbone, frames):
    generator = Generator(backbone)
    expected, _ = reply(backbone, frames, generator=generator)
    abandoned = generator.prefill(frames[::-1], QUESTION)
    next(abandoned)
    abandoned.close()
    assert error(reply(backbone, frames, generator=generator)[0], expected) < EXACT


def test_prompt_past_the_context_is_refused(backbone, frames):
    with pytest.raises(InvalidError, match="the model's limit is 8192"):
        reply(backbone, frames, "a" * 8192)


@pytest.mark.parametrize("size", [(1, 1), (1, 4000), (4000, 2)])
def test_degenerate_pictures_are_encoded(backbone, size):
    (frame,) = encode(backbone, [np.full((*size, 3), 90, np.uint8)])
    assert 1 <= frame.tokens.shape[1] == length(frame) <= 256
    assert frame.tokens.isfinite().all()


def check_whole_path(backbone, reference, tolerance):
    frames = encode(backbone, PICTURES, ["front", "left", "right"])
    assert {frame.tokens.dtype for frame in frames} == {torch.float32}
    shallow = Shallow(backbone, DEPTH, context_frames=2)
    states = torch.cat([finish(shallow.frame(frame, "front"))[DEPTH] for frame in frames])
    assert error(states, stream_states(reference, PICTURES, frames)[DEPTH]) < tolerance
    expected_logits, expected_tokens = reference.reply(reference.inputs(PICTURES, QUESTION), 12)
    logits, tokens = reply(backbone, frames)
    assert error(logits, expected_logits) < tolerance
    assert (
        error(reply(backbone, [stored(frame) for frame in frames])[0], expected_logits) < tolerance + STORED
    )
    assert tokens == expected_tokens or not backbone.decoder.compute.exact


@pytest.mark.parametrize("dtype", list(HALF), ids=str)
def test_half_precision_on_the_cpu(folder, reference, monkeypatch, dtype):
    """The types and the unpacked products that a GPU uses, on any processor."""
    monkeypatch.setattr(Compute, "choose", lambda *_: Compute(torch.device("cpu"), dtype, False))
    monkeypatch.setattr(Compute, "onednn", False)
    check_whole_path(load(folder), reference, HALF[dtype])


def test_default_settings(folder, reference):
    check_whole_path(load(folder), reference, HALF[torch.bfloat16])


def test_every_tensor_follows_the_device(folder, frames, monkeypatch):
    """torch's meta device stands in for a GPU: it holds no values, and most operations refuse CPU tensors."""
    monkeypatch.setattr(Compute, "choose", lambda *_: Compute(torch.device("meta"), torch.float32, False))
    monkeypatch.setattr(Compute, "upload", lambda _, tensor: tensor.to("meta"))
    backbone = load(folder)
    ours = encode(backbone, PICTURES, ["front", "left", "right"])
    assert [frame.tokens.shape for frame in ours] == [frame.tokens.shape for frame in frames]
    shallow = Shallow(backbone, DEPTH, context_frames=1)
    assert all(finish(shallow.frame(frame, "front"))[DEPTH].is_meta for frame in ours)
    assert finish(shallow.question(QUESTION))[DEPTH].is_meta
    assert finish(Generator(backbone).prefill([ours[0], stored(frames[1])], QUESTION)).is_meta


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("dtype", [torch.float32, *HALF], ids=str)
def test_on_a_gpu(folder, reference, monkeypatch, dtype):
    chosen = Compute.choose("cuda", exact=dtype == torch.float32)
    if dtype == torch.bfloat16 != chosen.dtype:
        pytest.skip("this GPU has no bf16")
    monkeypatch.setattr(Compute, "choose", lambda *_: Compute(chosen.device, dtype, chosen.exact))
    backbone = load(folder, device="cuda")
    assert encode(backbone, PICTURES[:1])[0].tokens.is_cuda
    check_whole_path(backbone, reference, HALF.get(dtype, 1e-4))


def test_a_loaded_model_lets_go_of_its_weights_file(folder, tmp_path):
    backbone = load(shutil.copytree(folder, tmp_path / "checkpoint"), exact=True)
    gc.collect()
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert encode(backbone, PICTURES[:1])[0].tokens.isfinite().all()
