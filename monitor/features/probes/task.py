"""The probes' half of a worker: runs each engine's queries when they are due, and evaluates the run."""

import contextlib
import logging
from collections.abc import Mapping

import msgspec

from monitor.base.alarms import alarm_id
from monitor.base.errors import SettingError, UserError
from monitor.base.stored import pack, unpack
from monitor.base.times import MINUTE, format_time
from monitor.comparison.lists import TOP, Lists
from monitor.comparison.searches import depth_for, searches_of
from monitor.core.scoring.layout import Layout, Record
from monitor.features.port import Outcome, Task, TaskContext
from monitor.features.probes import measuring
from monitor.features.probes.alarm import MEASURE, ProbeAlarm
from monitor.features.probes.churn import TopLists
from monitor.features.probes.settings import ProbeSettings
from monitor.features.probes.status import DIMENSION, NAME, EngineStatus, Update
from monitor.judgments.model.texts import text_of
from monitor.judgments.queries import queries_to_ask
from monitor.settings.engines import Engine
from monitor.sources.engines.engine import EngineClient, Probe

log = logging.getLogger(__name__)

PREFIX = f"{NAME}/"
_RATE = 100  # requests a second; nobody waits for a scheduled run
_MOST_QUERIES = 10_000


class _Stored(msgspec.Struct):
    status: EngineStatus
    alarm: ProbeAlarm


class ProbeTask(Task):
    name = NAME

    def __init__(self, context: TaskContext, stored: Mapping[str, bytes]) -> None:
        self._context, settings = context, context.settings
        self._engines, self._every = settings.engines, settings.section(ProbeSettings).probe_every
        if self._engines and not (settings.judgments or settings.queries or settings.model_judgments):
            raise SettingError("there is no query to probe the engines with; give --judgments or --queries")
        for engine in self._engines.values():
            self._client(engine).close()  # a mistake in its table stops the start
        self._layout = Layout(settings.measure, settings.collection_size, settings.model_id)
        self._states = {
            key.removeprefix(PREFIX): unpack(stored[key], _Stored) for key in stored if key.startswith(PREFIX)
        }
        self._due = dict.fromkeys(self._engines, 0)
        for name, state in self._states.items():
            if name in self._due and not state.status.problem:  # a restart may have mended a problem
                self._due[name] = min(state.status.time, context.clock()) + self._every

    def step(self) -> Outcome | None:
        if removed := self._states.keys() - self._engines.keys():
            self._states = {name: state for name, state in self._states.items() if name not in removed}
            return Outcome(pack(Update([*self._engines], {})), {PREFIX + name: None for name in removed})
        name, now = min(self._due, key=self._due.__getitem__, default=""), self._context.clock()
        if not name or self._due[name] > now:
            return None
        if name in self._states and self._states[name].alarm.firing and self._context.report() is None:
            return None  # the part of the ledger that is still unread may hold an acceptance
        state = self._states[name] = self._run(self._engines[name])
        # After a run that took most of the interval, the engine still gets a rest.
        self._due[name] = max(now + self._every, state.status.time + self._every // 2)
        return Outcome(pack(Update([*self._engines], {name: state.status})), {PREFIX + name: pack(state)})

    def _client(self, engine: Engine) -> EngineClient:
        """Each run has a new one, which reads the secret again."""
        depth = depth_for(self._context.settings)
        return EngineClient(engine, depth, text="all" if self._context.judge else "title", rate=_RATE)

    def _run(self, engine: Engine) -> _Stored:
        before = self._states.get(engine.name) or _Stored(EngineStatus(0, 0, 0, 0, None), ProbeAlarm())
        probe = Probe(engine.name, {}, {})
        try:
            queries = queries_to_ask(self._context.settings, self._context.judged_queries())
            if len(queries) > _MOST_QUERIES:
                raise UserError(
                    f"{len(queries):,} queries are too many; choose {_MOST_QUERIES:,} at most with --queries"
                )
            with contextlib.closing(self._client(engine)) as client:
                probe = client.ask(queries)
            if self._was_accepted(engine.name, before.alarm):
                before.alarm.accept("accepted", before.status.time)
            state = self._evaluate(engine, probe.whole(), before.alarm)
        except UserError as error:
            if str(error) != before.status.problem:
                log.warning("a probe failed: %s", error)
            status = msgspec.structs.replace(
                before.status, time=self._context.clock(), every=self._every, problem=str(error),
                queries=len(probe.answers) + len(probe.errors), errors=len(probe.errors), measured={},
            )  # fmt: skip
            return _Stored(status, before.alarm)
        if before.status.problem or not before.status.time:
            log.info('engine "%s" answered %d probes; the page has its scores', engine.name, len(queries))
        return state

    def _was_accepted(self, engine: str, alarm: ProbeAlarm) -> bool:
        firing = {_with_id(engine, each)["id"] for each in alarm.firing.values()}
        reported = (self._context.report() or {}).get("alarms", ()) if firing else ()
        return any(each["id"] in firing and each["outcome"] == "accepted" for each in reported)

    def _evaluate(self, engine: Engine, probe: Probe, alarm: ProbeAlarm) -> _Stored:
        now = self._context.clock()

        def grade(run: TopLists) -> Lists:
            return self._context.grade(searches_of(run, now, engine))

        run = {query: docs[:TOP] for query, docs in probe.lists.items()}
        if judge := self._context.judge:
            texts = {doc: text_of(fields) for doc, fields in probe.fields.items()}
            judge.grade(run, texts, within=max(self._every // 2, MINUTE))
        lists, previous, titles = grade(probe.lists), alarm.last, probe.titles
        bases = alarm.add(run, lists, titles, grade, now)
        seconds = [answer.seconds for answer in probe.answers.values()]
        measured = measuring.figures(run, previous, alarm.accepted, lists, seconds)
        measured |= {
            "scores": measuring.scores(lists, self._layout),
            "accepted_at": format_time(alarm.accepted_at),
        }
        todo = measuring.unjudged_pairs(lists)
        status = EngineStatus(
            now, self._every, len(run), 0, None, measured,
            watched=[{"measure": MEASURE.name, "basis": basis} for basis in bases],
            alarms=[_with_id(engine.name, each) for each in (*alarm.firing.values(), *alarm.ended)],
            todo=todo, titles=alarm.titles,
        )  # fmt: skip
        return _Stored(status, alarm)


def _with_id(engine: str, alarm: Record) -> Record:
    placed = {"dimension": DIMENSION, "segment": engine, **alarm, "note": None}
    return {"id": alarm_id(placed), **placed}
