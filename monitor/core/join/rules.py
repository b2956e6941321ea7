"""The settings of the join, in the form that kernels take."""

from typing import NamedTuple

from monitor.base.bounds import UNLIMITED
from monitor.settings.core import CoreSettings

DIGEST_SHIFT = 32  # a document's hash, shifted by this, is the digest by which it is remembered


class Rules(NamedTuple):
    feedback_window: int
    hold: int
    # A first score takes the records dated up to this long after the search, and later ones amend it. So a
    # first score means the same in a backlog as in live traffic, and the alarm can compare them.
    first_window: int
    reach: int  # how far apart in time two records of one id can be and still belong to one search
    keystroke_window: int  # 0 when off
    user_cap: int  # searches a minute; 0 when off
    whole_log: bool
    doc_shift: int = DIGEST_SHIFT  # 0 where the documents are digests already

    @classmethod
    def of(cls, settings: CoreSettings, *, whole_log: bool = False) -> "Rules":
        """Over a whole log, a search is held until its last record has come, so nothing is amended."""
        return cls(
            settings.feedback_window,
            settings.default_hold + settings.feedback_window if whole_log else settings.hold,
            UNLIMITED // 2 if whole_log else settings.first_window,
            max(settings.id_memory, settings.feedback_window),
            settings.keystroke_window,
            settings.max_searches_per_minute or 0,
            whole_log,
        )
