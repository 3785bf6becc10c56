"""Made-up keys and questions for the index's tests."""

import torch

from shallowstream_ros.encoders.base import Probe

CPU = torch.device("cpu")


def unit(vectors):
    return vectors / vectors.norm(dim=-1, keepdim=True)


def random_probe(width, tokens):
    return Probe(unit(torch.randn(tokens, width)), torch.rand(tokens).softmax(0))


def scene(frames, tokens, width):
    """Keys of one event: things that span four tokens each, and change a little from frame to frame."""
    things = torch.randn(tokens, width).repeat_interleave(4, 0)[:tokens]
    return unit(things + 0.5 * torch.randn(tokens, width) + 0.4 * torch.randn(frames, tokens, width))
