"""Which format reads a topic."""

from monitor.formats.events import Format
from monitor.formats.native import Native
from monitor.settings import Settings


def format_for(settings: Settings, topic: str | None) -> Format:
    return Native()
