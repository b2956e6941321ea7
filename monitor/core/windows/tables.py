"""Sums by key, the form in which history is kept. Tables made under any settings can be added up."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.base.arrays import Bools, Bytes, Floats, Hashes, Ints
from monitor.base.tables import distinct
from monitor.core.scoring.summing import add_rows

_MIXER = 0x5851F42D4C957F2D


class Table(Struct, array_like=True):
    """A row of keys and a row of sums per item. A key or a sum that a table lacks is 0."""

    key_names: list[str]
    keys: Hashes
    columns: list[str]  # the first is the number of searches
    sums: Floats
    texts: dict[int, str] = {}  # what some of the keys stand for

    def __len__(self) -> int:
        return len(self.keys)

    def key(self, name: str) -> Hashes:
        return _arranged(self.keys, self.key_names, [name])[:, 0]

    def column(self, name: str) -> Floats:
        return self.in_columns([name])[:, 0]

    def in_columns(self, columns: list[str]) -> Floats:
        return _arranged(self.sums, self.columns, columns)

    def part(self, rows: Bools | Ints) -> "Table":
        at = np.flatnonzero(rows) if rows.dtype == bool else rows  # `take` is quicker than indexing
        return replace(self, keys=self.keys.take(at, 0), sums=self.sums.take(at, 0))

    def by(self, key_names: list[str], columns: list[str] | None = None) -> "Table":
        """Added up over all other keys."""
        keys, columns = _arranged(self.keys, self.key_names, key_names), columns or self.columns
        return added([Table(key_names, keys, columns, self.in_columns(columns), self.texts)])


def added(tables: Sequence[Table]) -> Table:
    """One row per distinct key.

    >>> old = Table(["query"], np.array([[7], [8]]), ["searches"], np.array([[1.0], [2.0]]))
    >>> new = Table(["query"], np.array([[8]]), ["searches", "clicks"], np.array([[3.0, 1.0]]))
    >>> added([old, new]).sums.tolist()
    [[1.0, 0.0], [5.0, 1.0]]
    """
    if not tables:
        return Table([], np.empty((0, 0), np.int64), ["searches"], np.empty((0, 1)))
    key_names = list(dict.fromkeys(chain.from_iterable(table.key_names for table in tables)))
    columns = list(dict.fromkeys(chain.from_iterable(table.columns for table in tables)))
    keys = np.concatenate([_arranged(table.keys, table.key_names, key_names) for table in tables])
    firsts, numbers = distinct(row_hashes(keys))
    sums, rows, done = np.zeros((len(firsts), len(columns))), numbers.astype(np.int64).reshape(-1, 1), 0
    texts: dict[int, str] = {}
    for table in tables:
        values = np.ascontiguousarray(table.in_columns(columns))
        add_rows(sums, rows[done : done + len(table)], 0, values, np.arange(len(table)))
        done += len(table)
        texts |= table.texts
    return Table(key_names, keys.take(firsts, 0), columns, sums, texts)


def row_hashes(keys: Hashes) -> Hashes:
    hashes: Hashes = keys @ np.full(keys.shape[1], _MIXER).cumprod()
    return hashes ^ hashes >> 32


def groups(keys: Ints | Bytes) -> list[tuple[int, Ints]]:
    """Each distinct key, with the indexes at which it occurs."""
    order = np.argsort(keys, kind="stable")
    found, starts = np.unique(keys[order], return_index=True)
    return list(zip(found.tolist(), np.split(order, starts[1:]), strict=False))


def _arranged(values: np.ndarray, names: list[str], wanted: list[str]) -> np.ndarray:
    if names == wanted:
        return values
    index = {name: at for at, name in enumerate(names)}
    known = [at for at, name in enumerate(wanted) if name in index]
    if len(known) == len(wanted):
        return values.take([index[name] for name in wanted], axis=1)
    arranged = np.zeros((len(values), len(wanted)), values.dtype)
    arranged[:, known] = values[:, [index[wanted[at]] for at in known]]
    return arranged
