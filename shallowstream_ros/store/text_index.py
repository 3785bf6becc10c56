"""Finds the lines that may hold some words, through SQLite's FTS5.

The index is in RAM alone, so no file keeps a trace of a word once its reading has been erased.
"""

import apsw

from shallowstream_ros.language.writing import key_of, words_in
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store

_BLOCK = 2048  # readings that are added in one step
_MOST_TRIGRAMS = 64


class TextIndex:
    """It learns of new readings at each search. Those that were thinned stay until it has doubled."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.forget()

    def forget(self) -> None:
        self._index = apsw.Connection(":memory:")
        self._index.execute("CREATE VIRTUAL TABLE texts USING fts5(key, line UNINDEXED, tokenize = trigram)")
        self._held: set[tuple[str, int]] = set()
        self._last_number = 0
        self._most = 0
        self._renumberings = self._store.renumberings

    def lines_like(self, text: str, most: int) -> Steps[list[int]]:
        """Return the lines that share most with a text, the best first."""
        yield from self._catch_up()
        key = key_of(text)
        if len(key) < 3:  # too short for the index
            found = self._index.execute(
                "SELECT line FROM texts WHERE instr(key, ?) ORDER BY length(key)", (key,)
            )
        else:
            # A key has only letters and digits, so none of it can be read as FTS5's own syntax.
            parts = [key, *(word for word in words_in(text) if len(word) >= 3)]
            parts += [key[start : start + 3] for start in range(len(key) - 2)][:_MOST_TRIGRAMS]
            query = " OR ".join(f'"{part}"' for part in dict.fromkeys(parts))
            found = self._index.execute("SELECT line FROM texts WHERE texts MATCH ? ORDER BY rank", (query,))
        return list(dict.fromkeys(int(row[0]) for row in found))[:most]

    def _catch_up(self) -> Steps[None]:
        if self._renumberings != self._store.renumberings or len(self._held) > self._most > 0:
            self.forget()
        while rows := self._store.database.rows(
            "SELECT number, text, line FROM readings CROSS JOIN remembered USING (id) WHERE number > ?"
            " ORDER BY number LIMIT ?",
            *(self._last_number, _BLOCK),
        ):
            new = {(key_of(text), line) for _, text, line in rows} - self._held
            with self._index:
                self._index.executemany("INSERT INTO texts VALUES (?, ?)", sorted(new))
            self._held |= new
            self._last_number = rows[-1][0]
            yield None
        self._most = self._most or 2 * len(self._held) + _BLOCK
