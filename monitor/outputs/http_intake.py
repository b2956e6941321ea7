"""Checks and stores what is posted, on a thread of its own. Requests that wait together share one sync."""

import bisect
import itertools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from monitor.formats.decoder import Decoder
from monitor.outputs.http_body import Body, Refusal, read_body
from monitor.settings import Settings
from monitor.sources.inbox import PIECE_RECORDS, Inbox, InboxFull

MOST_NAMED = 10_000  # rejected lines in one answer

_GROUP_BYTES = 2**20

Receipt = dict[str, Any]


class _Posted(NamedTuple):
    body: Body
    receipt: "Future[Receipt]"


class Intake:
    """What is submitted before `start` waits for it."""

    _inbox: Inbox

    def __init__(self, settings: Settings, clock: Callable[[], int]) -> None:
        self._settings = settings
        self._clock = clock
        self._decoder = Decoder(settings)
        self._waiting: queue.SimpleQueue[tuple[bytes, Future[Receipt]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="intake", daemon=True)

    def start(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._thread.start()

    def submit(self, body: bytes) -> "Future[Receipt]":
        """The result comes once the records are on disk. It may be a `Refusal`."""
        receipt: Future[Receipt] = Future()
        self._waiting.put((body, receipt))
        return receipt

    def close(self) -> None:
        self._waiting.put(None)
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        group: list[_Posted] = []
        size = 0
        while request := self._waiting.get():
            size += self._join(group, *request)
            del request
            if group and (size > _GROUP_BYTES or self._waiting.empty()):
                self._answer(group)
                group, size = [], 0

    def _join(self, group: list[_Posted], body: bytes, receipt: "Future[Receipt]") -> int:
        if not receipt.set_running_or_notify_cancel():
            return 0
        try:
            group.append(_Posted(read_body(body, self._settings.max_request_bytes), receipt))
        except Exception as error:
            receipt.set_exception(error)
            return 0
        return sum(map(len, group[-1].body.records))

    def _answer(self, group: list[_Posted]) -> None:
        try:
            receipts = self._store([posted.body for posted in group])
        except Exception as error:
            self._decoder = Decoder(self._settings)  # it may hold half a batch
            for posted in group:
                posted.receipt.set_exception(error)
        else:
            for posted, receipt in zip(group, receipts, strict=True):
                posted.receipt.set_result(receipt)

    def _store(self, bodies: list[Body]) -> list[Receipt]:
        records = list(itertools.chain.from_iterable(body.records for body in bodies))
        starts = list(itertools.accumulate((len(body.records) for body in bodies), initial=0))
        receipts: list[Receipt] = [{"accepted": len(body.records), "rejected": []} for body in bodies]
        arrival, batches, last_rejected = self._clock(), [], -1
        for start in range(0, len(records), PIECE_RECORDS):
            piece = records[start : start + PIECE_RECORDS]
            batches.append(self._decoder.decode(piece, [arrival] * len(piece)))
            for record, reason, cause in batches[-1].rejections:
                index = bisect.bisect(starts, start + record) - 1
                receipt, line = receipts[index], bodies[index].lines[start + record - starts[index]]
                receipt["accepted"] -= start + record != last_rejected  # a record may hold several events
                last_rejected = start + record
                if len(receipt["rejected"]) < MOST_NAMED:
                    receipt["rejected"].append({"line": line, "reason": reason, "cause": cause})
                else:
                    receipt["rejected_unnamed"] = receipt.get("rejected_unnamed", 0) + 1
        try:
            if records:
                self._inbox.append(records, arrival, batches)
        except InboxFull as full:
            raise Refusal(429, str(full)) from None
        except OSError as error:
            raise Refusal(503, f"cannot write the inbox: {error.strerror}") from None
        return receipts
