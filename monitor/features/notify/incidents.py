"""Decides which alarms need a message, and when an incident that was announced is over.

Which segment leads an incident changes as more of them fire, and one bad release may fire several measures.
So an incident is known by when it began: drops that began at about that time are part of it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from msgspec import Struct

from monitor.base.times import MINUTE, parse_time

Alarm: TypeAlias = dict[str, Any]  # a row of the report's `alarms`

_SAME_TIME = 10 * MINUTE
# An alarm that has turned into a notice may turn back, so it is withdrawn only after this long.
_WITHDRAWN_AFTER = 5 * MINUTE


class Incident(Struct):
    """An incident that was announced, and is not over."""

    alarm: Alarm  # the one that its first message was about, as it was then
    ids: set[str]  # of all its alarms
    missing_since: int | None = None  # since when the report has not listed `alarm`

    def covers(self, firing: Sequence[Alarm]) -> bool:
        """Whether these alarms, of which the first explains the others, are part of it."""
        lead, own = firing[0], self.alarm
        began, found = parse_time(own["changed_at"]), parse_time(own["fired_at"])
        if began - _SAME_TIME <= parse_time(lead["changed_at"]) <= found + _SAME_TIME:
            return True
        # One that merely outlasts the announced alarm needs no message. A later, larger drop does.
        return lead["id"] in self.ids and all(each["id"] != own["id"] for each in firing)

    def ending(self, alarms: Sequence[Alarm], now: int) -> Alarm | None:
        """Once it is over, the alarm that says how. A withdrawn one has no `outcome`."""
        own = {each["id"]: each for each in alarms if each["id"] in self.ids}
        announced = own.get(self.alarm["id"])
        self.missing_since = None if announced else self.missing_since or now
        if any(not each["cleared_at"] for each in own.values()):
            return None
        if not announced:
            return self.alarm if now >= (self.missing_since or now) + _WITHDRAWN_AFTER else None
        # It has recovered only if all of it has.
        return next(
            (each for each in (announced, *own.values()) if each["outcome"] != "recovered"), announced
        )


def firing_groups(alarms: Sequence[Alarm]) -> Iterator[list[Alarm]]:
    """Each firing alarm that leads, with those that it explains. The report lists them after it."""
    groups: list[list[Alarm]] = []
    for alarm in alarms:
        if not alarm["explained_by"]:
            groups.append([])
        if not alarm["cleared_at"]:
            groups[-1].append(alarm)
    return filter(None, groups)
