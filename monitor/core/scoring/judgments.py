"""The judgments in force: those from files, and every version that came as an event."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Bools, Hashes, Ints, Row, Rows
from monitor.base.bounds import UNLIMITED
from monitor.base.counts import DROPPED, NOTED, USED
from monitor.base.hashing import float_bits, mix
from monitor.base.jit import kernel, step
from monitor.base.stored import Changes, as_rows, pack, unpack
from monitor.base.tables import END, Chains, link, newest, older
from monitor.core.scoring.scopes import ScopeNumbers, Scopes
from monitor.events.tags import Tag
from monitor.judgments.rows import JUDGMENT, JudgmentRows, Names

_PREFIX = "judgments/"
_MOST_STORED_PARTS = 1000
_MOST_NAMED_TAGS = 10_000
# Room for earlier versions beyond the cap, as a share of it. Each clearing out then frees at least that much.
_SPARE = 1 / 8


class Table(NamedTuple):
    rows: Rows
    by_list: Chains  # by the key plus the scope; the rows of one key and scope are a list
    by_anchor: Chains  # the first row of each list that has a scope, by the key plus the scope's anchor
    scoped: Chains  # all rows that have a scope, by the key alone
    matched: Bools  # whether a search has asked for the row


class _Repeats(NamedTuple):
    """What tells whether an event is new."""

    by_content: Chains
    by_subject: Chains  # the first version of each judgment
    sizes: Ints  # the rows, and the judgments without their further versions


class _Stored(msgspec.Struct):
    rows: Rows
    scopes: dict[int, tuple[int, ...]]


def _table(rows: Rows, scoped: int) -> Table:
    chains = Chains.sized(len(rows)), Chains.sized(scoped), Chains.sized(scoped)
    return Table(rows, *chains, np.zeros(len(rows), bool))


class Judgments:
    def __init__(self, most_events: int) -> None:
        self.files = _table(np.empty(0, JUDGMENT), 0)
        self.model: Judgments | None = None  # a model's grades, where there is that basis
        self.any_by_search = False
        self.edits = 0  # rises with every change
        self.file_names, self.event_tags = Names({}, {}), dict[int, Tag]()  # for findings; not stored
        self._most = most_events
        self._count = self._stored_count = 0
        self._stored_keys: list[str] = []
        self._numbers = ScopeNumbers()
        self._rebuild(self.files.rows, 0)

    def __bool__(self) -> bool:
        return bool(len(self.files.rows) or self._count)

    @property
    def scopes(self) -> Scopes:
        return self._numbers.scopes

    def replace_files(self, judged: JudgmentRows) -> None:
        """Among rows with equal times, the last one wins."""
        rows = self._numbers.renumbered(judged)
        self.files, self.file_names = _table(rows, len(rows) if judged.scopes else 0), judged.names
        _link_all(self.files, self.scopes.anchors)
        self.any_by_search = bool(rows["by_search"].any())
        self.edits += 1

    def replace_model(self, graded: JudgmentRows) -> None:
        self.model = Judgments(0)
        self.model.replace_files(graded)

    def add_events(self, judged: JudgmentRows, counts: Counter[str]) -> int:
        """Returns how many were refused for the cap. A new version of a kept judgment never is."""
        rows = left = self._numbers.renumbered(judged, admit=self._repeats.sizes[1] < self._most)
        used = repeated = 0
        while len(left):
            if self._count == len(self.events.rows):
                self._make_room(len(left))
            before = self._count
            done, duplicates = _append(self.events, self._repeats, self.scopes.anchors, left, self._most)
            self._count = int(self._repeats.sizes[0])
            left, used, repeated = left[done:], used + self._count - before, repeated + duplicates
        refused = len(rows) - used - repeated
        counts[USED] += used
        counts[f"{DROPPED}/duplicate"] += repeated
        counts[f"{DROPPED}/too_large"] += refused
        counts[f"{NOTED}/judgments_past_cap"] += refused
        self.edits += used > 0
        if not refused and len(self.event_tags) < _MOST_NAMED_TAGS:
            self.event_tags |= judged.names.tags
        return refused

    def separate(self) -> "Judgments":
        """The same judgments in tables of their own, which another thread may use."""
        other, scopes = Judgments(self._most), dict(enumerate(self._numbers.tags[:]))
        del scopes[0]
        other.replace_files(JudgmentRows(self.files.rows, scopes))
        other._rebuild(other._numbers.renumbered(JudgmentRows(self.events.rows[: self._count], scopes)), 0)
        other.model = None if self.model is None else self.model.separate()
        return other

    def matched(self) -> tuple[int, int]:
        """How many judgments there are, and how many of them a search has asked for since they were read."""
        asked = np.count_nonzero(self.files.matched) + np.count_nonzero(self.events.matched[: self._count])
        return len(self.files.rows) + self._count, int(asked)

    def changes(self) -> Changes:
        if self._stored_count == self._count:
            return {}
        changes: Changes = {}
        if self._stored_count == 0 or len(self._stored_keys) >= _MOST_STORED_PARTS:
            changes, self._stored_keys, self._stored_count = dict.fromkeys(self._stored_keys), [], 0
        self._stored_keys.append(key := f"{_PREFIX}{len(self._stored_keys):04}")
        rows = self.events.rows[self._stored_count : self._count]
        scopes = {scope: self._numbers.tags[scope] for scope in np.unique(rows["scope"]).tolist() if scope}
        self._stored_count = self._count
        return changes | {key: pack(_Stored(rows, scopes))}

    def restore(self, stored: Mapping[str, bytes]) -> None:
        self._stored_keys = sorted(key for key in stored if key.startswith(_PREFIX))
        parts = [unpack(stored[key], _Stored) for key in self._stored_keys]
        if parts:
            judged = (JudgmentRows(as_rows(part.rows, JUDGMENT), part.scopes) for part in parts)
            self._rebuild(np.concatenate([self._numbers.renumbered(each) for each in judged]), 0)
        self._stored_count = self._count

    def _make_room(self, more: int) -> None:
        rows, matched = self.events.rows[: self._count], self.events.matched[: self._count]
        # A cap that was lowered at a restart takes nothing away.
        most = max(self._most, int(self._repeats.sizes[1])) + int(self._most * _SPARE) + 1
        if len(rows) >= most:
            kept = _newest_versions(rows)
            rows, matched, self._stored_count = rows[kept], matched[kept], 0
        self._rebuild(rows, min(len(rows) + more, most - len(rows)))
        self.events.matched[: len(rows)] = matched

    def _rebuild(self, rows: Rows, spare: int) -> None:
        size = len(rows) + spare
        self.events = _table(np.empty(size, JUDGMENT), size)
        self._repeats = _Repeats(Chains.sized(size), Chains.sized(size), np.zeros(2, np.int64))
        if len(rows):
            _append(self.events, self._repeats, self.scopes.anchors, rows, UNLIMITED)
        self._count = int(self._repeats.sizes[0])


def _newest_versions(rows: Rows) -> Ints:
    """Only a search older than the newest version needs an earlier one, so those are the first to go."""
    order = np.lexsort(
        (np.where(rows["arrived"], 0, rows["grade"]), rows["time"], rows["scope"], rows["doc"], rows["key"])
    )
    pairs = rows[["key", "doc", "scope"]][order]
    return np.sort(order[np.append(pairs[1:] != pairs[:-1], True)]) if len(rows) else order


@step
def next_in_list(table: Table, key: int, scope: int, index: int) -> int:
    """The first row with this key and scope in a chain of `by_list`, from `index` on; or END."""
    while index != END and (table.rows[index].key != key or table.rows[index].scope != scope):
        index = older(table.by_list, index)
    return index


@step
def _link(table: Table, anchors: Hashes, index: int) -> None:
    key, scope = table.rows[index].key, table.rows[index].scope
    if scope:
        link(table.scoped, key, index)
        if next_in_list(table, key, scope, newest(table.by_list, key + scope)) == END:
            link(table.by_anchor, key + anchors[scope], index)
    link(table.by_list, key + scope, index)


@kernel
def _link_all(table: Table, anchors: Hashes) -> None:
    for index in range(len(table.rows)):
        _link(table, anchors, index)


@step
def _digest(row: Row, whole: bool) -> int:
    """A hash of what the row judges, and if `whole` also of its time and grade."""
    subject = mix(mix(row.key, row.doc), np.int64(row.scope))  # type: ignore[arg-type]
    return mix(mix(subject, row.time), float_bits(row.grade)) if whole else subject


@step
def _is_kept(rows: Rows, chains: Chains, digest: int, whole: bool) -> bool:
    index = newest(chains, digest)
    while index != END and _digest(rows[index], whole) != digest:
        index = older(chains, index)
    return index != END


@kernel
def _append(table: Table, repeats: _Repeats, anchors: Hashes, rows: Rows, most: int) -> tuple[int, int]:
    """Stops when the table is full. Returns how many rows it got through, and how many were there already."""
    duplicates, sizes = 0, repeats.sizes
    for index in range(len(rows)):
        if sizes[0] == len(table.rows):
            return index, duplicates
        subject, content = _digest(rows[index], False), _digest(rows[index], True)
        known = _is_kept(table.rows, repeats.by_subject, subject, False)
        if known and not rows[index].arrived and _is_kept(table.rows, repeats.by_content, content, True):
            duplicates += 1
        elif known or sizes[1] < most:
            table.rows[sizes[0]] = rows[index]
            _link(table, anchors, sizes[0])
            link(repeats.by_content, content, sizes[0])
            if not known:
                link(repeats.by_subject, subject, sizes[0])
            sizes[0], sizes[1] = sizes[0] + 1, sizes[1] + (not known)
    return len(rows), duplicates


@step
def _has_key(rows: Rows, chains: Chains, key: int) -> bool:
    index = newest(chains, key)
    while index != END and rows[index].key != key:
        index = older(chains, index)
    return index != END


@step
def is_judged(table: Table, key: int) -> bool:
    return _has_key(table.rows, table.by_list, key) or _has_key(table.rows, table.scoped, key)


@step
def match_scoped(table: Table, key: int) -> None:
    """Note that a search has asked for the key's rows in all scopes. Those before a noted one are too."""
    index = newest(table.scoped, key)
    while index != END and not (table.rows[index].key == key and table.matched[index]):
        table.matched[index] |= table.rows[index].key == key
        index = older(table.scoped, index)
