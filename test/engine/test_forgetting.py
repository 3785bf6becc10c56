"""Forgetting reaches everything, and finishes whatever gets in its way."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from footage import at, changing, kept, offsets, on_disk, on_small_disk, open_memory

from shallowstream_ros import Query, Retrieval, Scope
from shallowstream_ros.errors import InvalidError, StoreError
from shallowstream_ros.model.siglip import SiglipTower
from shallowstream_ros.store import forgetting
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import remove_abandoned, temporary_folder


def python(script, *arguments, **environment):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
    return subprocess.run([sys.executable, "-c", script, *arguments], env=environment, timeout=120).returncode


def test_on_a_full_disk_it_works_and_frees_the_space(tiny_model, tmp_path):
    script = """
        import numpy as np
        from footage import at, kept, open_memory, picture
        from shallowstream_ros import Scope
        from shallowstream_ros.cli.main import shallowstream
        from shallowstream_ros.errors import StoreError

        def grainy(n):
            grain = np.random.default_rng(n).integers(0, 99, (480, 640, 3), np.uint8)
            return picture(n, (640, 480)) // 2 + grain

        with open_memory(arguments[0], disk / "memory", max_size_mb=100) as memory:
            with pytest.raises(StoreError, match="disk is full"):
                memory.index(at(n, grainy(n)) for n in range(500))
            fill()
            count = memory.info().keyframes
            assert memory.forget(Scope(ids=range(1, 41))) == 40 < count
            assert shutil.disk_usage(disk).free > 2**19
        fill()
        shallowstream.main(["forget", str(disk / "memory"), "--everything"], standalone_mode=False)
        assert sum(path.stat().st_size for path in (disk / "memory").iterdir()) < 2**19
    """
    on_small_disk(script, tmp_path, tiny_model)


def test_a_misspelt_camera_is_refused(tiny_model):
    with open_memory(tiny_model) as memory:
        memory.index(changing(2))
        with pytest.raises(InvalidError, match="names 'frnot', but the cameras are /front"):
            memory.forget(Scope(cameras=["frnot"]))
        assert memory.info().keyframes == 2


def test_an_open_reader_is_named_and_asking_again_clears_all(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(forgetting.Forgetting.erase, "__defaults__", (0.1,))
    with open_memory(tiny_model, tmp_path) as memory:
        memory.index([*changing(2), *changing(2, 2, "/rear")])
        secret = memory.engine.parts.store.blobs("images", [4])[4]
        with closing(sqlite3.connect(tmp_path / "memory.sqlite3")) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM keyframes").fetchone()
            with pytest.raises(StoreError, match="close it and forget again"):
                memory.forget(Scope(cameras=["rear"]))
            assert offsets(kept(memory)) == [0, 1] and on_disk(tmp_path, secret)
        assert memory.forget(Scope(cameras=["rear"])) == 0
        assert not on_disk(tmp_path, secret)


@pytest.mark.parametrize("steps", [0, 3])
def test_after_a_kill_no_reader_sees_it_and_the_next_start_finishes(tiny_model, tmp_path, steps):
    with open_memory(tiny_model, tmp_path) as memory:
        memory.index(changing(12))
        secrets = memory.engine.parts.store.blobs("images", range(1, 11)).values()
    script = f"""if True:
        import os, pathlib, sys
        from shallowstream_ros.store.forgetting import Forgetting, Store
        forgetting = Forgetting(Store(pathlib.Path(sys.argv[1]), read_only=False))
        forgetting.hide(range(1, 11), everything=False)
        list(zip(range({steps}), forgetting.erase()))
        os.kill(os.getpid(), 9)
    """
    assert python(script, tmp_path) == -signal.SIGKILL
    with open_memory(tiny_model, tmp_path, read_only=True) as reader:
        assert sorted(offsets(reader.search("mug"))) == [10, 11]
    assert any(on_disk(tmp_path, secret) for secret in secrets)
    with open_memory(tiny_model, tmp_path):
        assert not any(on_disk(tmp_path, secret) for secret in secrets)


def test_the_next_start_removes_a_killed_temporary_memory_and_no_other(tiny_model, tmp_path, monkeypatch):
    script = """if True:
        import os
        from shallowstream_ros.store.temporary import temporary_folder
        with temporary_folder() as folder:
            (folder / "memory.sqlite3").write_text("pictures")
            os.kill(os.getpid(), 9)
    """
    assert python(script, TMPDIR=str(tmp_path)) == -signal.SIGKILL
    (killed,) = tmp_path.iterdir()
    Store(tmp_path / "shallowstream-mine", read_only=False).database.close()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with temporary_folder() as in_use:
        open_memory(tiny_model).close()
        remove_abandoned()
        assert not killed.exists()
        assert {in_use, tmp_path / "shallowstream-mine"} <= set(tmp_path.iterdir())


def test_no_later_frame_is_encoded_with_the_patches_of_a_forgotten_one(tiny_model, monkeypatch):
    sizes, run = [], SiglipTower._run
    monkeypatch.setattr(
        SiglipTower, "_run", lambda tower, x, *rest: sizes.append(x.shape[1]) or run(tower, x, *rest)
    )
    with open_memory(tiny_model) as memory:
        marked = at(0, 0).image.copy()
        marked[:20, :20] = 255 - marked[:20, :20]
        memory.index([at(0, 0), at(2, marked)])
        memory.ask(Query("Now?", retrieval=Retrieval.NEVER))
        whole, reused = sizes
        memory.forget(everything=True)
        memory.index([at(4, 0)])
        assert reused < whole == sizes[2]
