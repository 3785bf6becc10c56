import pytest
import torch

from shallowstream_ros.model.compute import Compute, DecodingLinear

CPU = torch.device("cpu")


@pytest.mark.skipif(not Compute(CPU, torch.float32, False).onednn, reason="int8 decoding is for x86")
def test_only_single_tokens_take_int8_weights_and_never_when_exact(monkeypatch):
    monkeypatch.setattr(Compute, "int8", False)
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(256, 64).requires_grad_(False), torch.randn(2, 256)

    def error(exact, rows):
        made = DecodingLinear(Compute(CPU, torch.float32, exact), layer)(x[:rows])
        return float((made - layer(x[:rows])).norm() / layer(x[:rows]).norm())

    assert 1e-4 < error(exact=False, rows=1) < 0.01
    assert max(error(exact=False, rows=2), error(exact=True, rows=1)) < 1e-5
