"""Settings of A/B tests, interleaving and position bias."""

from dataclasses import dataclass

from monitor.settings.fields import count, setting


@dataclass(frozen=True, kw_only=True)
class ExperimentSettings:
    max_experiments: int = setting(10, count, "The most experiments followed at once.")
