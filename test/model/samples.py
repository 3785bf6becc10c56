"""Photographs, and the few calls that every test of a model makes."""

import numpy as np
from PIL import Image
from skimage import data

from shallowstream_ros.model.backbone import Embedding
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.model.loading import find_checkpoint, load_backbone
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.store.codecs import decode_embedding, encode_embedding

QUESTION = "What colour was the cup?"


def resized(picture, height, width):
    return np.array(Image.fromarray(picture).resize((width, height)))


PICTURES = [
    resized(data.coffee(), 120, 200),
    resized(data.astronaut(), 230, 100),
    resized(data.chelsea(), 64, 64),
]


def load(folder, device="cpu", **settings):
    return load_backbone(find_checkpoint(str(folder)), Settings(device=device, **settings))


def encode(backbone, pictures, cameras=()):
    return finish(backbone.encode([backbone.prepare(picture) for picture in pictures], cameras))


def stored(frame):
    """Return a frame as it comes back from a memory's store."""
    return Embedding(decode_embedding(encode_embedding(frame.tokens), *frame.tokens.shape[1:]), frame.grid)


def reply(backbone, frames, text=QUESTION, count=12, generator=None):
    """Return the first token's logits, and the greedy tokens."""
    generator = generator or Generator(backbone)
    logits = finish(generator.prefill(frames, text, room=count))
    return logits, finish(generator.decode(logits, count, lambda _: None))
