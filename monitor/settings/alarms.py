"""Settings of the regression alarm."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class AlarmSettings:
    pass
