"""Settings of a worker group."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GroupSettings:
    pass
