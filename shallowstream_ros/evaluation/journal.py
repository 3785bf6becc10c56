"""An evaluation's working folder, which lets an interrupted run carry on."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.documents import DocumentError, parse_json
from shallowstream_ros.outputs import write_private

Row = dict[str, Any]
"""One question's result, as written to the output file."""

_IDENTITY = re.compile(rb"[0-9a-f]{64}\n")
_PICTURE = re.compile(r"question-\d+-\d+\.jpg")
_FINISHED = b"finished"


def run_folder(out: Path) -> Path:
    """Return the folder beside an output file that holds its memory, its images and its journal."""
    return out.with_name(f"{out.name}.run")


class Journal:
    """Results by method and question number. A run with the same `identity`, a SHA-256, is resumed."""

    def __init__(self, out: Path, identity: str) -> None:
        self.folder = run_folder(out)
        self.rows: dict[tuple[str, int], Row] = {}
        self._path = self.folder / "journal.jsonl"
        lines = self._earlier_lines()
        if lines[:1] == [identity.encode()] and lines[-1] != _FINISHED:
            self._resume(lines[1:])
        else:
            self._clear()
            lines = [identity.encode()]
        write_private(self._path, b"".join(line + b"\n" for line in lines))

    def add(self, method: str, number: int, row: Row) -> None:
        self.rows[method, number] = row
        self._append(json.dumps([method, number, row]).encode())

    def finish(self) -> None:
        self._append(_FINISHED)

    def _earlier_lines(self) -> list[bytes]:
        if not self.folder.exists() or (self.folder.is_dir() and not any(self.folder.iterdir())):
            return []
        if self._path.is_file():
            with self._path.open("rb") as file:
                if _IDENTITY.fullmatch(first := file.readline(100)):
                    # A line that a kill cut short has no newline, and is left out.
                    return (first + file.read()).split(b"\n")[:-1]
        raise InputError(
            f"{self.folder} is in the way, and is not an earlier evaluation; choose another --out"
        )

    def _resume(self, lines: list[bytes]) -> None:
        for place, line in enumerate(lines, 2):
            try:
                method, number, row = parse_json(line)
                self.rows[method, number] = row
            except (DocumentError, TypeError, ValueError):
                raise InputError(
                    f"{self._path}, line {place}: it is damaged; delete {self.folder} to start again"
                ) from None

    def _clear(self) -> None:
        """Remove what an earlier run made, and nothing that someone has put beside it."""
        shutil.rmtree(self.folder / "memory", ignore_errors=True)
        for path in self.folder.glob("*.jpg"):
            if _PICTURE.fullmatch(path.name):
                path.unlink()

    def _append(self, line: bytes) -> None:
        with self._path.open("ab") as file:
            file.write(line + b"\n")
