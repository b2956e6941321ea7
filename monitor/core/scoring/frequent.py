"""Decides which queries are not private, so that their text and hash may be stored and shown.

A query is *frequent* once five different users have searched it, or if it is in one of the team's own files.
Any other is private, and only this module's memory holds its hash.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Hashes, Links, Row, Rows
from monitor.base.blocks import zeroed
from monitor.base.hashing import mix, prefetch
from monitor.base.jit import kernel, step
from monitor.base.stored import Changes, as_rows, pack, unpack
from monitor.base.tables import END, LOOK_AHEAD, Numbering, number, number_of
from monitor.base.times import MINUTE
from monitor.core.columns.samples import SHOWN_FROM
from monitor.core.join.searches import PRIVATE_QUERY, STAND_IN, Searches
from monitor.core.scoring.judgments import Judgments
from monitor.core.scoring.ragged import run_starts
from monitor.events.queries import normalise

SLOTS = 2**18
_WAYS = 4  # the places that one query, or one search, may take in its table: a cache line
_MOST_WEIGHT = 64
_ANONYMOUS_VISIT = 10 * MINUTE  # the searches without a user id in each such span count as one user's
_ANNOUNCED = SHOWN_FROM + 1  # in place of the count of users, once a search was marked as `first`
_PRIVATE_SEARCHES = 2**19
_PREFIX = "frequent/"
_MOST_STORED_PARTS = 1000

_SLOT = np.dtype([("query", "i8"), ("users", "i2"), ("weight", "i2"), ("number", "i4")])
_DETAILS = np.dtype([("alias", "i8"), ("users", "i4", (SHOWN_FROM - 1,))])
# The low bits of the alias tell whether the slot at `place` has changed hands since the search.
_PRIVATE_SEARCH = np.dtype([("id", "i8"), ("place", "i4"), ("alias", "i4")])
_STORED = np.dtype([("query", "i8"), ("alias", "i8")])


class Counted(NamedTuple):
    """What is known of each search's query. A search without a query has zeros."""

    query: Hashes
    frequent: Bools  # whether the hash and the text may be stored, as of the end of the batch
    first: Bools  # whether this is the first search that says so
    slot: Links  # where the query is counted; slots are numbered as they come into use
    # Stands for the query, and may always be stored: it is made from the id of the query's first search, so
    # it cannot confirm a guess. Each worker has its own, and a private query gets a new one after a restart.
    alias: Hashes

    @classmethod
    def sized(cls, count: int) -> "Counted":
        kinds = np.int64, bool, bool, np.int32, np.int64
        return cls(*(np.zeros(count, kind) for kind in kinds))


class _Tables(NamedTuple):
    slots: Rows
    details: Rows  # by a slot's number
    private: Rows  # the latest searches of private queries, by id
    used: Hashes  # one element: how many slots have a number


