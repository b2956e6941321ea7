"""Carries values of any size in Kafka records.

A value is compressed, and cut into pieces that fit a broker's limit. A frame is one piece behind a header.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import zstandard

from monitor.base.errors import UserError
from monitor.ledger.migrations import FORMAT
from monitor.sources.port import Records

PIECE_BYTES = 500_000
FROM_REPORTER = 2**16 - 1  # the sender of an acceptance in the ledger topic, in place of a share
_HEADER = struct.Struct("<HHII")  # the format, the sending share, the piece's index, the number of pieces


class Reassembled(NamedTuple):
    """A value that was put together again from its frames, with the offsets of the first and the last."""

    sender: int
    first_offset: int
    last_offset: int
    data: bytes
    format: int


def frames(sender: int, data: bytes) -> list[bytes]:
    packed = zstandard.ZstdCompressor(level=-1, write_checksum=True).compress(data)
    starts = range(0, len(packed), PIECE_BYTES)
    return [
        _HEADER.pack(FORMAT, sender, index, len(starts)) + packed[start : start + PIECE_BYTES]
        for index, start in enumerate(starts)
    ]


def joined(pieces: list[bytes]) -> bytes:
    """The value that these frames carry. They must be all of its frames, in order."""
    for piece in pieces:
        format_of(piece)
    return zstandard.decompress(b"".join(piece[_HEADER.size :] for piece in pieces))


def format_of(piece: bytes) -> int:
    """The format that a frame's value was written in. One that this version cannot read is refused."""
    written: int = _HEADER.unpack_from(piece)[0]
    if written > FORMAT:
        raise UserError(
            f"this group's topics were written by a newer searchmon (format {written}; this one reads "
            f"{FORMAT}); upgrade, or choose another --group"
        )
    return written


class Reassembly:
    """Puts values together again from the frames in a partition.

    The transactions of different senders overlap, so the frames of their values may be mixed.
    """

    def __init__(self) -> None:
        self._begun: dict[int, tuple[int, list[bytes]]] = {}  # by sender: the first offset, the frames so far

    def read(self, records: Records) -> Iterator[Reassembled]:
        for piece, offset in zip(records.values, records.offsets, strict=True):
            written, (_, sender, index, count) = format_of(piece), _HEADER.unpack_from(piece)
            if index == 0:
                self._begun[sender] = offset, []
            elif sender not in self._begun:
                continue  # reading resumed in the middle of a value that was handled before the restart
            self._begun[sender][1].append(piece)
            if index == count - 1:
                first, pieces = self._begun.pop(sender)
                yield Reassembled(sender, first, offset, joined(pieces), written)

    def complete_before(self, position: int) -> int:
        """The offset to resume from: `position`, or the start of the earliest value that is incomplete."""
        return min([position, *(first for first, _ in self._begun.values())])
