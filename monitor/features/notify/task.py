"""Looks at the alarms every few seconds, and keeps each message until the webhook has taken it.

A message is stored in one step and sent in a later one, so a crash can repeat it but not lose it.
"""

import logging
from collections.abc import Mapping, Sequence

from msgspec import Struct

from monitor.base.stored import pack, unpack
from monitor.base.times import DAY, MINUTE, SECOND, parse_time
from monitor.features.notify import messages
from monitor.features.notify.incidents import Alarm, Incident, firing_groups
from monitor.features.notify.webhook import Webhook
from monitor.features.port import Outcome, Task, TaskContext
from monitor.sources.engines.client import RequestFailed

log = logging.getLogger(__name__)

_KEY = "notify/state"
_LOOK_EVERY = 10 * SECOND
_SETTLING = 30 * SECOND  # for an incident's other segments to fire, so that the right one is named
_BACKLOG = 5 * MINUTE  # scores that lag by this much more than the hold are of a backlog
_PAUSE, _LONGEST_PAUSE = SECOND, 5 * MINUTE  # Slack takes a message a second; each failure doubles the pause
_GIVE_UP_AFTER = DAY
_BAD_MESSAGE = (400, 413, 422)  # it would fail for ever, and hold up those behind it


class _Stored(Struct):
    incidents: list[Incident] = []
    unsent: list[tuple[int, bytes]] = []  # each with the time at which it was written


class NotifyTask(Task):
    name = "notify"

    def __init__(self, context: TaskContext, stored: Mapping[str, bytes], url: str) -> None:
        self._context, self._webhook, self._page = context, Webhook(url), messages.page_of(context.settings)
        self._state = unpack(stored[_KEY], _Stored) if _KEY in stored else _Stored()
        self._look_at = self._send_at = 0
        self._pause, self._problem = _PAUSE, ""
        self._unannounced_since: int | None = None
        self._paced_from: tuple[int, int] | None = None  # a time, and how far the searches were scored then
        self._keeps_pace = False

    def step(self) -> Outcome | None:
        now = self._context.clock()
        looks, sends = now >= self._look_at, self._state.unsent and now >= self._send_at
        if not (looks or sends):
            return None
        before = pack(self._state)
        (self._look if looks else self._send)(now)
        # An entry with a part, even an empty one, is committed at once.
        return None if (after := pack(self._state)) == before else Outcome(b"", {_KEY: after})

    def _look(self, now: int) -> None:
        self._look_at = now + _LOOK_EVERY
        if not (report := self._context.report()):
            return
        alarms, incidents = report.get("alarms", []), self._state.incidents
        current = report["until"] and self._is_current(parse_time(report["until"]), now)
        # Probes are of the present, whatever the backlog of events.
        unannounced = [
            group
            for group in firing_groups(alarms)
            if not self._add_to_known(group) and (current or group[0]["dimension"] == "probe")
        ]
        self._unannounced_since = (self._unannounced_since or now) if unannounced else None
        for incident in list(incidents):
            if last := incident.ending(alarms, now):
                incidents.remove(incident)
                self._state.unsent.append((now, messages.ended(incident.alarm["id"], last, self._page)))
        if self._unannounced_since and now >= self._unannounced_since + _SETTLING:
            self._announce(unannounced, now)
            self._unannounced_since = None

    def _add_to_known(self, firing: Sequence[Alarm]) -> bool:
        known = next((each for each in self._state.incidents if each.covers(firing)), None)
        if known:
            known.ids.update(alarm["id"] for alarm in firing)
        return known is not None

    def _announce(self, unannounced: list[list[Alarm]], now: int) -> None:
        while unannounced:
            incident = Incident(unannounced[0][0], set())
            lead, *others = (alarm for group in unannounced if incident.covers(group) for alarm in group)
            self._state.incidents.append(incident)
            self._state.unsent.append((now, messages.started(lead, others, self._page)))
            unannounced = [group for group in unannounced if not self._add_to_known(group)]

    def _is_current(self, until: int, now: int) -> bool:
        """False during a backlog, whose unread part may end an alarm.

        Events that always come late are no backlog: their time moves on about as fast as the clock.
        """
        then, until_then = self._paced_from = self._paced_from or (now, until)
        racing = until - until_then > 2 * _BACKLOG
        if racing or now - then >= _BACKLOG:
            self._paced_from, self._keeps_pace = (now, until), not racing
        return self._keeps_pace or until >= now - self._context.settings.hold - _BACKLOG

    def _send(self, now: int) -> None:
        written_at, message = self._state.unsent[0]
        if now > written_at + _GIVE_UP_AFTER:
            log.error("a message could not be sent for a day, and is dropped")
        else:
            try:
                self._webhook.post(message)
            except RequestFailed as failure:
                if failure.status not in _BAD_MESSAGE:
                    self._retry_later(str(failure))
                    return
                log.error("a message is dropped: %s", failure)
            else:
                log.info("sent a message to the webhook")
        del self._state.unsent[0]
        self._send_at, self._pause, self._problem = self._context.clock() + _PAUSE, _PAUSE, ""

    def _retry_later(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("a message is not sent yet: %s; trying again", problem)
        self._pause, self._problem = min(2 * self._pause, _LONGEST_PAUSE), problem
        self._send_at = self._context.clock() + self._pause
