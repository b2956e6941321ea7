"""Checks posted events and stores them in the inbox, on a thread of its own.

Requests that wait at the same time are written together, and share one sync of the disk.
"""

import bisect
import itertools
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from monitor.core.columns.batch import Batch
from monitor.core.columns.decoder import Decoder
from monitor.formats.registry import format_for
from monitor.settings import Settings
from monitor.sources.inbox import PIECE_RECORDS, Inbox, InboxFull
from monitor.web.body import Body, read_body
from monitor.web.responses import Refusal

MOST_NAMED = 10_000  # rejected lines in one answer

_GROUP_BYTES = 2**20

Receipt = dict[str, Any]
BodyReader = Callable[[bytes], Body]


class _Submitted(NamedTuple):
    body: bytes
    read: BodyReader | None
    receipt: "Future[Receipt]"


class _Posted(NamedTuple):
    body: Body
    receipt: "Future[Receipt]"


class Intake:
    """Takes request bodies. Those submitted before `start` wait until it is called."""

    _inbox: Inbox

    def __init__(self, settings: Settings, clock: Callable[[], int]) -> None:
        self._settings = settings
        self._clock = clock
        self._decoder, self._format = Decoder(settings), format_for(settings, None)
        self._waiting = queue.SimpleQueue[_Submitted | None]()  # None ends the thread
        self._thread = threading.Thread(target=self._run, name="intake", daemon=True)

    def start(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._thread.start()

    def submit(self, body: bytes, read: BodyReader | None = None) -> "Future[Receipt]":
        """Queue a body. The future gets its receipt once the records are on disk, or else a `Refusal`."""
        receipt: Future[Receipt] = Future()
        self._waiting.put(_Submitted(body, read, receipt))
        return receipt

    def close(self) -> None:
        """Store all that was submitted, and stop."""
        self._waiting.put(None)
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        group: list[_Posted] = []
        size = 0
        while request := self._waiting.get():
            size += self._read(group, request)
            del request  # its body may be large
            if group and (size > _GROUP_BYTES or self._waiting.empty()):
                self._answer(group)
                group, size = [], 0
        self._answer(group)

    def _read(self, group: list[_Posted], request: _Submitted) -> int:
        """Add a request to the group, unless it is refused. Returns the bytes that it adds."""
        body, read, receipt = request
        if not receipt.set_running_or_notify_cancel():
            return 0
        try:
            group.append(_Posted(read(body) if read else read_body(body, self._settings), receipt))
        except Exception as error:
            receipt.set_exception(error)
            return 0
        return len(group[-1].body.block)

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
        block, arrival = b"".join(body.block for body in bodies), self._clock()
        starts = list(itertools.accumulate((len(body.numbers) for body in bodies), initial=0))
        receipts: list[Receipt] = [{"accepted": len(body.numbers), "rejected": []} for body in bodies]
        batches = []
        for first, piece in zip(itertools.count(0, PIECE_RECORDS), _pieces(block, starts[-1])):
            batch, blank = self._decode(piece, arrival)
            batches.append(batch)
            for record in {*blank, *(rejection.record for rejection in batch.rejections)}:
                receipts[bisect.bisect(starts, first + record) - 1]["accepted"] -= 1
            for record, reason, cause in batch.rejections:
                index = bisect.bisect(starts, first + record) - 1
                _name(receipts[index], bodies[index].numbers[first + record - starts[index]], reason, cause)
        try:
            if block:
                self._inbox.append(block, starts[-1], arrival, batches)
        except InboxFull as full:
            raise Refusal(429, str(full)) from None
        except OSError as error:
            raise Refusal(503, f"cannot write the inbox: {error.strerror}") from None
        return receipts

    def _decode(self, piece: bytes, arrival: int) -> tuple[Batch, list[int]]:
        """The batch for a block of lines, and the indexes of the lines that hold no event."""
        parsed = self._decoder.parse_lines(self._format, piece)
        self._decoder.builder.add(parsed)
        blank = [] if all(parsed) else [index for index, held in enumerate(parsed) if not held]
        return self._decoder.builder.finish([arrival] * len(parsed)), blank


def _pieces(block: bytes, lines: int) -> Iterator[bytes]:
    if lines <= PIECE_RECORDS:
        return iter([block] if block else [])
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    cuts = [0, *ends[PIECE_RECORDS - 1 : -1 : PIECE_RECORDS].tolist(), len(block)]
    return (block[start:end] for start, end in itertools.pairwise(cuts))


def _name(receipt: Receipt, line: int, reason: str, cause: str) -> None:
    if len(receipt["rejected"]) < MOST_NAMED:
        receipt["rejected"].append({"line": line, "reason": reason, "cause": cause})
    else:
        receipt["rejected_unnamed"] = receipt.get("rejected_unnamed", 0) + 1
