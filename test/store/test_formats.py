"""Every released format opens whole, and a migration that is cut short loses nothing."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from uuid import UUID

import pytest
import torch
from footage import on_small_disk

from shallowstream_ros import Pose, Settings
from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.errors import StoreError
from shallowstream_ros.store.codecs import decode_embedding, decode_keys
from shallowstream_ros.store.database import FILE_NAME
from shallowstream_ros.store.places import load_places
from shallowstream_ros.store.schema import FORMAT_VERSION
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.timeline import wall_at_zero
from shallowstream_ros.store.views import load_views
from shallowstream_ros.store.watches import load_watches
from shallowstream_ros.things.places import Places
from shallowstream_ros.types import NamedPlace, Region

FORMATS = Path(__file__).with_name("formats")
"""Each was written once, by the release that introduced its format. Never remake one."""


def assert_whole(store):
    first, second = store.keyframes(store.ids())
    info = store.info()
    assert (info.model, info.cold_keyframes, store.progress("bag")) == ("fixture", 1, {"/cam": 7})
    assert (first.pose, first.source) == (Pose("map", (1.0, 2.0, 3.0), (0.0, 0.0, 1.0, 0.0)), "bag")
    assert (second.stamp_ns, second.offset_ns, second.grid) == (1_700_000_001_000_000_001, 10**9, (2, 2))
    assert (wall_at_zero(store), store.keyed("shallow")) == (first.stamp_ns, {1, 2})
    values = torch.arange(32.0).view(4, 8).sin()
    assert torch.allclose(decode_keys([store.blobs("keys_shallow", [1])[1]], 8).unpack()[0], values, atol=0.2)
    assert torch.allclose(decode_embedding(store.blobs("embeddings", [1])[1], 4, 8)[0], values, atol=0.01)
    assert store.picture(2)[4, 4].tolist() == pytest.approx([200, 30, 30], abs=4)
    assert Profile.from_bytes(store.profile("shallow"), "fixture").tensors["projection"].equal(torch.eye(8))
    ((watch, alert),) = load_watches(store)
    assert (watch.name, watch.condition, alert.active, alert.evidence.id) == ("door", "an open door", True, 2)


@pytest.fixture
def old(tmp_path):
    shutil.copy(FORMATS / "1.sqlite3", tmp_path / FILE_NAME)
    return tmp_path


@pytest.mark.parametrize("fixture", sorted(FORMATS.glob("*.sqlite3")), ids=lambda path: path.stem)
def test_a_reader_leaves_a_released_format_untouched_and_a_writer_migrates_it(tmp_path, fixture):
    shutil.copy(fixture, tmp_path / FILE_NAME)
    with Store(tmp_path, read_only=True) as store:
        assert_whole(store)
        assert store.info().format_version == int(fixture.stem)
    assert (tmp_path / FILE_NAME).read_bytes() == fixture.read_bytes()
    identities = set()
    for read_only in (False, False, True):
        with Store(tmp_path, read_only) as store:
            assert_whole(store)
            assert store.info().format_version == FORMAT_VERSION
            identities.add(UUID(store.info().uuid))
    assert len(identities) == 1


def test_an_open_reader_follows_a_migration(old):
    with Store(old, read_only=True) as reader:
        mark, _ = reader.changes(None)
        assert reader.changes(mark) == (mark, [])
        Store(old, read_only=False).database.close()
        assert reader.changes(mark)[1] is None
        assert_whole(reader)


@pytest.mark.parametrize(
    ("released", "statement"),
    [(1, "DROP TABLE profile"), (1, "TABLE digests"), (1, "COMMIT"), (2, "TABLE digests"), (2, "COMMIT")],
)
def test_a_killed_migration_loses_nothing(old, released, statement):
    shutil.copy(FORMATS / f"{released}.sqlite3", old / FILE_NAME)
    script = f"""if True:
        import os, pathlib, sqlite3, sys
        from shallowstream_ros.store.database import Database
        connect = sqlite3.connect
        def doomed(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the log
            connection.set_trace_callback(lambda sql: {statement!r} in sql and os.kill(os.getpid(), 9))
            return connection
        sqlite3.connect = doomed
        Database(pathlib.Path(sys.argv[1]), read_only=False)
    """
    assert subprocess.run([sys.executable, "-c", script, old], timeout=120).returncode == -signal.SIGKILL
    for read_only, version in ((True, released), (False, FORMAT_VERSION)):
        with Store(old, read_only) as store:
            assert_whole(store)
            assert store.info().format_version == version


def test_a_migration_that_runs_out_of_disk_loses_nothing(tmp_path):
    script = """
        from store.test_formats import FILE_NAME, FORMAT_VERSION, FORMATS, Store, StoreError, assert_whole
        shutil.copy(FORMATS / "1.sqlite3", disk / FILE_NAME)
        fill(leaving=60_000)
        with pytest.raises(StoreError, match="disk is full"):
            Store(disk, read_only=False)
        (disk / "filler").unlink()
        for read_only, version in ((True, 1), (False, FORMAT_VERSION)):
            with Store(disk, read_only) as store:
                assert_whole(store)
                assert store.info().format_version == version
    """
    on_small_disk(script, tmp_path)


def test_a_blob_of_an_unknown_form_is_named(old):
    with Store(old, read_only=False) as store:
        with store.database.transaction() as sql:
            sql.execute("UPDATE images SET codec = 'avif' WHERE id = 2")
        with pytest.raises(StoreError, match="keyframe 2 has images in the form 'avif'"):
            store.picture(2)


def test_the_advice_on_damage_restores_a_backup(tmp_path):
    folder, backup = tmp_path / "memory", tmp_path / "backup"
    folder.mkdir()
    shutil.copy(FORMATS / "1.sqlite3", tmp_path / FILE_NAME)
    with Store(tmp_path, read_only=False) as store:
        with (
            closing(sqlite3.connect(tmp_path / FILE_NAME)) as source,
            closing(sqlite3.connect(backup)) as copy,
        ):
            source.backup(copy)
        store.database.empty_log()
        with store.database.transaction() as sql:
            sql.execute("DELETE FROM keyframes")
        for path in tmp_path.glob(f"{FILE_NAME}*"):  # as a crash leaves it, with a log that the backup lacks
            shutil.copy(path, folder)
    (folder / FILE_NAME).write_bytes(b"rubbish!" * ((folder / FILE_NAME).stat().st_size // 8))
    advice = f"move the whole folder away, and put your backup into a new, empty folder .* as {FILE_NAME}"
    with pytest.raises(StoreError, match=advice), Store(folder, read_only=False) as store:
        store.info()
    folder.rename(tmp_path / "damaged")
    folder.mkdir()
    shutil.copy(backup, folder / FILE_NAME)
    with Store(folder, read_only=False) as store:
        assert_whole(store)


def test_what_format_2_added_is_whole(tmp_path):
    shutil.copy(FORMATS / "2.sqlite3", tmp_path / FILE_NAME)
    with Store(tmp_path, read_only=False) as store:
        assert load_places(store) == [(NamedPlace("dock", Pose("map", (1.0, 2.0, 0.0)), 3.0), 0, "default")]
        assert store.blobs("descriptions", [2]) == {2: b"A red wall."}
        assert (store.model("glance"), store.keyed("glance"), store.info().backlog) == ("glance", {2}, 0)
        for table in ("keys_glance", "pointers"):
            assert torch.allclose(
                decode_keys([store.blobs(table, [2])[2]], 8).unpack()[0], torch.eye(8), atol=0.2
            )


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize("released", [1, 2])
def test_a_released_format_keeps_its_goals_and_positions(tmp_path, released, read_only):
    shutil.copy(FORMATS / f"{released}.sqlite3", tmp_path / FILE_NAME)
    with Store(tmp_path, read_only) as store:
        frame, places = store.keyframes([1])[0].evidence(), Places(store, Settings)
        assert (places.why_no_goal(frame), places.keyframes_near(1.0, 2.0, 0.1)[0]) == ("", 1)
        elsewhere = Places(store, lambda: Settings(map_id="attic"))
        assert elsewhere.why_no_goal(frame) == "it was seen in the map 'default', not in 'attic'"
        if released == 2:
            position = load_views(store, [1])[1].place(Region(5, 3, 3, 3))
            assert position == pytest.approx((0.5, 2.0, 5.5), abs=0.02)
            assert places.why_no_goal_at("dock") == ""
