"""The ledger of one process."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import zstandard

from monitor.base.errors import UserError
from monitor.base.stored import pack, unpack
from monitor.base.times import MINUTE, NEVER
from monitor.ledger.entry import Commit, Entry
from monitor.ledger.writes import WriteFailed, is_idle

_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA journal_size_limit = 33554432;
PRAGMA wal_autocheckpoint = 64;
CREATE TABLE IF NOT EXISTS worker_state (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, entry BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS snapshot (id INTEGER PRIMARY KEY, dump BLOB NOT NULL);
"""
_SIZES = "SELECT count(*), total(length(entry)), (SELECT total(length(dump)) FROM snapshot) FROM entries"
# A start folds every entry, so their number is bounded as well as their size.
_MOST_ENTRIES = 1000
_LEVEL = -1  # of compression
_SMALLEST_COMPACTION_BYTES, _EARLY_COMPACTION_BYTES = 2**20, 2**26


class SqliteLedger:
    def __init__(self, path: Path) -> None:
        try:
            self._database = sqlite3.connect(path, check_same_thread=False)
            self._database.executescript(_SCHEMA)
            self._entries, self._entry_bytes, self._snapshot_bytes = self._database.execute(_SIZES).fetchone()
        except sqlite3.DatabaseError as error:
            raise UserError(f"cannot open {path}: {error}") from None
        self._path = path
        self._compacted_at = NEVER
        self._idle_row: int | None = None

    def commit(self, commit: Commit) -> None:
        entry, changes = zstandard.compress(pack(commit.entry), _LEVEL), commit.changes.items()
        idle = is_idle(commit.entry)
        replaced = self._idle_row if idle else None  # so that an idle service does not grow its ledger
        with self._transaction() as database:
            row = database.execute("REPLACE INTO entries VALUES (?, ?)", (replaced, entry)).lastrowid
            database.executemany(
                "DELETE FROM worker_state WHERE key = ?", [(key,) for key, value in changes if value is None]
            )
            database.executemany(
                "REPLACE INTO worker_state VALUES (?, ?)", [item for item in changes if item[1] is not None]
            )
        self._idle_row = row if idle else None
        if replaced is None:
            self._entries += 1
            self._entry_bytes += len(entry)

    def compact(self, dump: Callable[[], bytes], now: int) -> None:
        """Replace the entries, all folded by now, with a reporter's dump, once they outweigh the last one."""
        self._compacted_at = min(now, self._compacted_at)
        # In a backlog every commit would outweigh it.
        least = _SMALLEST_COMPACTION_BYTES if now >= self._compacted_at + MINUTE else _EARLY_COMPACTION_BYTES
        if self._entry_bytes > max(self._snapshot_bytes, least) or self._entries > _MOST_ENTRIES:
            self._compacted_at = now
            snapshot = zstandard.compress(dump(), _LEVEL)
            with self._transaction() as database:
                database.execute("DELETE FROM entries")
                database.execute("REPLACE INTO snapshot VALUES (1, ?)", (snapshot,))
            self._entries, self._entry_bytes, self._snapshot_bytes, self._idle_row = 0, 0, len(snapshot), None

    def worker_state(self) -> Mapping[str, bytes]:
        return dict(self._rows("SELECT key, value FROM worker_state"))

    def snapshot(self) -> bytes | None:
        dumps = [zstandard.decompress(dump) for _, dump in self._rows("SELECT id, dump FROM snapshot")]
        return dumps[0] if dumps else None

    def entries(self) -> Iterator[Entry]:
        rows = self._rows("SELECT id, entry FROM entries ORDER BY id")
        return (unpack(zstandard.decompress(entry), Entry) for _, entry in rows)

    def close(self) -> None:
        self._database.close()

    def _rows(self, query: str) -> Iterator[tuple[str, bytes]]:
        try:
            yield from self._database.execute(query)
        except sqlite3.DatabaseError as error:
            raise UserError(f"cannot read {self._path}: {error}; restore a backup, or rebuild") from None

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database:
                yield self._database
        except sqlite3.OperationalError as error:
            raise WriteFailed(f"cannot write {self._path}: {error}") from None
