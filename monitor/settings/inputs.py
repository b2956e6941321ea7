"""Settings that say how events and judgments are written."""

from dataclasses import dataclass

from monitor.settings.fields import setting, text


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    judgments: tuple[str, ...] = setting((), text, "A file of judgments.", metavar="FILE", repeated=True)
