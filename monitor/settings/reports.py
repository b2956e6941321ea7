"""Settings of what `searchmon report` prints."""

from dataclasses import dataclass

from monitor.settings.fields import setting, switch


@dataclass(frozen=True, kw_only=True)
class ReportSettings:
    per_query: bool = setting(False, switch, "List the queries, by traffic times shortfall.")
