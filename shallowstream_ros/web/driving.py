"""Starts the server as a process of its own, and a browser to look at it, for the benchmark and the tests."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from shallowstream_ros.errors import ShallowStreamError

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")

_PATIENCE_MS = 180_000
_IS_SHOWN = """() => document.querySelector("main")
    && !document.querySelector(".loading, [data-loading=true], [aria-busy=true]")
    && [...document.images].every((one) => one.complete || one.getBoundingClientRect().top > innerHeight)"""


@contextmanager
def serving(*arguments: object) -> Iterator[str]:
    """Run `shallowstream serve` on a free port, and yield the address that it prints."""
    command = [sys.executable, "-m", "shallowstream_ros.cli.main", "serve", "--port=0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            if not (line := server.stdout.readline()):
                raise ShallowStreamError("the server did not start")
            yield line.split()[-1]
        finally:
            server.terminate()


@contextmanager
def chromium() -> Iterator[Any]:
    """Yield Playwright's `Browser`. Its own options keep Chromium from calling its maker."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise ShallowStreamError(
            "driving a browser needs Playwright, which is in the extra `bench`"
        ) from None
    if CHROMIUM is None:
        raise ShallowStreamError("driving a browser needs chromium on the PATH")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=CHROMIUM)) as browser,
    ):
        yield browser


def wait_until_shown(page: Any) -> None:
    """Wait until a view has all its data, and the pictures that are in sight."""
    page.wait_for_function(_IS_SHOWN, timeout=_PATIENCE_MS)
