"""The rules that look at a user's other searches: keystrokes and the cap per minute."""

from monitor.base.arrays import Row
from monitor.base.hashing import leading_bytes
from monitor.base.jit import step
from monitor.base.tables import END, newest, older
from monitor.base.times import MINUTE
from monitor.core.columns.rows import UNDATED, query_at
from monitor.core.join.pending import REMEMBERED, Store, is_typed, keystroke_span, user_key
from monitor.core.join.rules import Rules

# More searches than this within a few keystroke windows is an id that many people share.
_MOST_FROM_ONE_USER = 256


@step
def _same_start(left_store: Store, left: Row, right_store: Store, right: Row) -> bool:
    size = min(left.query_bytes, right.query_bytes)
    left_at, right_at = query_at(left), query_at(right)
    for word in range((size + 7) >> 3):
        if leading_bytes(
            left_store.words[left_at + word] ^ right_store.words[right_at + word], size - 8 * word
        ):
            return False
    return True


@step
def same_query(store: Store, left: Row, right: Row) -> bool:
    """The text of a remembered query is not known, so it passes for any."""
    if left.place == REMEMBERED or right.place == REMEMBERED:
        return True
    return left.query_bytes == right.query_bytes and _same_start(store, left, store, right)


@step
def types_on(left_store: Store, left: Row, right_store: Store, right: Row) -> bool:
    """Whether one query is a proper, non-empty prefix of the other."""
    sizes_fit = left.query_bytes != right.query_bytes and min(left.query_bytes, right.query_bytes) > 0
    return sizes_fit and _same_start(left_store, left, right_store, right)


@step
def _follows(row: Row, earlier: Row) -> bool:
    """Logs with whole seconds give several keystrokes one time; there the longer query is the later."""
    if row.time != earlier.time:
        return row.time > earlier.time  # type: ignore[no-any-return]
    if (row.flags | earlier.flags) & UNDATED:
        return False
    longer: bool = row.query_bytes > earlier.query_bytes
    return longer or (row.query_bytes == earlier.query_bytes and row.id > earlier.id)


@step
def look_around(store: Store, typed: Row, user: int, history: Store, rules: Rules) -> tuple[bool, bool]:
    """Whether the user's next search types on from this one, and whether one came just before this."""
    window = rules.keystroke_window
    following, preceded, seen = END, False, 0
    first_span = keystroke_span(typed.time - window, rules)
    for span in range(first_span, keystroke_span(typed.time + window, rules) + 1):
        index = newest(history.by_user_span, user_key(user, span))
        while index != END:
            row = history.rows[index]
            if row.subject == user and row.id != typed.id:
                seen += 1
                if seen > _MOST_FROM_ONE_USER:
                    return False, False
                if abs(row.time - typed.time) <= window:
                    if not _follows(row, typed):
                        preceded = True
                    elif following == END or _follows(history.rows[following], row):
                        following = index
            index = older(history.by_user_span, index)
    return following != END and types_on(store, typed, history, history.rows[following]), preceded


@step
def _in_minute(row: Row, user: int, minute: int) -> bool:
    return bool(row.subject == user and row.time // MINUTE == minute)


@step
def _counted_before(history: Store, index: int, user: int, minute: int) -> bool:
    """Whether an earlier row is of the same search, as with a retry or the other half."""
    earlier = older(history.by_id, index)
    while earlier != END:
        row = history.rows[earlier]
        if row.id == history.rows[index].id and is_typed(row) and _in_minute(row, user, minute):
            return True
        earlier = older(history.by_id, earlier)
    return False


@step
def over_cap(user: int, time: int, history: Store, rules: Rules) -> bool:
    """Whether the user made more searches than the cap allows in the clock minute of this time."""
    searches, minute = 0, time // MINUTE
    index = newest(history.by_user_minute, user_key(user, minute))
    while index != END and searches <= rules.user_cap:
        if _in_minute(history.rows[index], user, minute):
            searches += not _counted_before(history, index, user, minute)
        index = older(history.by_user_minute, index)
    return searches > rules.user_cap
