"""The budget stays with the memory, and history is given up only on request or by a node."""

import shutil
from types import SimpleNamespace

import psutil
import pytest
from footage import changing, kept, offsets, open_memory

from shallowstream_ros.errors import FullError, InvalidError
from shallowstream_ros.store import budget
from shallowstream_ros.store.budget import MIB, default_budget

GIB = 2**30


@pytest.mark.parametrize(
    ("free", "ram", "size", "expected"),
    [(10, 8, 0, 5), (1000, 8, 0, 16), (6, 8, 4, 5), (1, 8, 9, 9), (1000, 2, 9, 9)],
)
def test_the_default_follows_the_disk_and_the_ram(monkeypatch, tmp_path, free, ram, size, expected):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free * GIB))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=ram * GIB))
    assert default_budget(tmp_path / "not" / "made", size * GIB) == expected * GIB


def test_a_chosen_budget_is_kept_and_a_default_is_not(tiny_model, tmp_path, monkeypatch):
    for default in (7, 9):
        monkeypatch.setattr(budget, "default_budget", lambda *_, default=default: default * MIB)
        with open_memory(tiny_model, tmp_path) as memory:
            assert memory.info().budget_bytes == default * MIB
    open_memory(tiny_model, tmp_path, max_size_mb=20_000).close()
    with open_memory(tiny_model, tmp_path) as memory:
        assert memory.engine.parts.budget.bytes == memory.info().budget_bytes == 20_000 * MIB


def test_indexing_stops_at_the_budget_and_carries_on_and_only_a_request_shrinks(tiny_model, tmp_path, run):
    frames = changing(150)
    for _ in range(2):
        with open_memory(tiny_model, tmp_path, max_size_mb=1) as memory:
            with pytest.raises(FullError, match=r"size budget of 1\.0 MiB.*raise max_size_mb"):
                memory.index(frames, "bag")
            info = memory.info()
            assert (info.thinned_keyframes, info.cold_keyframes) == (0, 0)
            assert [(gap.cause, gap.offset) for gap in info.gaps] == [("pending", info.keyframes)]
    with open_memory(tiny_model, tmp_path, max_size_mb=50) as memory:
        memory.index(frames, "bag")
        assert offsets(kept(memory)) == list(range(150)) and not memory.info().gaps

    with pytest.raises(InvalidError, match=r"already holds .* `shallowstream thin`"):
        open_memory(tiny_model, tmp_path, max_size_mb=1)
    assert "between 1 and" in run("thin", tmp_path, "--max-size-mb", 0, status=1)
    before = run("info", tmp_path, "--json")
    assert (before["keyframes"], before["cold_keyframes"], before["budget_bytes"]) == (150, 0, 50 * MIB)
    thinned = run("thin", tmp_path, "--max-size-mb", 1, "--json")
    after = run("info", tmp_path, "--json")
    assert after["size_bytes"] <= after["budget_bytes"] == MIB
    assert after["keyframes"] == 150 - thinned["removed"] and after["cold_keyframes"] > 0
