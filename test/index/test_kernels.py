import logging
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from index.scenes import CPU, random_probe, unit

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.index import kernels, products
from shallowstream_ros.index.kernels import late_interaction, score_in_torch, warm_up
from shallowstream_ros.store.codecs import decode_keys, encode_keys

TRITON_KERNEL = "shallowstream_ros.index.triton_kernel"


@pytest.fixture(autouse=True)
def fresh_choices():
    torch.manual_seed(0)
    yield
    kernels._scorer.cache_clear()
    products._fastest.cache_clear()


def test_the_score_is_the_weighted_mean_of_each_tokens_best_four():
    probe, codes = random_probe(64, 3), decode_keys([encode_keys(unit(torch.randn(20, 64)))], 64)
    best = [sorted(float(key @ vector) for key in codes.unpack()[0])[-4:] for vector in probe.vectors]
    expected = sum(float(weight) * sum(four) / 4 for weight, four in zip(probe.weights, best, strict=True))
    assert late_interaction(probe, codes, CPU).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("width", "questions"), [(2, 1), (30, 1), (512, 5), (3584, 40)])
def test_integer_scoring_agrees_with_the_definition(width, questions):
    stored = [encode_keys(unit(torch.randn(tokens, width))) for tokens in (4, 64, 100, 9) * 5]
    probe, codes = random_probe(width, questions), decode_keys(stored, width)
    expected = score_in_torch(probe, codes, CPU)
    torch.testing.assert_close(late_interaction(probe, codes, CPU), expected, atol=2e-5, rtol=0)


def test_padding_never_counts_as_a_match():
    key = unit(torch.randn(1, 32))
    padding = bytes(4 + 32 // 2)
    codes = decode_keys([encode_keys(key.expand(4, -1)), encode_keys(key.expand(9, -1)), padding], 32)
    short, long, gone = late_interaction(Probe(-key, torch.ones(1)), codes, CPU).tolist()
    assert short == long < -0.9
    alone = late_interaction(Probe(key, torch.ones(1)), decode_keys([padding], 32), CPU).item()
    assert gone == alone == -np.inf


@pytest.mark.parametrize("shape", [(1, 1, 8), (1, 300, 64), (7, 1, 64), (2, 2, 2), (10, 3000, 512)])
def test_products_are_exact(shape):
    rng = np.random.default_rng(0)
    few, many = (rng.integers(-127, 128, (rows, shape[2]), np.int8) for rows in shape[:2])
    expected = few.astype(np.int64) @ many.astype(np.int64).T
    assert (products.product(few, many) == expected).all()
    assert (products._widened(torch.from_numpy(few), torch.from_numpy(many)).numpy() == expected).all()


def missing(*_):
    raise RuntimeError("not implemented")


@pytest.mark.parametrize("int_mm", [missing, lambda a, b: (a.int() @ b.int()).clamp(-32768, 32767)])
def test_a_missing_or_saturating_integer_product_is_not_used(monkeypatch, int_mm):
    products._fastest.cache_clear()
    monkeypatch.setattr(torch, "_int_mm", int_mm)
    assert products._fastest() is products._widened


@pytest.mark.parametrize(
    ("module", "kept"),
    [
        (None, False),
        (SimpleNamespace(score_in_triton=missing), False),
        (
            SimpleNamespace(score_in_triton=lambda probe, codes, _: score_in_torch(probe, codes, CPU) + 1),
            False,
        ),
        (SimpleNamespace(score_in_triton=lambda probe, codes, _: score_in_torch(probe, codes, CPU)), True),
    ],
    ids=["not installed", "fails", "wrong", "right"],
)
def test_the_gpu_kernel_is_used_only_if_it_agrees_with_torch(monkeypatch, caplog, module, kept):
    monkeypatch.setitem(sys.modules, TRITON_KERNEL, module)
    monkeypatch.setattr(kernels, "score_in_torch", lambda probe, codes, _: score_in_torch(probe, codes, CPU))
    with caplog.at_level(logging.WARNING):
        warm_up(torch.device("cuda"), 64)
        warm_up(torch.device("cuda"), 64)
    assert caplog.text.count("Scoring with torch") == (not kept)
    assert (kernels._scorer(torch.device("cuda"), 64) is not kernels.score_in_torch) == kept
