"""Sums per slice of time and segment."""

from msgspec import Struct

from monitor.base.arrays import Floats, Ints


class Slices(Struct):
    columns: list[str]  # what each sum is; a name means the same under any settings
    segments: list[tuple[str, str]]  # dimension and segment
    discovered: bool  # the dimensions are the keys found, so a search had none of those not listed
    # Per row.
    start: Ints  # ALWAYS for searches that no window will show
    segment: Ints
    sums: Floats
