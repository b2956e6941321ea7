"""The ledger of a single process, in one SQLite file.

It holds the worker's state by key, the reporter's last snapshot and history, and the entries since.
"""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec
import zstandard

from monitor.base.errors import UserError
from monitor.base.stored import pack, unpack
from monitor.base.times import MINUTE, NEVER
from monitor.ledger.archive import SCHEMA, SqliteArchive, write_changes
from monitor.ledger.entry import Commit, Entry, WriteFailed
from monitor.ledger.integrity import add_checksum, check, damaged, refusing_damage
from monitor.ledger.migrations import FORMAT, Migration, pending_records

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
# VACUUM writes the file anew, without the free pages that still hold deleted values.
_ERASE_OLD_BYTES = f"""
VACUUM;
PRAGMA wal_checkpoint(TRUNCATE);
PRAGMA user_version = {FORMAT};
"""
_SIZES = "SELECT count(*), total(length(entry)), (SELECT total(length(dump)) FROM snapshot) FROM entries"
# A start folds every entry, so their number is bounded as well as their size.
_MOST_ENTRIES = 1000
_LEVEL = -1  # zstd's compression level; negative ones favour speed
_SMALLEST_COMPACTION_BYTES, _EARLY_COMPACTION_BYTES = 2**20, 2**26


class SqliteLedger:
    def __init__(self, path: Path, *, may_be_new: bool = True) -> None:
        # Before SQLite sees it, which would delete the write-ahead log of an empty file.
        if not may_be_new and not (path.exists() and path.stat().st_size):
            raise damaged(path, "it is empty" if path.exists() else "it is missing")
        self.archive = SqliteArchive(path)
        with refusing_damage(path), contextlib.ExitStack() as on_failure:
            self._database = sqlite3.connect(path, check_same_thread=False)
            on_failure.callback(self.close)
            self._database.execute("PRAGMA temp_store = MEMORY")  # /tmp may be small or read-only
            check(self._database, path, may_be_new)
            self._database.executescript(_SCHEMA + SCHEMA)
            self._entries, self._entry_bytes, self._snapshot_bytes = self._database.execute(_SIZES).fetchone()
            on_failure.pop_all()
        self._path = path
        self._compacted_at = NEVER
        self._idle_row: int | None = None  # the last entry, if it is idle; the next idle one replaces it

    def upgrade(self, migration: Migration) -> None:
        """Bring the ledger to the current format, before it is read. It is safe to crash at any point.

        SQLite's user_version holds the format: 0 in format 1 and in a new file, and negative from the
        transaction that upgrades the rows until the old rows' bytes, which may be private, are erased.
        """
        database = self._database
        try:
            [version] = database.execute("PRAGMA user_version").fetchone()
            if version == FORMAT:
                return
            if version == 0:
                with refusing_damage(self._path), database:
                    database.execute("BEGIN")
                    self._upgrade_rows(migration)
                    add_checksum(database)
                    database.execute(f"PRAGMA user_version = {-FORMAT}")
            database.executescript(_ERASE_OLD_BYTES)
            self._entries, self._entry_bytes, self._snapshot_bytes = database.execute(_SIZES).fetchone()
        except sqlite3.DatabaseError as error:
            raise UserError(f"cannot upgrade {self._path}: {error}") from None

    def commit(self, commit: Commit) -> None:
        entry = zstandard.compress(pack(commit.entry), _LEVEL)
        idle = commit.entry.is_idle
        replaced = self._idle_row if idle else None  # so that an idle service does not grow its ledger
        with self._transaction() as database:
            row = database.execute("REPLACE INTO entries VALUES (?, ?)", (replaced, entry)).lastrowid
            write_changes(database, "worker_state", commit.changes)
        self._idle_row = row if idle else None
        if replaced is None:
            self._entries += 1
            self._entry_bytes += len(entry)

    def compact(self, dump: Callable[[], bytes], now: int) -> None:
        """Replace the entries with a new snapshot, once they take more room than the last snapshot.

        `dump` gives the state of a reporter that has folded every entry.
        """
        self._compacted_at = min(now, self._compacted_at)
        # In a backlog each commit is larger than the snapshot, so compact at most once a minute, unless
        # the entries grow very large.
        least = _SMALLEST_COMPACTION_BYTES if now >= self._compacted_at + MINUTE else _EARLY_COMPACTION_BYTES
        many = self._entries > _MOST_ENTRIES or self.archive.holds_many_changes
        if many or self._entry_bytes > max(self._snapshot_bytes, least):
            self._compacted_at = now
            snapshot = zstandard.compress(dump(), _LEVEL)
            with self._transaction() as database:
                database.execute("DELETE FROM entries")
                database.execute("REPLACE INTO snapshot VALUES (1, ?)", (snapshot,))
                write_changes(database, "history", self.archive.changes)
            self.archive.changes = {}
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
        self.archive.close()
        self._database.close()

    def _upgrade_rows(self, migration: Migration) -> None:
        database, pending = self._database, {}
        for key, value in self.worker_state().items():
            if (upgraded := migration.worker_state(key, value)) != value:
                write_changes(database, "worker_state", {key: upgraded})
        if snapshot := self.snapshot():
            pending = pending_records(msgspec.msgpack.decode(snapshot))
            dump = zstandard.compress(migration.snapshot(snapshot), _LEVEL)
            database.execute("UPDATE snapshot SET dump = ?", (dump,))
        for row, old in list(self._rows("SELECT id, entry FROM entries ORDER BY id")):
            entry = zstandard.compress(migration.entry(zstandard.decompress(old), pending), _LEVEL)
            database.execute("UPDATE entries SET entry = ? WHERE id = ?", (entry, row))

    def _rows(self, query: str) -> Iterator[tuple[str, bytes]]:
        with refusing_damage(self._path):
            yield from self._database.execute(query)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database:
                yield self._database
        except sqlite3.OperationalError as error:
            raise WriteFailed(f"cannot write {self._path}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise damaged(self._path, error) from None
