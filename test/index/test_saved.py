"""The saved copy of the tree, beside a store that is the truth."""

import shutil

import numpy as np
import pytest
import torch
from index.scenes import CPU, random_probe, scene

from shallowstream_ros.benchmarks.index.data import ENCODER, KeyFile
from shallowstream_ros.cli.main import shallowstream
from shallowstream_ros.index.history import History
from shallowstream_ros.index.saved import load_tree
from shallowstream_ros.index.tree import Tree
from shallowstream_ros.steps import finish
from shallowstream_ros.store.forgetting import Forgetting
from shallowstream_ros.store.store import Store

WIDTH = 64


def settled(store):
    history = History(store, ENCODER, WIDTH, True, CPU)
    while history.busy:
        history.upkeep()
    return history


def search(history, probe, budget=16):
    history.catch_up()
    return finish(history.search(probe, 8, budget, None))


@pytest.fixture
def file(tmp_path):
    """400 keyframes in events of 8, with a saved tree. The last event is still open."""
    torch.manual_seed(0)
    file = KeyFile(tmp_path / "memory", WIDTH)
    for _ in range(50):
        file.append(scene(8, 16, WIDTH))
    file.history = settled(file.store)
    yield file
    file.close()


@pytest.fixture
def grafted(monkeypatch):
    ids, graft = [], Tree.graft
    monkeypatch.setattr(Tree, "graft", lambda tree, new, codes: (ids.extend(new), graft(tree, new, codes)))
    return ids


def test_a_reader_searches_as_the_writer_does_and_grafts_only_what_is_new(file, grafted):
    probe = random_probe(WIDTH, 3)
    with Store(file.folder, read_only=True) as store:
        assert search(settled(store), probe) == search(file.history, probe)
        assert grafted == []
        file.append(scene(8, 16, WIDTH))
        with file.store.database.transaction() as sql:
            sql.execute("DELETE FROM keyframes WHERE id = ?", (search(file.history, probe)[0][0],))
        reader = settled(store)
        assert grafted == list(range(393, 401))
        assert search(reader, probe, 0) == search(file.history, probe, 0) and len(reader) == 407


def test_a_reader_that_has_missed_many_changes_catches_up(file):
    with Store(file.folder, read_only=True) as store:
        reader = settled(store)
        for _ in range(70):
            file.append(scene(16, 4, WIDTH))
        reader.catch_up()
        assert len(reader) == 400 + 70 * 16


@pytest.mark.parametrize("harm", ["missing", "cut", "flipped"])
def test_a_copy_that_cannot_be_read_is_built_again(file, grafted, harm):
    path = file.folder / "index-shallow.npz"
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= harm == "flipped"
    path.write_bytes(data[:1000] if harm == "cut" else data)
    if harm == "missing":
        path.unlink()
    settled(file.store)
    assert len(grafted) == len(load_tree(file.store, ENCODER).units.slots) == 392


def test_a_copy_from_another_memory_or_from_after_a_backup_is_not_used(file, tmp_path):
    other = KeyFile(tmp_path / "other", WIDTH)
    for _ in range(51):
        other.append(scene(8, 16, WIDTH))
    shutil.copy(file.folder / "index-shallow.npz", other.folder)
    assert load_tree(other.store, ENCODER) is None
    other.close()
    with file.store.database.transaction() as sql:
        sql.execute("DELETE FROM changes WHERE number > 300")
    assert load_tree(file.store, ENCODER) is None and not file.store.index_files.encoders()


def likeness(store, keys):
    """Return the best cosine between some keys and any row of the saved centroids, free ones too."""
    centres = torch.from_numpy(store.index_files.read(ENCODER)["fine.values"].astype(np.float32))
    return float(torch.cosine_similarity(centres[:, None], keys, dim=-1).max())


@pytest.mark.parametrize("by_command", [False, True])
def test_forgetting_takes_a_keyframes_centroids_out_of_the_copy(file, by_command):
    unusual = scene(1, 16, WIDTH)
    (key, *_) = file.append(torch.cat([unusual, scene(3, 16, WIDTH)]))
    file.append(scene(2, 16, WIDTH))
    history = settled(file.store)
    history.save()
    assert likeness(file.store, unusual[0]) > 0.9
    if by_command:
        file.close()
        shallowstream.main(["forget", str(file.folder), "--id", str(key)], standalone_mode=False)
    else:
        Forgetting(file.store).hide([key], everything=False)
        assert not file.store.index_files.encoders()
        history.forget()
        while history.busy:
            history.upkeep()
    with Store(file.folder, read_only=True) as store:
        assert likeness(store, unusual[0]) < 0.6
        assert len(load_tree(store, ENCODER).units.slots) == 403
