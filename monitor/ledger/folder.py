"""The state folder: private, held by one process, and of a known format."""

import hashlib
import os
from pathlib import Path

import filelock
import platformdirs

from monitor.base.errors import UserError
from monitor.settings.service import ServiceSettings
from monitor.sources.inbox_files import sync_folder

# Of everything in the folder. It is in a file of its own, so that a refusal opens nothing else.
FORMAT = 1

_OURS = ("format", "lock", "ledger.sqlite", "inbox", "lost+found")


def default_folder(settings: ServiceSettings) -> Path:
    """Services that get their events from different places get different folders."""
    name = f"port-{settings.listen.port}"
    if settings.kafka:
        sources = " ".join([*sorted(settings.kafka.split(",")), *sorted(set(settings.topic))])
        name += f"-kafka-{hashlib.sha256(sources.encode()).hexdigest()[:8]}"
    return platformdirs.user_state_path("searchmon") / name


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.ledger = path / "ledger.sqlite"
        self.inbox = path / "inbox"
        self._format = path / "format"
        self._lock = filelock.FileLock(path / "lock", mode=0o600, thread_local=False)
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.is_new = not self._has_known_format()
            self._lock.acquire(blocking=False)
            self._prepare()
        except filelock.Timeout:
            raise UserError(f"{path} is in use by another searchmon; give each its own --state-dir") from None
        except OSError as error:
            raise UserError(f"cannot keep state in {path}: {error.strerror}; choose a --state-dir") from None

    def close(self) -> None:
        self._lock.release()

    def _has_known_format(self) -> bool:
        written = self._format.read_bytes().strip() if self._format.exists() else b""
        if written and not written.isdigit():
            raise UserError(f"{self._format} was not written by searchmon; choose another --state-dir")
        if written and int(written) > FORMAT:
            raise UserError(
                f"{self.path} was written by a newer searchmon (format {int(written)}; this one reads "
                f"{FORMAT}); upgrade, or choose another --state-dir"
            )
        return bool(written)

    def _prepare(self) -> None:
        # A folder that holds other things, or is a volume of root's, keeps its mode; our files are private.
        only_ours = all(entry.name.startswith(_OURS) for entry in self.path.iterdir())
        if only_ours and self.path.stat().st_uid == os.getuid():
            self.path.chmod(0o700)
        if self.is_new:
            self._format.touch(0o600)
            with self._format.open("w") as file:
                print(FORMAT, file=file, flush=True)
                os.fsync(file)
        self.inbox.mkdir(0o700, exist_ok=True)
        if not self.ledger.exists():
            self.ledger.touch(0o600)  # SQLite gives its journal the same mode
        sync_folder(self.path)
