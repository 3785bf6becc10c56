import os
import subprocess
import sys

import pytest
import torch
from torch.nn import functional

from shallowstream_ros.model.compute import Compute, Linear
from shallowstream_ros.model.int8 import Int8Product
from shallowstream_ros.model.onnx_int8 import OnnxProduct

CPU = torch.device("cpu")
needs_x86 = pytest.mark.skipif(not Compute(CPU, torch.float32, False).onednn, reason="needs AVX2")


@pytest.fixture(params=[pytest.param(Int8Product, marks=needs_x86), OnnxProduct])
def product(request):
    return request.param


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def worst_error(made, expected):
    return float(((made - expected).norm(dim=-1) / expected.norm(dim=-1)).max())


@pytest.mark.parametrize("gelu", [False, True])
@pytest.mark.parametrize("shape", [(1, 256), (2, 39, 256), (5, 48), (5, 37)])
def test_any_shape_is_near_fp32_and_leaves_its_input_alone(product, shape, gelu):
    weight, bias, x = torch.randn(96, shape[-1]), torch.randn(96), torch.randn(shape)
    expected = functional.linear(x, weight, bias)
    expected = functional.gelu(expected, approximate="tanh") if gelu else expected
    before = x.clone(), weight.clone()
    assert worst_error(product(weight, bias)(x, gelu), expected) < 0.025
    assert torch.equal(x, before[0])
    assert torch.equal(weight, before[1])


def test_a_large_channel_does_not_drown_the_others(product):
    weight, x = torch.randn(96, 256), torch.randn(8, 256)
    weight[:, 3], x[:, 3] = 0, 100
    assert worst_error(product(weight, None)(x, gelu=False), x @ weight.T) < 0.1  # 0.25 unrotated


def test_a_large_token_does_not_drown_the_others_and_zeros_stay_zeros(product):
    weight, x = torch.randn(96, 256), torch.randn(8, 256)
    x[0], x[-1] = 1000 * x[0], 0
    made = product(weight, None)(x, gelu=False)
    assert worst_error(made[:-1], x[:-1] @ weight.T) < 0.02
    assert not made[-1].any()


def test_arm_gets_onnx_runtime_unless_exact(monkeypatch):
    monkeypatch.setattr("shallowstream_ros.model.compute._cpu_flags", lambda: {"fp", "asimd"})
    assert Compute.choose("cpu", exact=False).product is OnnxProduct
    assert Compute.choose("cpu", exact=True).precision == "fp32"


@needs_x86
def test_layers_run_in_int8_unless_exact():
    layer, x = torch.nn.Linear(256, 96).requires_grad_(False), torch.randn(4, 256)
    assert 1e-3 < worst_error(Linear(Compute(CPU, torch.float32, False), layer)(x), layer(x)) < 0.02
    assert worst_error(Linear(Compute(CPU, torch.float32, True), layer)(x), layer(x)) < 1e-5


@needs_x86
def test_the_largest_sums_do_not_saturate_without_vnni():
    code = """
import torch
from shallowstream_ros.model.int8 import Int8Product, int8_works

x = torch.eye(32)[:1].repeat(32, 1)  # which rotates to the top level in every channel
print(int8_works(), round(float(Int8Product(x, None)(x, gelu=False).min()), 1))
"""
    environment = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "True 1.0\n"
