"""An evaluation's working folder. It keeps every reply, so that no finished work is done again."""

import json
import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.documents import DocumentError, parse_json
from shallowstream_ros.outputs import write_private

Row = dict[str, Any]
"""One question's reply, or that together with its labels, as written to a results file."""

MEMORY = "memory"
METHODS = "methods"
EXPORTS = "exports"
EARLIER = "earlier"

_LOCK = "lock"
_HEADING = b'"a journal of shallowstream eval"'
_OTHER_RELEASE = re.compile(rb"[0-9a-f]{64}\n")  # its replies do not say what they were made with


def run_folder(out: Path) -> Path:
    """Return the folder beside a results file that holds its memory, its images and its journal."""
    return out.with_name(f"{out.name}.run")


def method_files(out: Path) -> list[Path]:
    """Return the results files of a run's baselines and ablations."""
    return sorted((run_folder(out) / METHODS).glob("*.jsonl"))


class Journal:
    """Replies by their method's name and their task's key. Nothing is written before `start`."""

    def __init__(self, out: Path) -> None:
        self.folder = run_folder(out)
        self.rows: dict[tuple[str, str], Row] = {}
        self._path = self.folder / "journal.jsonl"
        self._lock = threading.Lock()
        self._only_run = FileLock(self.folder / _LOCK, mode=0o600, thread_local=False)
        self._read()

    def start(self) -> None:
        """Become the folder's one writer, until `close`."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._only_run.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"another evaluation is using {self.folder}; wait for it, or choose another --out"
            ) from None
        lines = self._read()  # another run may have ended since
        write_private(self._path, b"".join(line + b"\n" for line in (_HEADING, *lines)))

    def close(self) -> None:
        self._only_run.release()

    def add(self, method: str, key: str, row: Row, images: Sequence[bytes | None] = ()) -> None:
        """Keep a reply, and the pictures of its evidence. Any thread may call this."""
        for place, image in enumerate(images):
            if image:
                path = self.folder.resolve() / f"question-{key}-{place}.jpg"
                write_private(path, image)
                row["evidence"][place]["image"] = str(path)
        with self._lock, self._path.open("ab") as file:
            file.write(json.dumps([method, key, row]).encode() + b"\n")
            self.rows[method, key] = row

    def _read(self) -> list[bytes]:
        """Take in the earlier replies, and return their lines."""
        lines = self._earlier_lines()
        for place, line in enumerate(lines, 2):
            try:
                method, key, row = parse_json(line)
                self.rows[method, key] = dict(row)
            except (DocumentError, TypeError, ValueError):
                raise InputError(
                    f"{self._path}, line {place}: it is damaged; delete that line, or {self.folder}"
                ) from None
        return lines

    def _earlier_lines(self) -> list[bytes]:
        if not self.folder.exists() or (self.folder.is_dir() and set(os.listdir(self.folder)) <= {_LOCK}):
            return []
        if self._path.is_file():
            with self._path.open("rb") as file:
                first = file.readline(100)
                if first == _HEADING + b"\n":
                    return file.read().split(b"\n")[:-1]  # a line that a kill cut short has no newline
                if _OTHER_RELEASE.fullmatch(first):
                    return []
        raise InputError(
            f"{self.folder} is in the way, and is not an earlier evaluation; choose another --out"
        )