class FrequentQueries:
    """Counts users under the query's whole hash, so a count can be too low but never too high.

    A query that loses its slot starts again from 0, as the private ones do after a restart.
    """

    def __init__(self, judgments: Judgments, *, amends: bool = True) -> None:
        """The queries of the judgment files are frequent from the start. `recall` needs `amends`."""
        self._tables = _Tables(
            zeroed((SLOTS,), _SLOT),
            zeroed((SLOTS,), _DETAILS),
            zeroed((_PRIVATE_SEARCHES if amends else _WAYS,), _PRIVATE_SEARCH),
            np.zeros(1, np.int64),
        )
        self.judgments, self._files = judgments, np.empty(0)
        self._declared = Numbering.sized(0)
        self._last: tuple[Searches, Counted] | None = None
        self._unstored: list[tuple[int, int]] = []
        self._stored_keys: list[str] = []
        self._stored_rows = 0

    @property
    def used(self) -> int:
        """How many slots are in use."""
        return int(self._tables.used[0])

    def declare(self, queries: Iterable[str]) -> None:
        """Add queries that the team wrote itself, as in a topics file. They count as frequent at once."""
        self._add_declared(normalise(list(queries)).hashes)

    def _add_declared(self, queries: Hashes) -> None:
        queries = np.concatenate([self._declared.keys[: self._declared.distinct], queries])
        self._declared = Numbering.sized(len(queries))
        _number_each(self._declared, queries)

    def of(self, searches: Searches) -> Counted:
        """Count a batch of first scores. It is counted once, however many observers ask about it."""
        if self._last is None or self._last[0] is not searches:
            if self._files is not self.judgments.files.rows:
                self._files = files = self.judgments.files.rows
                keys = files["key"][files["by_search"] == 0]
                self._add_declared(keys[run_starts(keys)])
            counted = Counted.sized(len(searches.rows))
            _count(searches.rows, self._tables, self._declared, np.empty_like(counted.slot), counted)
            self._unstored += zip(
                counted.query[counted.first].tolist(), counted.alias[counted.first].tolist(), strict=True
            )
            self._last = searches, counted
        return self._last[1]

    def recall(self, searches: Searches) -> Counted:
        """Look up amended searches. Only a query that came with a late record is counted.

        One that was private when it was scored has no hash. It gets its query back if that is in memory.
        """
        counted = Counted.sized(len(searches.rows))
        _recall(searches.rows, self._tables, self._declared, counted)
        return counted

    def are_frequent(self, queries: Hashes) -> Bools:
        ways = self._tables.slots.reshape(-1, _WAYS)[(queries & (SLOTS - 1)) // _WAYS]
        return np.asarray(((ways["query"] == queries[:, None]) & (ways["users"] >= SHOWN_FROM)).any(axis=1))

    def changes(self) -> Changes:
        """The newly frequent queries; now and then all, so that those which lost their slot are deleted."""
        if not self._unstored:
            return {}
        changes: Changes = {}
        rows, self._unstored = np.array(self._unstored, _STORED), []
        if len(self._stored_keys) >= _MOST_STORED_PARTS or self._stored_rows > 2 * SLOTS:
            changes, self._stored_keys, self._stored_rows = dict.fromkeys(self._stored_keys), [], 0
            slots = self._tables.slots[self._tables.slots["users"] >= SHOWN_FROM]
            rows = np.empty(len(slots), _STORED)
            rows["query"], rows["alias"] = slots["query"], self._tables.details["alias"][slots["number"]]
        self._stored_keys.append(key := f"{_PREFIX}{len(self._stored_keys):04}")
        self._stored_rows += len(rows)
        return changes | {key: pack(rows)}

    def restore(self, stored: Mapping[str, bytes]) -> None:
        self._stored_keys = sorted(key for key in stored if key.startswith(_PREFIX))
        for key in self._stored_keys:
            rows = as_rows(unpack(stored[key], np.ndarray), _STORED)
            _restore(rows, self._tables)
            self._stored_rows += len(rows)


@kernel
def _number_each(numbering: Numbering, keys: Hashes) -> None:
    for key in keys:
        number(numbering, key)


@step
def _place_of(slots: Rows, query: int) -> int:
    """Where the query is counted, or END."""
    first = query & (len(slots) - _WAYS)
    for at in range(first, first + _WAYS):
        if slots[at].query == query:
            return at
    return END


@step
def _make_place(tables: _Tables, query: int, alias: int) -> int:
    """Give a query the lightest of the slots that it may take."""
    slots = tables.slots
    first = chosen = query & (len(slots) - _WAYS)
    for at in range(first + 1, first + _WAYS):
        chosen = at if slots[at].weight < slots[chosen].weight else chosen
    slot = slots[chosen]
    # What the loser weighed is taken from all, so that queries of the past make way in the end.
    lost = slot.weight
    for at in range(first, first + _WAYS):
        slots[at].weight -= lost
    if slot.query == 0:
        slot.number = tables.used[0]
        tables.used[0] += 1
    slot.query, slot.users, tables.details[slot.number].alias = query, 0, alias
    return chosen


@step
def _add_user(slot: Row, users: Links, search: Row) -> None:
    user = (search.user or mix(0, search.time // _ANONYMOUS_VISIT)) >> 32
    for at in range(slot.users):
        if users[at] == user:
            return
    if slot.users < len(users):
        users[slot.users] = user
    slot.users += 1


@step
def _remember(private: Rows, search_id: int, place: int, alias: int) -> None:
    """Note a private search's slot. It replaces the oldest of the searches in its places."""
    first = search_id & (len(private) - _WAYS)
    for at in range(first + _WAYS - 1, first, -1):
        private[at] = private[at - 1]
    private[first].id, private[first].place, private[first].alias = search_id, place, alias


@step
def _count_one(search: Row, tables: _Tables, declared: Numbering) -> int:
    """Returns the place of the search's query."""
    slots, query = tables.slots, search.query
    place = _place_of(slots, query)
    own = (place == END or slots[place].users < SHOWN_FROM) and number_of(declared, query) != END
    if place == END:
        place = _make_place(tables, query, query if own else mix(0, search.id))
    slot = slots[place]
    if own:
        slot.users = SHOWN_FROM
    elif slot.users < SHOWN_FROM and search.user & 0xFFFFFFFF != STAND_IN:  # it could be any user so far
        _add_user(slot, tables.details[slot.number].users, search)
    slot.weight = min(slot.weight + 1, _MOST_WEIGHT)
    return place


@kernel
def _count(searches: Rows, tables: _Tables, declared: Numbering, places: Links, counted: Counted) -> None:
    slots, last = tables.slots, len(searches) - 1
    for index in range(len(searches)):
        prefetch(slots, searches[min(index + LOOK_AHEAD, last)].query & (len(slots) - _WAYS))
        search, query = searches[index], searches[index].query
        if query == 0:
            continue
        place = _count_one(search, tables, declared)
        slot = slots[place]
        places[index], counted.query[index], counted.slot[index] = place, query, slot.number
        counted.frequent[index] = slot.users >= SHOWN_FROM
        counted.alias[index] = tables.details[slot.number].alias
    # A second pass, so that a query's searches are all frequent in the batch that makes it so.
    for index in range(len(searches)):
        ahead = min(index + LOOK_AHEAD, last)
        if not counted.frequent[ahead]:
            prefetch(tables.private, searches[ahead].id & (len(tables.private) - _WAYS))
        if counted.query[index] and slots[places[index]].query == counted.query[index]:
            slot = slots[places[index]]
            if slot.users >= SHOWN_FROM:
                counted.frequent[index], counted.first[index] = True, slot.users == SHOWN_FROM
                slot.users = _ANNOUNCED
            else:
                _remember(tables.private, searches[index].id, places[index], counted.alias[index])


@step
def _remembered_place(tables: _Tables, search_id: int) -> int:
    """The slot in which a private search was counted, or END if either is forgotten."""
    first = search_id & (len(tables.private) - _WAYS)
    for at in range(first, first + _WAYS):
        found = tables.private[at]
        if found.id == search_id:
            alias = tables.details[tables.slots[found.place].number].alias
            return np.int64(found.place) if np.int32(alias) == found.alias else END  # type: ignore[return-value]
    return END


@kernel
def _recall(searches: Rows, tables: _Tables, declared: Numbering, counted: Counted) -> None:
    for index in range(len(searches)):
        search, place = searches[index], END
        if search.flags & PRIVATE_QUERY:
            place = _remembered_place(tables, search.id)
        elif search.query_bytes:
            place = _count_one(search, tables, declared)
            slot = tables.slots[place]
            if slot.users < SHOWN_FROM and _remembered_place(tables, search.id) != place:
                _remember(tables.private, search.id, place, tables.details[slot.number].alias)
        elif search.query:  # it was stored with the search, so it may be stored again
            place = _place_of(tables.slots, search.query)
            counted.query[index] = counted.alias[index] = search.query
            counted.frequent[index] = True
        if place != END:
            slot = tables.slots[place]
            counted.query[index], counted.slot[index] = slot.query, slot.number
            counted.frequent[index] |= slot.users >= SHOWN_FROM
            counted.alias[index] = tables.details[slot.number].alias


@kernel
def _restore(rows: Rows, tables: _Tables) -> None:
    for index in range(len(rows)):
        query, alias = rows[index].query, rows[index].alias
        place = _place_of(tables.slots, query)
        slot = tables.slots[_make_place(tables, query, alias) if place == END else place]
        slot.users, slot.weight, tables.details[slot.number].alias = _ANNOUNCED, SHOWN_FROM, alias
