"""What a ledger and the loop that writes to it agree on."""

from monitor.ledger.entry import Entry


class WriteFailed(Exception):
    """Nothing was stored, and the same commit may be tried again."""


def is_idle(entry: Entry) -> bool:
    """Whether it only tells the time, so that a later entry says all that it says."""
    return not (entry.counts or entry.slices or entry.markers or entry.parts)
