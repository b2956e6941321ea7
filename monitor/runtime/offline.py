"""The core over a finished log: whatever the order of its events, each search is scored once."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from monitor.base.errors import SettingError
from monitor.base.parallel import ahead
from monitor.base.times import MINUTE, NEVER, SLICE
from monitor.core.columns.batch import Batch
from monitor.core.columns.builder import Columns
from monitor.core.columns.decoder import Decoder
from monitor.core.windows.periods import Range
from monitor.events.model import Parsed
from monitor.judgments.files import model_files
from monitor.judgments.rows import JudgmentRows
from monitor.runtime.bounds import OVER_FILES
from monitor.runtime.reporter import Reporter
from monitor.runtime.whole_log import WholeLog
from monitor.runtime.worker import Worker
from monitor.settings import Settings
from monitor.settings.core import TOTAL, Window

LOG_WINDOW = "log"  # the window that spans the log, for plots of its history
BATCH_BYTES = 2**22
MOST_BATCH_RECORDS = 2**16  # however short they are
_WORTH_A_THREAD = 2**17  # rows


class Offline:
    """Add events, in any order, then `finish` once."""

    def __init__(
        self,
        settings: Settings,
        now: int,
        *,
        history: bool = False,
        sample_everything: bool = False,
        with_features: bool = True,
    ) -> None:
        """`now` is the time of undated events."""
        self._settings, self._now, self._history = settings, now, history
        self._with_features = with_features
        self.decoder = Decoder(settings, sample_everything=sample_everything)
        self.worker = Worker(settings, bounds=OVER_FILES, with_features=with_features)
        if settings.since is not None or settings.until is not None:
            self.worker.only = Range(settings.since or 0, NEVER if settings.until is None else settings.until)
            if self.worker.only.since >= self.worker.only.until:
                raise SettingError("--since must be before --until")
        self.of_runs = False  # some of the searches are from TREC runs
        self._log = WholeLog(settings, self.worker.joiner)

    def set_judgments(self, judged: JudgmentRows) -> None:
        """Those of files, which apply to all time. A model's grades are loaded beside them."""
        if files := model_files(self._settings):
            self.worker.judgments.replace_model(files.load())
        self.worker.judgments.replace_files(judged)

    def add(self, parsed: list[Parsed]) -> None:
        """One item per record. Call `flush` after MOST_BATCH_RECORDS records or BATCH_BYTES of text."""
        self.decoder.builder.add(parsed)

    def flush(self) -> Batch:
        """The batch's rejections count records from the last flush."""
        return self.add_batch(self.decoder.builder.take())

    def add_batch(self, columns: Columns) -> Batch:
        batch = self.decoder.builder.build(columns, np.full(columns.records, self._now), in_file=True)
        self.worker.take(batch, self._now)
        self._log.add(batch.rows, batch.words)
        return batch

    def finish(self, on_progress: Callable[[float], None] = lambda share: None) -> Reporter:
        self.flush()
        first, last = self._log.spool.span() or (self._now, self._now)
        end = last - last % SLICE + SLICE
        windows = (Window(LOG_WINDOW, max(end - first, 5 * MINUTE)),) if self._history else ()
        settings = dataclasses.replace(self._settings, window=windows)
        reporter = Reporter(settings, bounds=OVER_FILES, with_features=self._with_features)
        try:
            self._score(reporter, [window.length for window in windows], end, on_progress)
        finally:
            self.close()
        if searches := reporter.layout.too_large_for_collection(
            reporter.window_sums([TOTAL]).sums[TOTAL][:1]
        ):
            raise SettingError(
                f"--collection-size: {self._settings.collection_size} is less than the results and relevant"
                f" documents of one search alone ({searches:,} such searches)"
            )
        return reporter

    def close(self) -> None:
        """Give up the temporary files. `finish` does so too, but only in the process that calls it."""
        self._log.close()

    def _score(
        self, reporter: Reporter, windows: Sequence[int], end: int, on_progress: Callable[[float], None]
    ) -> None:
        worker, steps = self.worker, self._log.steps(end)
        if self._log.spool.rows > _WORTH_A_THREAD:
            steps = ahead(steps)
        for joined, now, complete, progress in steps:
            worker.book(joined, now, end, windows)
            if complete is not None:
                reporter.fold(worker.entry(min(now, end), min(complete, end), (0, 0)))
                on_progress(progress)
        worker.counts.update(self._log.forgotten)
        reporter.fold(worker.entry(end, end, (0, 0)))
