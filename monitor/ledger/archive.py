"""Holds history on disk, by key, so that neither memory nor the snapshot grows with it.

Changes wait in memory until they are stored in one transaction with a snapshot. So after a crash the archive
is as of that snapshot, and folding the later entries counts each search once.
"""

import functools
import sqlite3
from pathlib import Path

from monitor.base.stored import Changes

SCHEMA = "CREATE TABLE IF NOT EXISTS history (key TEXT PRIMARY KEY, value BLOB NOT NULL);"
_MANY_BYTES = 2**25


class SqliteArchive:
    def __init__(self, ledger: Path | None = None) -> None:
        """It reads a ledger's table. Without one it has a temporary file, as a group's reporter does."""
        self._ledger = ledger
        self.changes: Changes = {}

    @functools.cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._ledger or "", check_same_thread=False)
        database.execute(SCHEMA)
        return database

    @property
    def holds_many_changes(self) -> bool:
        return sum(map(len, filter(None, self.changes.values()))) > _MANY_BYTES

    def get(self, key: str) -> bytes | None:
        if key in (changes := self.changes):
            return changes[key]
        rows = self._database.execute("SELECT value FROM history WHERE key = ?", (key,)).fetchall()
        return rows[0][0] if rows else None

    def put(self, key: str, value: bytes | None) -> None:
        self.changes[key] = value

    def keys(self, first: str, stop: str) -> list[str]:
        changed = {key: value for key, value in self.changes.items() if first <= key < stop}
        stored = self._database.execute("SELECT key FROM history WHERE key >= ? AND key < ?", (first, stop))
        return sorted(key for key in {key for (key,) in stored} | changed.keys() if changed.get(key, True))

    def spill(self) -> None:
        """Move the changes to the temporary file."""
        with self._database:
            write_changes(self._database, "history", self.changes)
        self.changes = {}

    def close(self) -> None:
        if "_database" in vars(self):
            self._database.close()

    __del__ = close  # a group's reporter serves from an old archive for as long as a request holds it


def write_changes(database: sqlite3.Connection, table: str, changes: Changes) -> None:
    deleted = [(key,) for key, value in changes.items() if value is None]
    # In the order of their keys, fewer pages change.
    written = [(key, changes[key]) for key in sorted(changes) if changes[key] is not None]
    database.executemany(f"DELETE FROM {table} WHERE key = ?", deleted)
    database.executemany(f"REPLACE INTO {table} VALUES (?, ?)", written)
