"""Frames and small helpers that the library's tests share."""

import os
import shutil
import subprocess
import sys
import textwrap
from functools import cache
from importlib.resources import files

import cv2
import numpy as np
import pytest
from PIL import Image

from shallowstream_ros import Frame, Order, Scope, Search, Settings, VisualMemory
from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.types import SECOND

START = 1000 * SECOND


def picture(number, size=(160, 120)):
    """A smooth, colourful picture that is unlike any other number's."""
    return cv2.resize(np.random.default_rng(number).integers(0, 256, (6, 8, 3), np.uint8), size)


@cache
def photo(name):
    return cv2.resize(photographs()[name], (640, 480))


def at(seconds, image, camera="/front", **more):
    """A frame at some seconds after START. A number stands for that `picture`."""
    return Frame(
        camera, START + round(seconds * SECOND), picture(image) if isinstance(image, int) else image, **more
    )


def changing(count, first=0, camera="/front"):
    """A different picture every second."""
    return [at(number, number, camera) for number in range(first, first + count)]


def open_memory(model, folder="", read_only=False, **settings):
    values = {"model": str(model), "memory_dir": str(folder), "device": "cpu", "max_tokens": 4, **settings}
    values.setdefault("glance_model", "none")
    values.setdefault("detector_model", "none")
    return VisualMemory(Settings(**values), read_only=read_only)


def offsets(result):
    return [round(evidence.offset, 3) for evidence in result.evidence]


def kept(memory, **scope):
    """Browse all that a scope holds, oldest first."""
    return memory.search(Search(scope=Scope(**scope), order=Order.EARLIEST, max_results=1000))


def on_disk(folder, data):
    return any(data[-300:-100] in path.read_bytes() for path in folder.iterdir())


def on_small_disk(script, tmp_path, *arguments, megabytes=6):
    """Run Python with a file system of its own as `disk`, and `fill()` to use up what is left of that."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        f'mount -t tmpfs -o size={megabytes}m none "$0" && exec "$@"',
        disk,
    ]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"]).returncode:
        pytest.skip("this user cannot mount a private file system")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [*mount, sys.executable, "-c", _SMALL_DISK + textwrap.dedent(script), disk, *arguments]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stdout + ended.stderr


_SMALL_DISK = """
import contextlib, pathlib, shutil, sys, pytest
disk, *arguments = map(pathlib.Path, sys.argv[1:])
def fill(leaving=0):
    with open(disk / "filler", "ab", buffering=0) as file, contextlib.suppress(OSError):
        while shutil.disk_usage(disk).free > leaving:
            file.write(bytes(4096))
"""


@cache
def held_out(name):
    """A photograph that no shipped profile was fitted on, from the libraries' own sample data."""
    package, path = {
        "pagoda": ("sklearn", "datasets/images/china.jpg"),
        "flower": ("sklearn", "datasets/images/flower.jpg"),
        "officer": ("matplotlib", "mpl-data/sample_data/grace_hopper.jpg"),
        "galaxies": ("skimage", "data/hubble_deep_field.jpg"),
        "chessboard": ("skimage", "data/chessboard_RGB.png"),
    }[name]
    return cv2.resize(np.array(Image.open(files(package) / path).convert("RGB")), (640, 480))


def by_the_glance_alone(memory, lean=0.0):
    """Put a fixed leaning in the place of a small random answerer's verdict, in the second look."""
    judge = memory.engine.parts.judge
    crop = judge.confidences.crop_look
    verified = crop.model_copy(update={"constant": crop.constant + lean})
    judge.confidences = judge.confidences.model_copy(update={"verified_look": verified})
    return memory
