"""A keyframe that was counted as indexed survives kill -9."""

import subprocess
import sys
from pathlib import Path

# torch takes seconds to import, so one single-threaded process imports it and forks each victim.
KILLER = """
import os, random, signal, sys, time, traceback
import torch
torch.set_num_threads(1)
from footage import at, open_memory

model, folder = sys.argv[1:]
open_memory(model).close()
random.seed(0)
counted = set()
for _ in range(50):
    reading, writing = os.pipe()
    if (victim := os.fork()) == 0:
        try:
            torch.set_num_threads(1)  # remakes the pool after the fork, before loading threads race to
            memory = open_memory(model, folder)
            memory.engine.parts.watcher.note = lambda keyframe: os.write(writing, b"%d\\n" % keyframe.id)
            memory.index(at(n, n) for n in range(2000))
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as reports:
        if random.random() < 0.8:
            counted.add(int(reports.readline()))
        time.sleep(random.random() * 0.06)
        os.kill(victim, signal.SIGKILL)
        assert os.waitpid(victim, 0)[1] == signal.SIGKILL
        counted.update(map(int, reports))
    with open_memory(model, folder) as memory:
        store, ids = memory.engine.parts.store, memory.engine.parts.store.ids()
        assert counted <= set(ids)
        for table in ("keys_shallow", "images", "embeddings"):
            assert len(store.blobs(table, ids)) == len(ids)
        assert store.database.rows("PRAGMA integrity_check")[0][0] == "ok"
print(len(counted))
"""


def test_fifty_kills_at_random_moments_lose_no_counted_keyframe(tiny_model, tmp_path, monkeypatch):
    tests = Path(__file__).parents[1]
    monkeypatch.setenv("PYTHONPATH", f"{tests}:{tests.parent}")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    command = [sys.executable, "-c", KILLER, str(tiny_model), str(tmp_path / "memory")]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) >= 30
