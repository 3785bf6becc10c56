"""An evaluation's working folder, which lets an interrupted run carry on."""

import json
import shutil
from pathlib import Path
from typing import Any

from shallowstream_ros.errors import InputError

Row = dict[str, Any]
"""One question's result, as written to the output file."""


def run_folder(out: Path) -> Path:
    """Return the folder beside an output file that holds its memory, its images and its journal."""
    return out.with_name(f"{out.name}.run")


class Journal:
    """Results by method and question number. `identity` must match for an earlier run to be resumed."""

    def __init__(self, out: Path, identity: str) -> None:
        self.folder = run_folder(out)
        self.rows: dict[tuple[str, int], Row] = {}
        self._path = self.folder / "journal.jsonl"
        if self.folder.exists() and not self._path.exists() and any(self.folder.iterdir()):
            raise InputError(
                f"{self.folder} is in the way, and is not an earlier evaluation; choose another --out"
            )
        # A line that a kill cut short has no newline, and is left out.
        lines = self._path.read_text().split("\n")[:-1] if self._path.exists() else []
        if lines[:1] == [identity] and lines[-1] != "finished":
            self.rows = {(method, number): row for method, number, row in map(json.loads, lines[1:])}
        else:
            shutil.rmtree(self.folder, ignore_errors=True)
            lines = [identity]
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path.write_text("".join(f"{line}\n" for line in lines))

    def add(self, method: str, number: int, row: Row) -> None:
        self.rows[method, number] = row
        self._append(json.dumps([method, number, row]))

    def finish(self) -> None:
        self._append("finished")

    def _append(self, line: str) -> None:
        with self._path.open("a") as file:
            file.write(f"{line}\n")
