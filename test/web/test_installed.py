"""A wheel holds all that the page needs."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_has_every_file_of_the_package(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT / "shallowstream_ros", source / "shallowstream_ros", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = {
        str(path.relative_to(source)) for path in (source / "shallowstream_ros").rglob("*") if path.is_file()
    }
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--no-deps", "-qw", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert "shallowstream_ros/web/static/vendor/leaflet.js" in files
    assert files - set(zipfile.ZipFile(wheel).namelist()) == set()
