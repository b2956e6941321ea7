"""Tracks one measure in every segment: runs the scan, and turns its signals into episodes."""

import bisect
from collections.abc import Sequence

import msgspec
import numpy as np

from monitor.base.arrays import Bools, Ints, Rows
from monitor.base.blocks import zeroed
from monitor.base.stored import as_rows
from monitor.base.times import DAY, NEVER, SLICE
from monitor.core.windows.segments import Segment
from monitor.features.alarm import state
from monitor.features.alarm.baselines import new_baselines
from monitor.features.alarm.episodes import Culprit, Episode, Outcome
from monitor.features.alarm.examples import Examples
from monitor.features.alarm.judged import JUDGED_PAST, no_worse_off
from monitor.features.alarm.learning import LEAST_VARIANCE
from monitor.features.alarm.losses import Losses, by_series, new_log, with_room
from monitor.features.alarm.monitored import RR_ON_CLICKS, MonitoredMeasure
from monitor.features.alarm.queue import FeedChunk
from monitor.features.alarm.scan import ScanInput, scan
from monitor.features.alarm.state import EVERYONE, FIRING, USUAL, WATCHING, DetectorRules, SearchLog, Series
from monitor.ledger.disguise import withheld

LONGEST_EPISODE = 3 * DAY  # then the new level is learned as normal
_CULPRITS = 10
_FULLY_EXPLAINED, _FEWER_CULPRITS = 20, 3  # past the 20 strongest drops, each names only 3 queries
_CANDIDATES = 30  # queries tried as culprits, since the text of some may not be stored
_MATERIAL_SHARE = 0.01  # a silent segment mutes a series if it had this share of that series' feedback

_SERIES_TIMES = (
    *("last", "changed_at", "warm_since", "low_until", "logged_from", "silent_since"),
    *("edited_at", "earlier_at"),
)


class StoredTracker(msgspec.Struct):
    series: list[np.ndarray]
    places: Ints
    baselines: Rows
    pasts: Rows  # one per baseline, on judgments
    table_size: int
    logged: Rows
    log_size: int
    drops: dict[int, Episode]
    losses: dict[int, Losses]
    silences: dict[int, Episode]
    edits: list[Episode]
    closed: list[Episode]
    withheld: bytes = b""  # the ticket of the baselines in format 1


