"""The records that wait for their hold to end, in the order of arrival."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Hashes, Ints, Row, Rows
from monitor.base.blocks import resized
from monitor.base.hashing import mix
from monitor.base.jit import kernel, step
from monitor.base.tables import END, LOOK_AHEAD, Chains, fetch_head, link, newest, older
from monitor.base.times import MINUTE, NEVER
from monitor.core.columns.rows import PAST_QUERY, QUERY, ROW, SEARCH, copy_words, opens_search, word_count
from monitor.core.join.rules import Rules

GONE = NEVER + 1  # the due time of a row that has been settled

# In place of a row's offset.
NO_PLACE = -1  # it cannot be read from a source again
REMEMBERED = -2  # it was rebuilt from memory, and has the hash of its query in place of the text

_WINDOWS_PER_SPAN = 8  # so that a search's neighbours are mostly in its own span
_LEAST_ROOM = 1024
# Room to spare, as a multiple of what is held. More means fewer compactions.
_ROOM_WHEN_GROWING = 1.3
_ROOM_WHEN_STEADY = 1.45


class Store(NamedTuple):
    """The pending records, as kernels take them. A settled row keeps its place until room is needed."""

    rows: Rows  # ROW
    words: Hashes
    due: Ints  # per row: the stream time after which it is settled, or GONE
    by_id: Chains
    by_user_span: Chains  # by user and span of a few keystroke windows
    by_user_minute: Chains


class Pending:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._rows = np.empty(0, ROW)
        self._words = np.empty(0, np.int64)
        self._due = np.empty(0, np.int64)
        self._row_count = self._word_count = 0
        self._chains = (Chains.sized(0),) * 3

    @property
    def store(self) -> Store:
        """Valid until the next `add`."""
        return Store(self._rows[: self._row_count], self._words, self._due[: self._row_count], *self._chains)

    def add(self, rows: Rows, words: Hashes, due: Ints) -> None:
        self.reserve(len(rows), len(words))
        first, first_word = self._row_count, self._word_count
        self._row_count += len(rows)
        self._word_count += len(words)
        self._words[first_word : self._word_count] = words
        self._due[first : self._row_count] = due
        _append(self.store, self._rules, rows, first, first_word)

    def reserve(self, rows: int, words: int) -> None:
        """See that so much more fits. Making room copies what is held, so it is cheapest after a round."""
        if self._row_count + rows > len(self._rows) or self._word_count + words > len(self._words):
            self._make_room(rows, words)

    def __len__(self) -> int:
        """The number of rows, settled ones included. Unlike `load`, it looks at none of them."""
        return self._row_count

    def due_before(self, time: int) -> Ints:
        return np.flatnonzero(self.store.due < time)

    def load(self) -> tuple[int, int, int]:
        """The searches, the records and the words that are pending."""
        return _load(self.store)

    def hasten(self, chosen: Bools | np.bool_, due: int) -> None:
        """Make the chosen rows due no later than `due`."""
        times = self.store.due
        times[chosen & (times > due) & (times != GONE)] = due

    def holds_any(self, search_ids: Hashes) -> bool:
        return _holds_any(self.store, search_ids)

    def release(self, chosen: Bools) -> Ints:
        """Stop holding the chosen records. Returns their rows, which last until the next `add`."""
        store = self.store
        released = np.flatnonzero(chosen & (store.due != GONE))
        store.due[released] = GONE
        return released

    def _make_room(self, rows: int, words: int) -> None:
        room = _ROOM_WHEN_GROWING
        # An empty store is compacted too, so that a service's warm-up loads the kernel.
        if compacts := not self._row_count or (self.store.due == GONE).any():
            self._row_count, self._word_count = _compact(self.store)
            room = _ROOM_WHEN_STEADY

        def fitted(array: Rows, held: int, more: int) -> Rows:
            return resized(array, held, max(int(held * room) + more, _LEAST_ROOM))

        self._rows = fitted(self._rows, self._row_count, rows)
        self._due = fitted(self._due, self._row_count, rows)
        self._words = fitted(self._words, self._word_count, words)
        if compacts or len(self._rows) > len(self._chains[0].previous):
            self._build_chains()

    def _build_chains(self) -> None:
        capacity = (1 << len(self._rows).bit_length()) - 1  # the most rows with that many buckets
        self._chains = (
            Chains.sized(capacity),
            Chains.sized(capacity if self._rules.keystroke_window else 0, 2),
            Chains.sized(capacity if self._rules.user_cap else 0, 2),
        )
        _append(self.store, self._rules, self.store.rows, 0, 0)


@step
def is_typed(row: Row) -> bool:
    """Whether this row says what a user typed, so that the rules about users look at it."""
    has_query = (row.kind == SEARCH) | (row.kind == QUERY) | (row.kind == PAST_QUERY)
    return bool(has_query & (row.subject != 0) & (row.rank == 0))


@step
def keystroke_span(time: int, rules: Rules) -> int:
    """The period under which `by_user_span` files a search of this time."""
    # A float division is several times quicker than an integer one, and any cut of time will do.
    return int(time / (_WINDOWS_PER_SPAN * max(rules.keystroke_window, 1)))


@step
def user_key(user: int, period: int) -> int:
    return mix(user, period)


@step
def keystroke_key(row: Row, rules: Rules) -> int:
    return user_key(row.subject, keystroke_span(row.time, rules))


@step
def settle(store: Store, index: int, lingers: bool, rules: Rules) -> bool:
    """Stop holding a row, or if it `lingers`, keep its query for another hold for the rules about users.

    Returns whether it stays. It must then become a PAST_QUERY.
    """
    stays = lingers and is_typed(store.rows[index])
    store.due[index] = store.due[index] + rules.hold if stays else GONE
    return stays


@kernel
def _append(store: Store, rules: Rules, rows: Rows, first: int, first_word: int) -> None:
    for index in range(first, first + len(rows)):
        later = rows[min(index - first + LOOK_AHEAD, len(rows) - 1)]
        fetch_head(store.by_id, later.id)
        fetch_head(store.by_user_span, keystroke_key(later, rules))
        store.rows[index] = rows[index - first]
        row = store.rows[index]
        row.at += first_word
        link(store.by_id, row.id, index)
        if is_typed(row):
            if rules.keystroke_window:
                link(store.by_user_span, keystroke_key(row, rules), index)
            if rules.user_cap:
                link(store.by_user_minute, user_key(row.subject, row.time // MINUTE), index)


@kernel
def _compact(store: Store) -> tuple[int, int]:
    kept = at = 0
    for index in range(len(store.rows)):
        if store.due[index] != GONE:
            store.rows[kept], store.due[kept] = store.rows[index], store.due[index]
            row = store.rows[kept]
            end = copy_words(store.words, np.int64(row.at), word_count(row), store.words, at)  # type: ignore[arg-type]
            row.at, at = at, end
            kept += 1
    return kept, at


@step
def _opened_before(store: Store, index: int) -> bool:
    """Whether an earlier pending row opens the same search, as the other half does."""
    earlier = older(store.by_id, index)
    while earlier != END:
        row = store.rows[earlier]
        if row.id == store.rows[index].id and opens_search(row) and store.due[earlier] != GONE:
            return True
        earlier = older(store.by_id, earlier)
    return False


@kernel
def _holds_any(store: Store, search_ids: Hashes) -> bool:
    for search_id in search_ids:
        index = newest(store.by_id, search_id)
        while index != END:
            if store.rows[index].id == search_id and store.due[index] != GONE:
                return True
            index = older(store.by_id, index)
    return False


@kernel
def _load(store: Store) -> tuple[int, int, int]:
    searches = records = words = 0
    for index in range(len(store.rows)):
        if store.due[index] != GONE and store.rows[index].kind != PAST_QUERY:
            records += 1
            words += word_count(store.rows[index])
            searches += opens_search(store.rows[index]) and not _opened_before(store, index)
    return searches, records, words
