"""The settings of scheduled probes."""

from monitor.base.setting_fields import duration_from, setting, settings_group
from monitor.base.times import SECOND


@settings_group
class ProbeSettings:
    probe_every: int = setting("15m", duration_from(SECOND), "How often to probe each engine.")


SERVICE = ProbeSettings
