"""Parity with transformers on the default model's real weights."""

from types import SimpleNamespace

import pytest
import torch
from model.references import SmolVLMReference, error
from model.samples import encode, load, reply, stored
from skimage import data

from shallowstream_ros.model.loading import find_checkpoint
from shallowstream_ros.model.prefill import Shallow
from shallowstream_ros.settings import DEFAULT_MODEL
from shallowstream_ros.steps import finish

DEPTH = 8
PICTURES = [data.chelsea(), data.coffee()]
QUESTION = "What animal is in the first picture?"

# Each bounds the norm of the difference from transformers in fp32, over the norm of its result.
# The defaults' precision depends on the processor.
TOLERANCE = {"fp32": 2e-5, "bf16": 0.03, "int8": 0.1}
STORED = 0.01


@pytest.fixture(scope="module")
def expected():
    reference = SmolVLMReference(find_checkpoint(DEFAULT_MODEL))
    inputs = reference.inputs(PICTURES, QUESTION)
    output = reference.model.generate(
        **inputs,
        max_new_tokens=6,
        do_sample=False,
        use_cache=True,
        output_logits=True,
        output_hidden_states=True,
        return_dict_in_generate=True,
    )
    opening = reference.tokenizer.encode("<|im_start|>User:")
    question = reference.run(
        {"input_ids": torch.tensor([opening + reference.tokenizer.encode(f" {QUESTION}")])}
    )
    tokens = output.sequences[0, inputs["input_ids"].shape[1] :].tolist()
    return SimpleNamespace(
        frame=output.hidden_states[0][DEPTH][0, reference.is_visual(inputs)][:64],
        question=question.hidden_states[DEPTH][0, len(opening) :],
        logits=output.logits[0][0],
        tokens=[token for token in tokens if token != reference.tokenizer.eos_token_id],
    )


@pytest.fixture(scope="module", params=["exact", "default"])
def ours(request, expected):
    backbone = load(DEFAULT_MODEL, exact=request.param == "exact")
    frames = encode(backbone, PICTURES, ["front", "rear"])
    tolerance = TOLERANCE[backbone.decoder.compute.precision]
    return SimpleNamespace(backbone=backbone, frames=frames, tolerance=tolerance)


def test_shallow_states(ours, expected):
    shallow = Shallow(ours.backbone, DEPTH)
    assert error(finish(shallow.frame(ours.frames[0]))[DEPTH], expected.frame) < ours.tolerance
    assert error(finish(shallow.question(f" {QUESTION}"))[DEPTH], expected.question) < ours.tolerance


def test_answer_from_embeddings(ours, expected):
    logits, tokens = reply(ours.backbone, ours.frames, QUESTION, 6)
    assert error(logits, expected.logits) < ours.tolerance
    assert tokens == expected.tokens


def test_answer_from_stored_embeddings(ours, expected):
    logits, tokens = reply(ours.backbone, [stored(frame) for frame in ours.frames], QUESTION, 6)
    assert error(logits, expected.logits) < ours.tolerance + STORED
    assert tokens == expected.tokens
    assert "cat" in ours.backbone.chat.text(tokens).lower()
