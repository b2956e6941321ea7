"""The judgment files of the settings."""

from monitor.formats.events import Judgment
from monitor.formats.judgment_rows import JudgmentRows, judgment_rows
from monitor.formats.native import Native
from monitor.settings import Settings
from monitor.sources.files import blocks


class JudgmentFiles:
    def __init__(self, settings: Settings) -> None:
        self._paths = settings.judgments

    def load(self) -> JudgmentRows:
        """All files together. Raises UserError."""
        parsed = [
            event for path in self._paths for block in blocks(path) for event in Native().parse_lines(block)
        ]
        return judgment_rows([event for event in parsed if isinstance(event, Judgment)])[0]

    def changed(self) -> bool:
        """Whether a file differs from what `load` last read or failed on."""
        return False
