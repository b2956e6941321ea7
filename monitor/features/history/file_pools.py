"""Finds the queries whose judgments an edit of the files has changed, also across a restart."""

from collections.abc import Mapping

import numpy as np

from monitor.base.arrays import Rows
from monitor.base.stored import Changes, pack, unpack
from monitor.base.tables import distinct
from monitor.core.join.rules import DIGEST_SHIFT
from monitor.core.scoring.ragged import run_starts, spans
from monitor.features.history.rows import FIXED, NOTHING, FilePools, pool_digests

_KEY = "history/judged"


class FileEdits:
    def __init__(self) -> None:
        self._seen: Rows | None = None
        self._sent = self._stored = np.empty((2, 0), np.int64)  # the judged queries, and their digests

    def since_last_call(self, judgments: Rows) -> FilePools | None:
        if judgments is self._seen:
            return None
        self._seen, now = judgments, _pools(judgments)
        known = dict(zip(*self._sent.tolist(), strict=True))
        pairs = zip(now.queries.tolist(), now.digests.tolist(), strict=True)
        changed = np.flatnonzero([known.pop(query, NOTHING) != digest for query, digest in pairs])
        if not len(changed) and not known:
            return None
        self._sent = np.array([now.queries, now.digests])
        sizes, gone = np.diff(now.bounds)[changed], np.zeros(len(known), np.int64)
        items = spans(now.bounds[changed], sizes)
        return FilePools(
            np.concatenate([now.queries[changed], np.array(list(known), np.int64)]),
            np.concatenate([now.digests[changed], gone]),
            np.cumsum(np.concatenate([[0], sizes, gone])),
            now.docs[items],
            now.grades[items],
        )

    def changes(self) -> Changes:
        stored, self._stored = self._stored, self._sent
        return {} if stored is self._sent else {_KEY: pack(self._sent)}

    def restore(self, stored: Mapping[str, bytes]) -> None:
        if _KEY in stored:
            self._sent = self._stored = unpack(stored[_KEY], np.ndarray)


def _pools(judgments: Rows) -> FilePools:
    """As in scoring, a document's newest grade wins, and among equally new ones the last."""
    rows = judgments.compress(judgments["by_search"] == 0)
    scoped = rows["key"][rows["scope"] != 0]
    newest_first = np.argsort(rows["time"], kind="stable")[::-1]
    kept = newest_first[distinct((3 * rows["key"] + rows["doc"])[newest_first])[0]]
    rows = rows.take(kept[np.argsort(rows["key"][kept], kind="stable")])
    starts = run_starts(rows["key"])
    queries, bounds = rows["key"][starts], np.append(starts, len(rows))
    docs, grades = rows["doc"] >> DIGEST_SHIFT, rows["grade"].copy()
    digests = np.where(np.isin(queries, scoped), FIXED, pool_digests(bounds, docs, grades))
    return FilePools(queries, digests, bounds, docs, grades)
