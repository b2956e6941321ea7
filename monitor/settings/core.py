"""Settings of the join, the measures and the segments, shared by `serve`, `report` and the Python API."""

import re
from typing import Any, NamedTuple

from monitor.base.errors import did_you_mean
from monitor.base.setting_fields import (
    assignment,
    count,
    duration,
    duration_from,
    number,
    setting,
    settings_group,
    text,
)
from monitor.base.times import MINUTE, SECOND

DEFAULT_MEASURES = (
    *("P@10", "R@10", "F@10", "MicroP@10", "MicroR@10", "MicroF@10", "RR", "AP", "nDCG@10"),
    *("Success@1", "Judged@10", "CTR", "ZeroResults"),
)
_FIRST_WINDOW = 2 * MINUTE  # most clicks come within it
TOTAL = "total"
ALL = "all"


class Window(NamedTuple):
    name: str
    length: int


def split_basis(written: str) -> tuple[str | None, str]:
    """The basis, if any, and the measure's name in [BASIS:]MEASURE. An unknown basis raises ValueError.

    >>> split_basis("Clicks: RR"), split_basis("nDCG@10")
    (('clicks', 'RR'), (None, 'nDCG@10'))
    """
    basis, colon, name = (part.strip() for part in written.rpartition(":"))
    known = ("judgments", "clicks", "model")
    if colon and basis.casefold() not in known:
        raise ValueError(f'unknown basis "{basis}"{did_you_mean(basis, known)}')
    return basis.casefold() or None, name


def _window(written: Any) -> Window:
    return Window(str(written).strip(), duration_from(SECOND)(written))


def _keys(written: Any) -> tuple[str, ...]:
    keys = tuple(key.strip() for key in text(written).split(","))
    if not all(keys) or len(set(keys)) < len(keys):
        raise ValueError(f'expected one key, or different keys joined by commas, got "{written}"')
    if keys == (ALL,):
        raise ValueError('"all" is the dimension of all traffic, and is always there')
    return keys


def _action(written: Any) -> tuple[str, float]:
    name, grade = assignment(written)
    if number(grade) <= 0:
        raise ValueError(f'the grade of "{name}" must be above 0')
    return name.casefold(), number(grade)


def _exclusion(written: Any) -> tuple[str, str]:
    field, pattern = assignment(written)
    backwards = (low > high for low, high in re.findall(r"\[!?(.)-(.)\]", pattern))
    if not pattern.strip() or any(backwards):
        raise ValueError(f'the pattern "{pattern}" can match nothing')
    return field, pattern


@settings_group
class CoreSettings:
    measure: tuple[str, ...] = setting(
        DEFAULT_MEASURES, text, "A measure to compute; see `searchmon measures`.",
        metavar="MEASURE", repeated=True, short="-m",
    )  # fmt: skip
    by: tuple[tuple[str, ...], ...] = setting(
        (), _keys, "A dimension: one key, or keys to cross (device,locale). Default: every key of `segment`.",
        metavar="KEYS", repeated=True,
    )  # fmt: skip
    feedback_window: int = setting("30m", duration, "How far from its search's time feedback still counts.")
    hold: int = setting(
        None, duration, "How long a search waits for its first score; later records amend it. Default: the "
        "shorter of `feedback_window` and 2m, plus `lateness`.",
    )  # fmt: skip
    lateness: int = setting("30s", duration, "Extra time for events to arrive within the default hold.")
    collection_size: int | None = setting(None, count, "Documents in the collection, for true negatives.")
    action: tuple[tuple[str, float], ...] = setting(
        ("click=1", "add_to_cart=2", "purchase=3"), _action, "A kind of feedback and its grade.",
        metavar="NAME=GRADE", repeated=True,
    )  # fmt: skip
    keystroke_window: int = setting(
        "3s", duration, "Drop a search that its user types on within this time; 0s turns it off."
    )
    exclude: tuple[tuple[str, str], ...] = setting(
        (), _exclusion, "Drop searches whose user_id, query, segment key or mapped field matches a glob.",
        metavar="FIELD=PATTERN", repeated=True,
    )  # fmt: skip
    max_searches_per_minute: int | None = setting(
        None, count, "Drop a user's searches of any minute in which they made more than this."
    )
    id_memory: int = setting(
        "24h", duration, "How long a scored search is remembered, and a record waits for its search."
    )
    max_experiments: int = setting(10, count, "The most A/B tests, and interleavings, that `serve` follows.")
    max_ids: int = setting(5_000_000, count, "The most scored searches remembered.")
    max_waiting: int = setting(2_000_000, count, "The most records that wait for their search.")
    max_record_bytes: int = setting(2**20, count, "The largest record.")
    max_results: int = setting(10_000, count, "The longest result list, later pages included.")

    def __post_init__(self) -> None:
        if self.hold is None:
            object.__setattr__(self, "hold", self.default_hold)

    @property
    def default_hold(self) -> int:
        """Long enough for most feedback, and for the rules about users to see a search's neighbours."""
        return max(min(self.feedback_window, _FIRST_WINDOW), self.user_rules_window) + self.lateness

    @property
    def user_rules_window(self) -> int:
        """How far from a search the rules about users look at others."""
        return max(self.keystroke_window, MINUTE if self.max_searches_per_minute else 0)

    @property
    def first_window(self) -> int:
        """Feedback that is dated within this of its search has time to arrive for the first score."""
        return min(
            self.feedback_window, self.hold - self.lateness if self.hold > self.lateness else self.hold // 2
        )

    @property
    def named_fields(self) -> frozenset[str]:
        """The fields that `by` and `exclude` ask a format for."""
        return frozenset(key for keys in self.by for key in keys) | {field for field, _ in self.exclude}


@settings_group
class LiveSettings:
    """Windows, and the bounds that keep a running service's memory and series in check."""

    window: tuple[Window, ...] = setting(
        ("5m", "1h", "24h"), _window, "A sliding window; `total` is always kept.",
        metavar="DURATION", repeated=True,
    )  # fmt: skip
    history: int = setting(
        "400d",
        duration,
        "How long history is kept: by the hour for 35 days, by the day before. 0s keeps none.",
    )
    max_dimensions: int = setting(10, count, "The most dimensions kept.")
    max_segments: int = setting(50, count, "The most segments of one dimension; the rest go to __other__.")
    max_pending: int = setting(1_000_000, count, "The most searches held at once.")
    max_judgments: int = setting(
        5_000_000, count, "The most judgments kept from events, besides old versions."
    )