class Tracker:
    def __init__(
        self,
        monitored: MonitoredMeasure,
        rules: DetectorRules,
        baselines: int,
        segments: Sequence[Segment | None],
        examples: Examples,
    ) -> None:
        """`segments` names each series. The caller owns it and `examples`, and keeps both up to date."""
        self.monitored, self._rules, self._segments, self._examples = monitored, rules, segments, examples
        self.series = Series.sized(1)
        self.drops: dict[int, Episode] = {}  # the open drops, by series
        self.silences: dict[int, Episode] = {}  # the open gaps in feedback, by series
        self.edits: list[Episode] = []
        self.closed: list[Episode] = []
        self._losses: dict[int, Losses] = {}
        self._baselines, self._withheld = new_baselines(baselines), b""
        self._pasts = zeroed((len(self._baselines) if rules.judged else 1,), JUDGED_PAST)
        self._log = new_log()

    def add(self, chunk: FeedChunk, within_cap: Bools) -> None:
        """Scan a chunk of whole slices, pausing wherever a signal or an expiring episode needs handling."""
        if (readings := chunk.readings.get(self.monitored.key)) is None:
            return
        if (count := len(self._segments)) > len(self.series.rows):
            smaller, self.series = self.series, Series.sized(count + count // 4)
            for new, old in zip(self.series, smaller, strict=True):
                new[: len(old)] = old
        if old := withheld(self._withheld):
            old.release(chunk.searches["query"], self._baselines)
        counted = np.flatnonzero(within_cap & ~np.isnan(readings["value"]))
        clicks = chunk.readings_of(RR_ON_CLICKS.key) if self._rules.judged else readings
        given, start = ScanInput(chunk.searches, chunk.series, readings, clicks, counted), 0
        scratch = np.empty(count, np.int64), np.zeros(count, bool)
        while start < len(counted):
            self.expire(chunk.time(counted[start]))
            stop = bisect.bisect_left(counted, self._deadline(), start, key=chunk.time)
            armed = np.array([np.count_nonzero(self.series.rows["armed"])])
            tables = self._baselines, self._pasts, self.series, self._log
            start, lacking = scan(given, start, stop, self._rules, *tables, armed, *scratch)
            if lacking:
                self._make_room(lacking)
            elif self.series.rows["signals"].any():
                self._answer_signals(chunk.time(counted[start - 1]) // SLICE * SLICE + SLICE)
        self._count_edits()
        for series in self.drops:
            self._measure(series)

    def expire(self, now: int) -> None:
        """End the episodes that have lasted LONGEST_EPISODE, and take their level as the new normal."""
        while (deadline := self._deadline()) <= now:
            due = [
                series
                for series, episode in (*self.drops.items(), *self.silences.items())
                if episode.fired_at + LONGEST_EPISODE == deadline
            ]
            muted = [
                np.flatnonzero(self._muted_by(series)).tolist() for series in due if series in self.silences
            ]
            self.forget(sorted({*due}.union(*muted)), deadline, "new_normal")

    def accept(self, incident: Sequence[Episode], now: int, note: str | None) -> None:
        """End an incident's drops. Their series learn anew, as do those in which it could yet fire."""
        own = [series for series, drop in self.drops.items() if any(drop is each for each in incident)]
        lead, usual = incident[0], self.series.sums[:, USUAL]
        # What a series would lose if it held all of the leading one's searches, against the least that fires.
        loss = (lead.before - lead.since) * usual[self._segments.index(lead.segment), state.COUNT]
        reached = np.flatnonzero(loss >= state.SIZES[-1] / 2 * usual[: len(self._segments), state.VALUE])
        others = {series for series in reached.tolist() if self._name(series)[0] != lead.segment[0]}
        for series in own:
            self.drops[series].note = note
        self.forget(sorted({*own, *(others - self.drops.keys() - self.silences.keys())}), now, "accepted")

    def forget(self, which: list[int], now: int, outcome: Outcome) -> None:
        """End the episodes of these series and clear their state, so that they learn anew."""
        which = [series for series in which if series < len(self.series.rows)]
        self._close_drops([series for series in which if series in self.drops], now, outcome)
        for series in self.silences.keys() & which:
            self._close(self.silences.pop(series), now, outcome)
        for column in self.series:
            column[which] = 0
        self._baselines["weight"][np.isin(self._baselines["series"], which)] = 0
        if old := withheld(self._withheld):
            old.forget(which)
        self._mute(now)

    def set_back(self, time: int) -> None:
        """The clock has gone back to the start of this slice. What is dated later counts as of then."""
        rows, sizes = self.series.rows, self.series.sizes
        rows["muted_until"][(rows["muted_until"] > time) & (rows["muted_until"] != NEVER)] = time
        for times, latest in (
            *((rows[name], time) for name in _SERIES_TIMES),
            *((sizes[name], time) for name in ("start", "warm_since")),
            (self._baselines["day"], time // DAY),
            (self._log.rows["slice"], time // SLICE),
        ):
            times[times > latest] = latest
        for losses in self._losses.values():
            losses.until = min(losses.until, time)
        for episode in (*self.drops.values(), *self.silences.values(), *self.edits, *self.closed):
            for name in ("changed_at", "fired_at", "cleared_at", "queries_from"):
                if (getattr(episode, name) or 0) > time:
                    setattr(episode, name, time)

    def explain(self, which: list[int]) -> None:
        """Update the list of queries that lost most, for the open drops of these series."""
        for series in which:
            self._measure(series)
        which = sorted(which, key=lambda series: -self.drops[series].strength)
        for place, (series, logged) in enumerate(by_series(self._log, which).items()):
            most = _CULPRITS if place < _FULLY_EXPLAINED else _FEWER_CULPRITS
            episode, until = self.drops[series], int(self.series.rows[series]["low_until"])
            losses, episode.queries = self._losses[series].extended(logged, until), []
            before = 2 * episode.changed_at - episode.fired_at
            usual = self.series.sums[series, USUAL]
            variance = max(usual[state.SQUARE] / usual[state.COUNT], LEAST_VARIANCE)
            for at in losses.ranked(variance)[:_CANDIDATES]:
                searches, loss, total = losses.sums[:, at].tolist()
                if len(episode.queries) == most:
                    break
                if shown := self._examples.of(losses.queries[at], series, before, episode.changed_at, until):
                    means = (total + loss) / searches, total / searches
                    episode.queries.append(Culprit(shown, round(searches), loss, *means))

    def dump(self) -> StoredTracker:
        places = np.flatnonzero(self._baselines["day"])
        return StoredTracker(
            series=list(self.series),
            places=places,
            baselines=self._baselines.take(places),
            pasts=self._pasts.take(places if self._rules.judged else places[:0]),
            table_size=len(self._baselines),
            logged=self._log.rows[: self._log.size[0]],
            log_size=len(self._log.rows),
            drops=self.drops,
            losses=self._losses,
            silences=self.silences,
            edits=self.edits,
            closed=self.closed,
            withheld=self._withheld,
        )

    def load(self, stored: StoredTracker) -> None:
        rows, sizes, *others = stored.series
        self.series = Series(as_rows(rows, state.SERIES), as_rows(sizes, state.SIZE), *others)
        self.drops, self._losses, self.silences = stored.drops, stored.losses, stored.silences
        self.edits, self.closed = stored.edits, stored.closed
        self._log = SearchLog(np.empty(stored.log_size, state.LOGGED), np.array([len(stored.logged)]))
        self._log.rows[: len(stored.logged)] = as_rows(stored.logged, state.LOGGED)
        if stored.table_size == len(self._baselines):
            self._baselines[stored.places] = as_rows(stored.baselines, state.BASELINE)
            self._withheld = stored.withheld
            self._pasts[stored.places[: len(stored.pasts)]] = as_rows(stored.pasts, JUDGED_PAST)
        else:
            self.forget(list(range(len(self.series.rows))), int(self.series.rows["last"].max()), "new_normal")

    def _deadline(self) -> int:
        """When the oldest open episode expires."""
        opened = (episode.fired_at for episode in (*self.drops.values(), *self.silences.values()))
        return min(opened, default=NEVER) + LONGEST_EPISODE

    def _answer_signals(self, now: int) -> None:
        """Open and close episodes as the kernel's signals say, and clear the signals."""
        rows = self.series.rows
        signals, rows["signals"] = rows["signals"].copy(), 0

        def having(signal: int) -> list[int]:
            return np.flatnonzero(signals & signal).tolist()

        for series in having(state.STOPPED):
            self.silences[series] = Episode(self._name(series), int(rows[series]["silent_since"]), now)
            self.silences[series].cause = "feedback_stopped"
            self.silences[series].strength = float(self.series.sums[series, USUAL, state.COUNT])
            rows["stopped"][series] = 1
        for series in having(state.RESUMED):
            self._close(self.silences.pop(series), now, "recovered")
            rows["stopped"][series] = 0
        if having(state.STOPPED | state.RESUMED):
            self._mute(now)
        if having(state.EDITED):
            self._count_edits(ended=True)
            self.edits.append(Episode(self._name(EVERYONE), now - SLICE, now, cause="judgments_edited"))
        self._close_drops(having(state.CLEARED), now, "recovered")
        for series in having(state.FIRED):
            if rows[series]["phase"] == state.SUSPECT:
                rows["phase"][series] = FIRING
                episode = self.drops[series] = Episode(
                    self._name(series), int(rows[series]["changed_at"]), now
                )
                episode.queries_from = max(episode.changed_at, int(rows[series]["logged_from"]))
                self._losses[series] = Losses(episode.queries_from)

    def _count_edits(self, *, ended: bool = False) -> None:
        """Update the latest episode of edits from the current burst or, if `ended`, the one before it."""
        row = self.series.rows[EVERYONE]
        edits, latest = (
            (row["earlier_edits"], row["earlier_at"]) if ended else (row["edits"], row["edited_at"])
        )
        if self.edits and edits:
            self.edits[-1].edits, self.edits[-1].cleared_at = int(edits), int(latest) + SLICE

    def _name(self, series: int) -> Segment:
        return self._segments[series] or ("", "")

    def _close(self, episode: Episode, now: int, outcome: Outcome) -> None:
        episode.cleared_at, episode.outcome = now, outcome
        self.closed.append(episode)

    def _close_drops(self, which: list[int], now: int, outcome: Outcome) -> None:
        self.explain(which)
        rows = self.series.rows
        for series in which:
            del self._losses[series]
            # Judgments that were edited while the score stayed low did not end the drop.
            edited = outcome == "recovered" and rows[EVERYONE]["edited_at"] >= rows[series]["low_until"]
            self._close(self.drops.pop(series), now, "judgments_edited" if edited else outcome)

    def _measure(self, series: int) -> None:
        """Update an open drop's size from the series' sums, and look for a cause other than ranking."""
        episode = self.drops[series]
        count, residual, _, total, clicked, shift, unplaced = self.series.sums[
            series, state.WHILE_LOW
        ].tolist()
        usual = self.series.sums[series, USUAL] * count / self.series.sums[series, USUAL, state.COUNT]
        episode.searches, episode.strength = round(count), residual**2 / count
        episode.before, episode.since = (total - residual) / count, total / count
        if self.monitored.coverage:
            whole, graded = self.series.sums[series, [state.WHILE_LOW, state.SINCE_EDIT]]
            sums = graded if graded[state.RESIDUAL] < 0 else whole
            episode.unjudged_share = share = float(np.clip(sums[state.SHIFT] / sums[state.RESIDUAL], 0, 1))
            harmless = share > 0.5 and no_worse_off(whole[state.CLICKS_BEFORE], whole[state.CLICKS_SINCE])
            episode.cause = "unjudged_results" if harmless else None
        elif self._rules.needs_feedback:
            half = -residual / 2
            if unplaced - usual[state.UNPLACED] > half:
                episode.cause = "feedback_unplaced"
            elif episode.cause == "feedback_unplaced":
                episode.cause = None
            same_lists = shift - usual[state.SHIFT] < half
            episode.lost_clicks = half if same_lists and usual[state.CLICKED] - clicked > half / 2 else 0.0

    def _muted_by(self, silent: int) -> Bools:
        """The series that may share enough searches with one whose feedback stopped to fall with it."""
        clicked, dimension = self.series.sums[:, USUAL, state.CLICKED], self._name(silent)[0]
        muted: Bools = clicked[silent] >= _MATERIAL_SHARE * clicked
        for series, segment in enumerate(self._segments[: len(muted)]):
            muted[series] &= series == silent or segment is None or segment[0] != dimension
        return muted

    def _mute(self, now: int) -> None:
        """Pause the tests of each series that a gap in feedback affects, and let the others resume soon."""
        rows, muted = self.series.rows, np.zeros(len(self.series.rows), bool)
        for series in [EVERYONE] if EVERYONE in self.silences else self.silences:
            muted |= self._muted_by(series)
        rows["muted_until"][~muted & (rows["muted_until"] == NEVER)] = now + self._rules.wait
        rows["muted_until"][muted] = NEVER
        rows["phase"][muted & (rows["phase"] != FIRING)] = WATCHING
        self.series.sizes["odds"][muted] = self.series.sizes["evidence"][muted] = 0

    def _make_room(self, more: int) -> None:
        """Make room in the log. The open drops first take their losses from it."""
        for series, logged in by_series(self._log, list(self.drops)).items():
            until = int(self.series.rows[series]["low_until"])
            self._losses[series] = self._losses[series].extended(logged, until)
        self._log = with_room(self._log, self.series, more)
