"""What every check for findings is given, and how it words a finding."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from monitor.base.counts import DELAY, DELAY_SECONDS, NOTED, READ
from monitor.base.times import SECOND, format_duration
from monitor.core.scoring.layout import Record
from monitor.core.windows.segments import Segment
from monitor.features.findings.judged_segments import JudgedSegments
from monitor.features.findings.observer import JudgmentUse
from monitor.settings import Settings

SILENT, SPELLINGS = "silent", "spellings"  # the families of counts that `Silent` and `Spellings` add to
WARNING = "warning"  # it changes how the numbers should be read
NOTE = "note"

SETTLED_FROM = 1000  # searches that a service waits for before it says that something never matches
_USUAL_LIMIT = 0.05  # the share from which a finding is a warning
_FEWEST_IN_A_WINDOW = 10  # cases for a warning, or a quiet five minutes would raise one for a single click


@dataclass(frozen=True)
class Evidence:
    """The counts and settings from which the checks draw their findings."""

    settings: Settings
    counts: Counter[str]  # of the window
    total: Counter[str]
    whole_log: bool  # no more events will come
    windowed: bool
    judgment_use: JudgmentUse | None
    # Of all traffic, each `__none__` and `__other__`, and the segments that are alike but for case.
    searches_in: dict[Segment, int]
    segments: int  # how many are kept
    past_collection: int  # searches whose own counts exceed the collection's size
    spelling_pairs: list[tuple[str, str]]
    judged_segments: JudgedSegments

    def noted(self, name: str) -> int:
        return self.counts[f"{NOTED}/{name}"]

    @property
    def searches(self) -> int:
        return self.noted("searches")

    @property
    def is_settled(self) -> bool:
        """Whether enough searches have come since the judgments were read to say that some match none."""
        return self.whole_log or bool(self.judgment_use and self.judgment_use.searches >= SETTLED_FROM)

    @property
    def all_searches(self) -> int:
        """The searches, including those that a rule dropped."""
        return self.searches + self.noted("searches_superseded") + self.noted("searches_excluded")

    @property
    def matched_feedback(self) -> int:
        return self.noted("feedback") + self.noted("feedback_late")

    @property
    def catching_window(self) -> str | None:
        """A feedback window that would have caught 99% of the feedback; None where a week would not."""
        delays = [self.counts[f"{DELAY}/{seconds}"] for seconds in DELAY_SECONDS]
        for index, seconds in enumerate(DELAY_SECONDS[:-1]):
            if 100 * sum(delays[: index + 1]) >= 99 * sum(delays) > 0:
                return format_duration(seconds * SECOND)
        return None

    def finding(
        self, code: str, count: int, among: int, message: str, remedy: str, *, warn_from: float = _USUAL_LIMIT
    ) -> Iterator[Record]:
        """Yield one finding, or none for a count of 0. It is a warning from the share `warn_from` up.

        `message` follows the share, as in "3.0% (6 of 200) of searches…".
        """
        if count > 0:
            found = shared(count, among, message)
            enough = count >= _FEWEST_IN_A_WINDOW or not self.windowed or warn_from == 0
            level = WARNING if found["share"] >= warn_from and enough else NOTE
            yield {"code": code, "level": level, **found, "remedy": remedy}


Check: TypeAlias = Callable[[Evidence], Iterator[Record]]
NEVER_WARN = 2.0  # as `warn_from`: a share that nothing reaches


def search_records(counts: Counter[str]) -> int:
    return counts[f"{READ}/search"] + counts[f"{READ}/query"]


def shared(count: int, among: int, message: str) -> Record:
    """A count as a share of a whole, with a message that starts with that share.

    >>> shared(1, 3000, "of searches were refined.")["message"]
    '<0.1% (1 of 3,000) of searches were refined.'
    """
    among = max(count, among)  # a window may hold a count without all that it is counted among
    share = count / among if among else 0.0
    percent = "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"
    text = f"{percent} ({count:,} of {among:,}) {message}"
    return {"count": count, "of": among, "share": round(share, 6), "message": text}
