import pytest
import torch
from footage import open_memory

from shallowstream_ros.errors import ModelError
from shallowstream_ros.model import compute
from shallowstream_ros.model.compute import Compute, DecodingLinear
from shallowstream_ros.model.int8 import int8_works

CPU = torch.device("cpu")


@pytest.mark.skipif(not Compute(CPU, torch.float32, False).onednn, reason="int8 decoding is for x86")
def test_only_single_tokens_take_int8_weights_and_never_when_exact(monkeypatch):
    monkeypatch.setattr(Compute, "product", None)
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(256, 64).requires_grad_(False), torch.randn(2, 256)

    def error(exact, rows):
        made = DecodingLinear(Compute(CPU, torch.float32, exact), layer)(x[:rows])
        return float((made - layer(x[:rows])).norm() / layer(x[:rows]).norm())

    assert 1e-4 < error(exact=False, rows=1) < 0.01
    assert max(error(exact=False, rows=2), error(exact=True, rows=1)) < 1e-5


@pytest.fixture
def untried():
    """Forget what has been found out about this torch."""
    found = (
        compute.why_no_gpu,
        compute._has_usable_gpu,
        compute._packing_works,
        compute._int8_weights_work,
        int8_works,
    )
    for function in found:
        function.cache_clear()
    yield
    for function in found:
        function.cache_clear()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot run on a GPU")
def test_a_gpu_that_is_listed_but_cannot_compute_is_passed_over(untried, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert Compute.choose("auto", exact=False).device == CPU
    assert "cannot run on cuda" in caplog.text
    with pytest.raises(ModelError, match=r"cannot run on cuda: .*set device to cpu"):
        Compute.choose("cuda", exact=False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot run on a GPU")
def test_a_gpu_that_torch_does_not_list_is_named_with_the_cause(untried, monkeypatch, tmp_path, tiny_model):
    monkeypatch.setattr(compute, "_SIGNS_OF_A_GPU", [tmp_path])
    with open_memory(tiny_model, device="auto") as memory:
        assert "running on the CPU, since torch" in memory.engine.parts.models.warning


@pytest.mark.parametrize("change", ["a new series", "changed operations"])
def test_layers_do_without_private_operations(untried, monkeypatch, change):
    if change == "a new series":
        monkeypatch.setattr(torch, "__version__", "3.0.0")
    else:
        monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", lambda x: x, raising=False)
    layer, x = torch.nn.Linear(256, 64).requires_grad_(False), torch.randn(1, 256)
    chosen = Compute.choose("cpu", exact=False)
    assert chosen.precision == "fp32"
    torch.testing.assert_close(DecodingLinear(chosen, layer)(x), layer(x))
