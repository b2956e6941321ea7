"""Settings of the regression alarm."""

from typing import Any

from monitor.base.setting_fields import count, duration, setting, settings_group, text
from monitor.base.times import HOUR

DEFAULT_ALARMS = ("clicks:RR", "judgments:nDCG@10")
_MOST_BASELINES = 2**22


def _budget(written: Any) -> int:
    if (length := duration(written)) < HOUR:
        raise ValueError(f'"{written}" is shorter than 1h')
    return length


def _baselines(written: Any) -> int:
    if (most := count(written)) > _MOST_BASELINES:
        raise ValueError(f'"{written}" is more than {_MOST_BASELINES}')
    return most


@settings_group
class AlarmSettings:
    alarm: tuple[str, ...] = setting(
        DEFAULT_ALARMS, text, "A measure to watch for drops; without a basis, on all. `none` turns it off.",
        metavar="[BASIS:]MEASURE", repeated=True,
    )  # fmt: skip
    false_alarm_every: int = setting(
        "30d", _budget, "At most one false alarm in this time, for all measures and segments together.",
        metavar="DURATION",
    )  # fmt: skip
    max_alarm_baselines: int = setting(
        2**18, _baselines, "The most pairs of query and segment that the alarm remembers, per measure.",
        metavar="COUNT",
    )  # fmt: skip


SCORING = AlarmSettings
