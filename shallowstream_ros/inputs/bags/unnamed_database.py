"""Lets SQLite read a file that has no name. It will not follow the link in /proc/self/fd by itself."""

import os
from typing import Any

import apsw

VFS_NAME = "shallowstream-unnamed"


class _File:
    """Has just the methods that SQLite calls on an immutable database."""

    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)

    def xRead(self, amount: int, offset: int) -> bytes:
        return os.pread(self._descriptor, amount, offset)

    def xFileSize(self) -> int:
        return os.fstat(self._descriptor).st_size

    def xFileControl(self, operation: int, pointer: int) -> bool:
        return False

    def xClose(self) -> None:
        if self._descriptor >= 0:  # it may be called twice
            os.close(self._descriptor)
            self._descriptor = -1


class _Vfs(apsw.VFS):
    def xFullPathname(self, name: str) -> str:
        return name

    def xOpen(self, name: Any, flags: list[int]) -> Any:
        if flags[0] & apsw.SQLITE_OPEN_MAIN_DB:
            return _File(name.filename())
        return apsw.VFSFile("", name, flags)  # a large sort's temporary file


_REGISTERED = _Vfs(VFS_NAME, base="")  # SQLite knows it for as long as this object lives
