"""What a feature is given, and what a reporter asks of the feature's analyses."""

import abc
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from monitor.base.bounds import Bounds
from monitor.base.errors import UserError
from monitor.base.metrics import Samples
from monitor.base.stored import Changes, pack, unpack
from monitor.comparison.lists import Lists
from monitor.core.scoring.frequent import FrequentQueries
from monitor.core.scoring.layout import Layout
from monitor.core.scoring.scored import Forgetful, Observer
from monitor.core.windows.history import History
from monitor.core.windows.periods import Archive, Range
from monitor.core.windows.segments import Segment
from monitor.core.windows.sums import Sums
from monitor.events.model import Search
from monitor.formats.otlp.spans import Span
from monitor.ledger.entry import Acceptance, Entry
from monitor.settings import Settings
from monitor.settings.core import ALL, TOTAL, Window

if TYPE_CHECKING:
    from monitor.judgments.model.live import LiveJudge

Item = TypeVar("Item")


class WorkerContext(NamedTuple):
    """What a feature's `observers` function is given."""

    settings: Settings
    bounds: Bounds
    frequent: FrequentQueries  # shared, so that every feature agrees on which queries may be stored


class ReporterContext(NamedTuple):
    """What a feature's `analyses` function is given."""

    settings: Settings
    bounds: Bounds
    layout: Layout
    lock: "threading.RLock"  # the reporter's, for work that is not called through `Analysis`
    archive: Archive  # for what is too large for a snapshot
    history: History  # of the segments' sums


@dataclass(frozen=True)
class View:
    """The reporter's state, as of the entry that is being folded or, between entries, the last one."""

    end: int | None  # every worker has scored the searches before it
    counts: Mapping[str, int]
    segments: Mapping[Segment, int]  # those that are kept
    markers: Sequence[tuple[int, str]]  # in the order of time
    sums: Sums  # only to be read


class Request(NamedTuple):
    """An HTTP request to one of a feature's routes."""

    parameters: Mapping[str, str]
    view: View
    window: Callable[[str], Window | None]  # looks a window up by name; None is `total`

    def span(self, history: History) -> Range:
        """The range that `since` and `until` ask for, or else the whole hours that `window` reaches into."""
        history.require()
        if span := history.asked(self.parameters, self.view.end):
            return span
        window = self.window(self.parameters.get("window", TOTAL))
        return history.of_window(window and window.length, self.view.end)

    @property
    def segment(self) -> Segment:
        """The one that the parameters `dimension` and `segment` name, by default all traffic."""
        if ("dimension" in self.parameters) != ("segment" in self.parameters):
            raise UserError("give both dimension and segment, or neither")
        return self.parameters.get("dimension", ALL), self.parameters.get("segment", ALL)


class Reply(NamedTuple):
    """The answer to a `Request`."""

    body: bytes
    content_type: str = "application/json"
    file_name: str | None = None  # makes it a download


class Shown(NamedTuple):
    """What the served page shows."""

    span: Range  # for a window, the whole hours that it reaches into
    before: Range | None  # what it is compared with
    segment: Segment
    parameters: Mapping[str, str]


class TaskContext(NamedTuple):
    """What a feature's `tasks` function is given, beside the worker's stored state."""

    settings: Settings
    clock: Callable[[], int]
    judged_queries: Callable[[], Sequence[str]]  # those of the judgment files, if there is an engine
    grade: Callable[[Sequence[Search]], Lists]  # by the judgments in force; the searches count nowhere
    report: Callable[[], dict[str, Any] | None]  # the JSON report in total; None until the ledger is read
    judge: "LiveJudge | None"  # `grade` uses its grades at once
    post: Callable[[bytes], object]  # puts a record into the inbox, which only a single process has


class Outcome(NamedTuple):
    """What a step of a task leaves. Both are stored in one transaction, or neither is."""

    part: bytes | None  # for the analysis of the task's name
    changes: Changes  # to the worker's state, under keys that start with a prefix of the task's own


class Task(abc.ABC):
    """Work on a schedule, such as asking another server.

    It has a thread of its own in the single process, or in the owner of a group's share 0. A step whose
    outcome was not yet stored at a crash is done again.
    """

    name: str  # differs from that of every observer

    @abc.abstractmethod
    def step(self) -> Outcome | None:
        """Do what is due, if anything. It is called a few times a second, and may block."""

    def observers(self, frequent: FrequentQueries) -> list[Observer]:
        """Those through which it sees the searches of its own worker, on the worker's thread."""
        return []

    def see(self, span: Span) -> None:  # noqa: B027
        """Look at a span of /v1/traces, on the intake's thread. Its documents' content is stored nowhere."""


class ListObserver(Forgetful, Generic[Item]):
    """A base for an observer that appends to `items`. Its analysis gets them from `Analysis.items_in`."""

    def __init__(self) -> None:
        self.items: list[Item] = []  # since the last ledger entry

    def drain(self, complete_until: int | None) -> bytes | None:
        items, self.items = self.items, []
        return pack(items) if items else None


class Analysis(abc.ABC):
    """A feature's half of a reporter. It is called under the reporter's lock.

    Reporters that fold the same entries must agree, so it reads no clock.
    """

    name: str  # what the observer of this name found is in `entry.parts.get(name)`

    @abc.abstractmethod
    def fold(self, entry: Entry, view: View) -> None:
        """Take in the next entry of the ledger."""

    @abc.abstractmethod
    def dump(self) -> bytes:
        """Everything that it has folded so far, as bytes for a snapshot."""

    @abc.abstractmethod
    def load(self, data: bytes) -> None:
        """Restore the state from a dump, which may have been made under other settings."""

    def items_in(self, entry: Entry, kind: type[Item]) -> list[Item]:
        """What the `ListObserver` of the same name put into an entry."""
        part = entry.parts.get(self.name)
        return unpack(part, list[kind]) if part else []  # type: ignore[valid-type]

    def accept(self, acceptance: Acceptance, view: View) -> None:  # noqa: B027
        """If that alarm is one of its own and still fires, end it and take its level as normal."""

    def report(self, window: Window | None, view: View) -> dict[str, Any]:
        """Its keys of the JSON report, over a window or (None) in total. Lists under one key are joined."""
        return {}

    def report_range(self, span: Range, view: View) -> dict[str, Any]:
        """Its keys of the JSON report over a range of the history."""
        return {}

    def details(self, shown: Shown, view: View) -> dict[str, Any]:
        """What its sections of the served page need beside the report."""
        return {}

    def samples(self, view: View) -> Iterable[Samples]:
        """The current values of its Prometheus metrics. The series of a shared family are merged."""
        return ()

    def routes(self) -> Mapping[str, Callable[[Request], Reply]]:
        """The GET requests that it answers, by path. A `UserError` is answered with 400."""
        return {}

    def embedded(self, view: View) -> dict[str, Any]:
        """What the page needs in place of those routes when it is written as one file."""
        return {}
