"""Runs Python in a child process that the kernel stops at a cap on its memory and its CPU time."""

import subprocess
import sys
from pathlib import Path

_START = """
import resource, sys
import psutil
from shallowstream_ros.cli.main import main
from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.inputs.source import open_source

def outcome(function, *arguments):
    try:
        print(function(*arguments))
    except ShallowStreamError as error:
        print(error)

def count_frames(path):
    return sum(1 for _ in open_source(path).frames())

process = psutil.Process()
most_bytes = process.memory_info().data + {mib} * 2**20
most_seconds = int(sum(process.cpu_times()[:2])) + {seconds}
resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
resource.setrlimit(resource.RLIMIT_CPU, (most_seconds, most_seconds))
paths = sys.argv[1:]
"""


def capped(code, *paths, mib=200, seconds=10):
    """Return all that the code prints. The caps count from after the imports; a traceback fails the test."""
    ended = subprocess.run(
        [sys.executable, "-c", _START.format(mib=mib, seconds=seconds) + code, *map(str, paths)],
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert ended.returncode >= 0, f"signal {-ended.returncode}: {ended.stdout}"
    assert "Traceback" not in ended.stdout and "MemoryError" not in ended.stdout, ended.stdout
    return ended.stdout
