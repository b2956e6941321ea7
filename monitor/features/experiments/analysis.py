"""The reporter's half of A/B tests and interleaving: which experiments are followed, and their report."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from monitor.base.bounds import UNLIMITED, Bounds
from monitor.base.errors import did_you_mean
from monitor.base.metrics import Samples
from monitor.base.stored import pack, unpack
from monitor.base.times import ALWAYS, DAY
from monitor.core.scoring.bookings import period_of
from monitor.events.tags import shortened
from monitor.features.experiments import metrics
from monitor.features.experiments.arms import MOST_ARMS, ArmSums, Kind, merged, with_searches
from monitor.features.experiments.compared import compared_measures
from monitor.features.experiments.observer import NAME, columns_by_kind, controls
from monitor.features.experiments.settings import ExperimentSettings
from monitor.features.experiments.verdicts import KINDS, Comparer
from monitor.features.port import Analysis, View
from monitor.ledger.entry import Entry
from monitor.settings import Settings
from monitor.settings.core import Window

_GIVES_WAY_AFTER = DAY  # without traffic, when a new experiment needs the place
_MOST_LEFT_OUT = 1000


class _Followed(Struct):
    sums: ArmSums
    last_seen: int  # in stream time, which a wild timestamp does not move


class Experiments(Analysis):
    name = NAME

    def __init__(self, settings: Settings, bounds: Bounds) -> None:
        own, compared = settings.section(ExperimentSettings), compared_measures(settings)
        shares = {
            shortened(name): {shortened(variant): share for variant, share in planned}
            for name, planned in own.experiment_shares
        }
        self._comparer = Comparer(compared, shares, own.experiment_alpha, own.experiment_effect)
        self._columns, self._controls = columns_by_kind(compared), controls(settings)
        self._most = UNLIMITED if bounds.whole_log else bounds.experiments
        self._idle = UNLIMITED if bounds.whole_log else own.experiment_idle
        self._followed: dict[tuple[Kind, str], _Followed] = {}
        # The last period of which an experiment has searches left out. Amendments of those must be as well.
        self._left_out: dict[tuple[Kind, str], int] = {}

    def fold(self, entry: Entry, view: View) -> None:
        now = entry.stream_time or 0
        for sums in self.items_in(entry, ArmSums):
            key = sums.kind, sums.name
            if sums.booked_in <= self._left_out.get(key, ALWAYS):
                continue
            if known := self._followed.get(key):
                self._follow([known.sums, sums], max(now, known.last_seen))
            elif self._make_room(sums.kind, now):
                self._follow([sums], now)
            else:
                self._leave_out(key, sums.booked_in)
        for key, followed in list(self._followed.items()):
            if view.end is not None and view.end - followed.last_seen > self._idle:
                self._drop(key)

    def report(self, window: Window | None, view: View) -> dict[str, Any]:
        """An experiment counts from its start, whatever the window."""
        every = (with_searches(self._followed[key].sums) for key in sorted(self._followed))
        followed = [sums for sums in every if sums.arms]
        traffic = [row for sums in followed for row in _traffic(sums)]
        return {
            "experiments": [row for sums in followed for row in self._comparer.rows(sums)],
            "experiment_traffic": traffic,
            "experiment_notes": list(self._notes(followed)),
        }

    def samples(self, view: View) -> Iterator[Samples]:
        return metrics.samples(self.report(None, view))

    def dump(self) -> bytes:
        return pack((list(self._followed.values()), list(self._left_out.items())))

    def load(self, data: bytes) -> None:
        every, left_out = unpack(data, tuple[list[_Followed], list[tuple[tuple[Kind, str], int]]])
        self._left_out = dict(left_out)
        for followed in every:
            self._follow([followed.sums], followed.last_seen)

    def _follow(self, parts: list[ArmSums], last_seen: int) -> None:
        kind, name = parts[0].kind, parts[0].name
        sums = merged(parts, self._columns[kind], self._controls.get(name))
        self._followed[kind, name] = _Followed(sums, last_seen)

    def _make_room(self, kind: Kind, now: int) -> bool:
        """Whether a new experiment can be followed. At the cap, one idle for over a day is dropped."""
        others = [(each.last_seen, key) for key, each in self._followed.items() if key[0] == kind]
        if len(others) < self._most:
            return True
        last_seen, stalest = min(others)
        if gives_way := now - last_seen > _GIVES_WAY_AFTER:
            self._drop(stalest)
        return gives_way

    def _drop(self, key: tuple[Kind, str]) -> None:
        self._leave_out(key, period_of(self._followed.pop(key).last_seen))

    def _leave_out(self, key: tuple[Kind, str], period: int) -> None:
        self._left_out[key] = max(period, self._left_out.pop(key, period))
        if len(self._left_out) > _MOST_LEFT_OUT:
            del self._left_out[next(iter(self._left_out))]

    def _notes(self, followed: list[ArmSums]) -> Iterator[str]:
        for sums in followed:
            control = self._controls.get(sums.name, sums.arms[0])
            if control != sums.arms[0]:
                yield f'"{sums.name}" has no variant "{control}" so far, so its control is "{sums.arms[0]}".'
            if not sums.sides:
                yield f'In "{sums.name}" no result has belonged to a team so far: the rankings agree.'
            if len(sums.sides) == 1:
                yield f'"{sums.name}" has only "{sums.arms[0]}" so far, and nothing to compare it with.'
            if sums.crowded:
                yield f'"{sums.name}" has too many variants; the first {MOST_ARMS} by name are compared.'
        names = [sums.name for sums in followed]
        for name in sorted({*self._controls, *self._comparer.shares} - {*names}):
            yield f'The experiment "{name}" of the settings has no traffic{did_you_mean(name, names) or "."}'
        if any(sum(sums.kind == kind for sums in followed) >= self._most for kind in KINDS):
            yield f"max_experiments ({self._most}) is reached; a new one needs another to be idle for a day."


def _traffic(sums: ArmSums) -> Iterator[dict[str, Any]]:
    """The searches per variant. Both teams of an interleaving take part in each of its searches."""
    counts = sums.by_bucket.sums[:, :, 0, 0].sum(axis=0)
    for arm, count in zip(sums.sides, counts, strict=False):
        searches = int(count if sums.kind == "experiment" else counts.sum())
        yield {"experiment": sums.name, "kind": KINDS[sums.kind], "variant": arm, "searches": searches}
