"""Which models a memory is opened with, and which of them may be downloaded."""

import pytest
from footage import changing, open_memory

from shallowstream_ros.errors import ModelError
from shallowstream_ros.model import loading
from shallowstream_ros.settings import DEFAULT_GLANCE_MODEL, DEFAULT_MODEL


@pytest.fixture
def downloads(monkeypatch):
    """The names that were asked of the hub, on a machine with no model in its cache and no network."""
    names = []

    def download(name, families):
        names.append(name)
        raise OSError("there is no network")

    monkeypatch.setattr(loading, "_download", download)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    return names


@pytest.fixture
def handed_over(tiny_model, tiny_glance, tmp_path):
    """Make a fleet of one memory, in which an encoder's model has this name."""

    def make(encoder, name):
        with open_memory(tiny_model, tmp_path / "robot", glance_model=str(tiny_glance)) as memory:
            memory.index(changing(1))
            with memory.engine.parts.store.database.transaction() as sql:
                sql.execute("UPDATE encoders SET model = ? WHERE name = ?", (name, encoder))

    return make


@pytest.mark.parametrize(("encoder", "setting"), [("shallow", "model"), ("glance", "glance_model")])
def test_a_memorys_own_model_is_downloaded_only_if_it_is_named(
    handed_over, downloads, tmp_path, encoder, setting
):
    handed_over(encoder, "stranger/model")
    unnamed = {"model": "", "glance_model": ""}
    for folder in (tmp_path / "robot", tmp_path):
        with pytest.raises(ModelError, match=f"only if you name it.*set {setting} to"):
            open_memory(folder=folder, read_only=True, **unnamed)
    assert not downloads
    with pytest.raises(ModelError, match="there is no network"):
        open_memory(folder=tmp_path / "robot", **(unnamed | {setting: "stranger/model"}))
    assert downloads == ["stranger/model"]


@pytest.mark.parametrize(("encoder", "name"), [("shallow", DEFAULT_MODEL), ("glance", DEFAULT_GLANCE_MODEL)])
def test_a_default_is_downloaded_and_the_memory_is_refused_without_it(
    handed_over, downloads, tmp_path, encoder, name
):
    handed_over(encoder, name)
    with pytest.raises(ModelError, match="there is no network"):
        open_memory("", tmp_path / "robot", glance_model="")
    assert downloads == [name]


@pytest.mark.parametrize("read_only", [False, True])
def test_a_memory_with_glances_cannot_do_without_them(handed_over, tiny_model, tmp_path, read_only):
    handed_over("glance", "lab/glance")
    with pytest.raises(ModelError, match="'lab/glance', so glance_model cannot be none"):
        open_memory(tiny_model, tmp_path / "robot", read_only, glance_model="none")
