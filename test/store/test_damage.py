"""Any stored bytes give a value or the product's own error, and damage costs one keyframe and no more."""

import math
import struct
from contextlib import suppress

import cv2
import numpy as np
import pytest
import torch
from footage import changing, open_memory, picture
from hypothesis import given, settings
from hypothesis import strategies as st

from shallowstream_ros import Query, Scope, Search
from shallowstream_ros.errors import StoreError
from shallowstream_ros.store.codecs import decode_embedding, decode_keys, encode_embedding, encode_keys
from shallowstream_ros.store.images import HOT, decode_jpeg, encode_jpeg
from shallowstream_ros.store.index_files import IndexFiles
from shallowstream_ros.store.views import decode_depth, encode_depth

VALUES = torch.arange(64.0).view(4, 16).sin()
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@st.composite
def mutated(draw, whole):
    data = bytearray(whole)
    for _ in range(draw(st.integers(0, 4))):
        data[draw(st.integers(0, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data[: draw(st.none() | st.integers(0, len(data)))])


def anything_like(whole):
    return mutated(whole) | st.binary(max_size=200)


@seeded
@given(anything_like(encode_keys(VALUES)))
def test_keys(data):
    with suppress(StoreError):
        assert decode_keys([data], 16).unpack().square().sum().isfinite()


@seeded
@given(anything_like(encode_embedding(VALUES[None])))
def test_embeddings(data):
    with suppress(StoreError):
        tokens = decode_embedding(data, 4, 16)
        assert tokens.shape[1:] == (4, 16) and tokens.isfinite().all()


@seeded
@given(anything_like(encode_jpeg(picture(0, (16, 16)))))
def test_pictures(data):
    with suppress(StoreError):
        height, width, channels = decode_jpeg(data).shape
        assert max(height, width) <= HOT[0] and channels == 3


@seeded
@given(anything_like(encode_depth(np.linspace(1, 5, 48).reshape(6, 8))))
def test_depths(data):
    with suppress(StoreError):
        assert decode_depth(data).ndim == 2


def test_a_depth_past_the_farthest_that_is_stored_is_damage():
    assert decode_depth(encode_depth(np.full((6, 8), 200.0))) == pytest.approx(200, rel=0.005)
    with pytest.raises(StoreError, match="does not decode"):
        decode_depth(cv2.imencode(".png", np.full((6, 8), 9000, np.uint16))[1].tobytes())


def test_no_flipped_bit_in_a_saved_index_goes_unnoticed(tmp_path):
    files = IndexFiles(tmp_path)
    files.write("glance", {"values": np.arange(4)})
    assert files.read("glance")["values"].tolist() == [0, 1, 2, 3]
    whole = (tmp_path / "index-glance.npz").read_bytes()
    for bit in range(8 * len(whole)):
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << bit % 8
        (tmp_path / "index-glance.npz").write_bytes(flipped)
        assert files.read("glance") is None


@pytest.mark.parametrize("table", ["keys_glance", "keys_shallow", "pointers", "embeddings"])
def test_a_blob_that_is_cut_or_has_no_scale_is_passed_over_and_named(tiny_model, tiny_glance, table, caplog):
    with open_memory(tiny_model, glance_model=str(tiny_glance), prefill="all") as memory:
        memory.index(changing(4))
        store = memory.engine.parts.store
        blobs = store.blobs(table, [2, 3])
        store.attach(2, {table: blobs[2][:-3]})
        store.attach(3, {table: struct.pack("<f", math.nan) + blobs[3][4:]})
        found = memory.search(Search("a mug", max_results=10)).evidence
        assert {1, 4} <= {evidence.id for evidence in found}
        assert all(math.isfinite(evidence.score) for evidence in found)
        for key in (2, 3):
            assert math.isfinite(memory.ask(Query("Which?", ["a", "b"], Scope(ids=[key]))).seen)
        assert sorted(store.damaged) == [2, 3] and "keyframe 2 has a damaged" in caplog.text
        assert [gap.cause for gap in memory.engine.parts.gaps.within()] == ["damaged"]
