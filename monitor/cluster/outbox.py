"""Collects a share's posts to other shares, until its next commit writes them."""

from collections import Counter

import numpy as np

from monitor.base.arrays import Hashes, Ints, Rows
from monitor.base.counts import SENT
from monitor.base.stored import pack
from monitor.cluster.frames import frames
from monitor.cluster.posts import Post, RoutedRows
from monitor.core.columns.batch import select
from monitor.core.columns.rows import PLACE_SHIFT
from monitor.events.tags import Tag

_ROWS_PER_POST = 2**PLACE_SHIFT  # a row's place has this much room for its index within the post


class Outbox:
    def __init__(self, share: int, shares: int, counts: Counter[str]) -> None:
        self._share, self._shares, self._counts = share, shares, counts
        self._frames: list[tuple[int, bytes]] = []

    def owners(self, search_ids: Hashes) -> Ints:
        """The share that owns each id. It comes from other bits of the id than hash tables use."""
        return (search_ids >> 40) % self._shares

    def to_all(self, post: Post) -> None:
        self._frames += [
            (share, frame) for frame in frames(self._share, pack(post)) for share in range(self._shares)
        ]

    def to_one(self, share: int, post: Post) -> None:
        self._frames += [(share, frame) for frame in frames(self._share, pack(post))]

    def to_owners(
        self, rows: Rows, words: Hashes, tags: dict[int, Tag], now: int, *, even_own: bool = False
    ) -> Ints:
        """Post the rows of other shares to them. Returns the indexes of this share's own rows."""
        owners = self.owners(rows["id"])
        for share in range(self._shares):
            if share == self._share and not even_own:
                continue
            theirs = np.flatnonzero(owners == share)
            for start in range(0, len(theirs), _ROWS_PER_POST):
                routed = RoutedRows(now, *select(rows, words, theirs[start : start + _ROWS_PER_POST]), tags)
                self.to_one(share, routed)
                self._counts[SENT] += len(routed.rows)
        return np.flatnonzero(owners == self._share)

    def take(self) -> list[tuple[int, bytes]]:
        """Empty the outbox. Returns the number of the receiving share and a frame, for each record."""
        taken, self._frames = self._frames, []
        return taken
