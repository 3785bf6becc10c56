import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from shallowstream_ros.errors import StoreError
from shallowstream_ros.store.database import FILE_NAME, Database
from shallowstream_ros.store.schema import FORMAT_VERSION

FORMATS = Path(__file__).with_name("formats")


def test_files_are_private(tmp_path):
    with closing(Database(tmp_path / "memory", read_only=False)):
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes.pop("memory") == 0o700
    assert FILE_NAME in modes and set(modes.values()) == {0o600}


@pytest.mark.parametrize("read_only", [False, True])
def test_a_newer_format_is_refused_untouched(tmp_path, read_only):
    Database(tmp_path, read_only=False).close()
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as sql:
        sql.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(StoreError, match=f"has format {FORMAT_VERSION + 1}.*upgrade"):
        Database(tmp_path, read_only)
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_what_is_not_a_memory_is_refused(tmp_path):
    with pytest.raises(StoreError, match="there is no memory in"):
        Database(tmp_path, read_only=True)
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as sql:
        sql.execute("CREATE TABLE recipes (name)")
    with pytest.raises(StoreError, match="some other program's database"):
        Database(tmp_path, read_only=False)
    with pytest.raises(StoreError, match="Not a directory"):
        Database(tmp_path / FILE_NAME / "memory", read_only=False)


def test_a_folder_that_takes_no_writes_is_named():
    with pytest.raises(StoreError, match="cannot use the memory in /proc/memory"):
        Database(Path("/proc/memory"), read_only=False)


def test_on_a_read_only_disk_a_memory_can_be_read_and_not_written(tmp_path):
    shutil.copy(FORMATS / "1.sqlite3", tmp_path / FILE_NAME)

    def run(*command):
        script = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'
        return subprocess.run(
            ["unshare", "-rm", "sh", "-c", script, tmp_path, *command], capture_output=True, text=True
        )

    if not shutil.which("unshare") or run("true").returncode:
        pytest.skip("this user cannot make a private read-only mount")
    shallowstream = (sys.executable, "-m", "shallowstream_ros.cli.main")
    assert '"keyframes": 2' in run(*shallowstream, "info", tmp_path, "--json").stdout
    assert "Read-only file system" in run(*shallowstream, "forget", tmp_path, "--everything").stderr
