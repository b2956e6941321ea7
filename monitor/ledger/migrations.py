"""Upgrades what searchmon stored in format 1, in a state folder or in a group's topics.

Everything here works on bytes or on plain decoded MessagePack, so no struct of an old format has to be kept.
There, a struct is a dict, a named tuple is a list, and an array is [layout, shape, bytes] (base/stored.py).
A feature upgrades what it stored itself, with the `Steps` in its migration.py.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec.msgpack import decode

from monitor.base.bounds import UNLIMITED
from monitor.base.stored import pack, unpack

# Of all that is stored. The first change after a release raises it; later changes extend the same migration.
FORMAT = 2
_EXCLUDED = 16  # the flag in format 1

Plain: TypeAlias = Any  # decoded MessagePack
Step: TypeAlias = Callable[[bytes], bytes | None]  # gives a value's new bytes, or None to delete it


class Steps(NamedTuple):
    """The stored values that have changed since format 1, each with the step that upgrades it."""

    worker_state: Mapping[str, Step] = {}  # by the key up to its first slash: "checkpoint", "ids"
    parts: Mapping[str, Step] = {}  # of entries, by the observer's name
    dumps: Mapping[str, Step] = {}  # in the reporter's snapshot, by the analysis's name


def editing(edit: Callable[[Plain], None]) -> Callable[[bytes], bytes]:
    """The step that decodes a value, lets `edit` change it in place, and encodes it again.

    >>> decode(editing(lambda plain: rename(plain, old="new"))(pack({"old": 1})))
    {'new': 1}
    """

    def step(data: bytes) -> bytes:
        edit(plain := decode(data))
        return pack(plain)

    return step


def rename(struct: Plain, **new_names: str) -> None:
    for old, new in new_names.items():
        struct[new] = struct.pop(old)


def _remembered_ids(data: bytes) -> bytes:
    """Format 1 kept no records of a scored search, so its ids become closed ones (see `MemoryIndex`)."""
    old = decode(data)
    rows = unpack(pack(old["rows"]), np.ndarray)
    entries = np.empty(len(rows), [("second", "u4"), ("at", "u4")])
    entries["second"], entries["at"] = rows["second"], np.where(rows["flags"] & _EXCLUDED, 3 << 30, 2 << 30)
    no_words = {"words": np.empty(0, np.uint32), "words_at": 0, "first_word": 0}
    chunk = {"ids": rows["id"], "rows": entries, "removed": np.empty(0, np.int64), "remembered": UNLIMITED}
    return pack({"time": old["time"], "wall_time": old["wall_time"], **chunk, **no_words})


_CORE = Steps(worker_state={"ids": _remembered_ids})


class Migration:
    """Each method takes one kind of value in format 1, and returns it in the current format."""

    def __init__(self, of_features: Iterable[Steps]) -> None:
        every = [_CORE, *of_features]
        self._worker_state = {name: step for each in every for name, step in each.worker_state.items()}
        self._parts = {name: step for each in every for name, step in each.parts.items()}
        self._dumps = {name: step for each in every for name, step in each.dumps.items()}

    def worker_state(self, key: str, value: bytes) -> bytes | None:
        """One key at a time, because a group's topic may hold keys of both formats. None deletes the key."""
        step = self._worker_state.get(key.partition("/")[0])
        return step(value) if step else value

    def snapshot(self, data: bytes) -> bytes:
        """A reporter's dump."""
        snapshot = decode(data)
        _add_counts(snapshot["counts"], sum(pending_records(snapshot).values()))
        snapshot["analyses"] = _upgraded(snapshot["analyses"], self._dumps)
        return pack(snapshot)

    def entry(self, data: bytes, pending: dict[str, int]) -> bytes:
        """`pending` has each share's pending records before this entry, and is brought up to date."""
        entry = decode(data)
        share, now_pending = entry["share"], entry["pending_records"]
        _add_counts(entry["counts"], now_pending - pending.get(share, 0))
        pending[share] = now_pending
        entry["parts"] = _upgraded(entry["parts"], self._parts)
        return pack(entry)

    def group_snapshot(self, data: bytes) -> bytes:
        """A reporter's dump, with the workers' settings and its position in the ledger topic."""
        snapshot = decode(data)
        return pack(snapshot | {"dump": self.snapshot(snapshot["dump"])})

    def group_item(self, data: bytes, pending: dict[str, int]) -> bytes:
        """A value in the ledger topic: an entry, and sometimes the workers' settings."""
        item = decode(data)
        return pack(item | {"entry": decode(self.entry(pack(item["entry"]), pending))})


@editing
def upgrade_post(post: Plain) -> None:
    """A message from one share of a group to another. Features have no part in these."""
    if post["type"] == "News":
        post["type"] = "BatchSummary"
        rename(post, glimpses="past_queries", glimpse_words="past_query_words")
    elif post["type"] == "Parcel":
        post["type"] = "RoutedRows"


def pending_records(snapshot: Plain) -> dict[str, int]:
    """How many records each share held when a snapshot of format 1 was made."""
    return {share: records for share, (_, _, _, records) in snapshot["shares"].items()}


def _upgraded(values: Mapping[str, bytes], steps: Mapping[str, Step]) -> dict[str, bytes]:
    upgraded = {name: steps[name](value) if name in steps else value for name, value in values.items()}
    return {name: value for name, value in upgraded.items() if value is not None}


def _add_counts(counts: dict[str, int], newly_pending: int) -> None:
    """Add the counts that format 1 lacks. Used events were those read, less the dropped and the pending."""
    read, dropped = (
        sum(count for key, count in counts.items() if key.startswith(family))
        for family in ("read/", "dropped/")
    )
    between_shares = counts.get("posted/sent", 0) - counts.get("posted/received", 0)
    if used := read - dropped - between_shares - newly_pending:
        counts["used"] = used
    if missed := counts.get("noted/feedback_late", 0) + counts.get("noted/feedback_unmatched", 0):
        counts["noted/feedback_missed_hold"] = missed
