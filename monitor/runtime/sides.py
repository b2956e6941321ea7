"""Gets the lists of each side of a comparison, from an engine, a file or the caller, and compares them."""

import contextlib
import os
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from monitor.base.errors import UserError, did_you_mean
from monitor.comparison.report import Side, compared_measures, comparison_report
from monitor.comparison.searches import depth_for, searches_of
from monitor.core.scoring.judgments import Judgments
from monitor.core.scoring.layout import Record
from monitor.events.model import Judgment
from monitor.events.queries import normalise
from monitor.judgments.files import JudgmentFiles, model_files
from monitor.judgments.queries import queries_to_ask
from monitor.judgments.rows import judgment_rows
from monitor.runtime.bounds import OVER_FILES
from monitor.runtime.event_files import foresee_files, read_event_files, run_names
from monitor.runtime.feeder import OnDrop
from monitor.runtime.lists import Grading, finish_all, without_traffic_rules
from monitor.settings import Settings
from monitor.sources.files.opening import STDIN

if TYPE_CHECKING:
    from monitor.sources.engines.engine import Probe, Text

# An engine's name, the path of a run or of events, or the document ids by query.
SideSource: TypeAlias = str | Mapping[str, Sequence[str | int]]


def ask_engines(
    names: Sequence[str], queries: Sequence[str], settings: Settings, *, text: "Text" = "title"
) -> list["Probe"]:
    from monitor.sources.engines.engine import EngineClient  # aiohttp is slow to import, and files need none

    with contextlib.ExitStack() as closing:  # all are made first, so that a mistake in one costs no request
        clients = [
            closing.enter_context(
                contextlib.closing(EngineClient(settings.engines[name], depth_for(settings), text=text))
            )
            for name in names
        ]
        return [client.ask(queries) for client in clients]


def engines_among(names: Sequence[str], settings: Settings) -> list[str]:
    """The names that are engines'. The others must be files."""
    engines = settings.engines
    for name in names:
        if engines and name not in (*engines, STDIN) and not os.path.exists(name):
            raise UserError(f'"{name}" is neither a file nor an engine{did_you_mean(name, engines)}')
    return [name for name in dict.fromkeys(names) if name in engines]


def compare_sides(
    sources: Sequence[SideSource],
    settings: Settings,
    on_drop: OnDrop,
    grades: Sequence[Judgment] | None = None,
) -> Record:
    """The first source is the baseline. `grades` take the place of judgment files."""
    # A candidate that is named twice would count twice among the tests, and so weaken every verdict.
    sources = [
        sources[0],
        *{each if isinstance(each, str) else at: each for at, each in enumerate(sources[1:])}.values(),
    ]
    measures, now = compared_measures(settings.measure), time.time_ns() // 10**6
    engines = engines_among([source for source in sources if isinstance(source, str)], settings)
    files = [source for source in sources if isinstance(source, str) and source not in engines]
    judgments, judged = judgments_for(settings, files, grades)
    queries = queries_to_ask(settings, judged) if engines or settings.queries else []
    probes = (
        {probe.engine: probe.whole() for probe in ask_engines(engines, queries, settings)} if engines else {}
    )

    gradings = []
    for source in sources:
        if isinstance(source, str) and source not in probes:
            gradings.append(Grading(settings, judgments, now))
            read_event_files([source], settings, gradings[-1].offline, on_drop, lambda share: None)
        else:
            given = (
                searches_of(probes[source].lists, now, settings.engines[source])
                if isinstance(source, str)
                else searches_of(source, now)
            )
            gradings.append(Grading(without_traffic_rules(settings), judgments, now).add(given))

    wanted = set(normalise(queries).texts()) if settings.queries else None
    titles = {doc: title for probe in probes.values() for doc, title in probe.titles.items()}
    sides = []
    for name, found in zip(_names(sources, engines), finish_all(gradings), strict=True):
        lists = {query: each for query, each in found.items() if wanted is None or query in wanted}
        if not lists:
            among = " among those of --queries" if wanted else ""
            raise UserError(f"{name}: found no search that has both a result list and a query{among}")
        sides.append(Side(name, lists, titles))
    report = comparison_report(sides[0], sides[1:], measures)
    if judgments.model and not report["comparisons"]:
        raise UserError(
            "no query has a model's grade for its whole top ten on both sides; run `searchmon judge` on both"
        )
    if judgments and not report["comparisons"]:
        raise UserError(
            f'no query has a judgment; the first is "{next(iter(sides[0].lists))[:80]}". Judgments match by'
            " query text, so qrels may need --topics-file"
        )
    if judgments and not any(len(own.ranks) for side in sides for own in side.grades):
        raise UserError("no result of any side has a judgment; do they use the same document ids?")
    return report


def judgments_for(
    settings: Settings, files: Sequence[str], grades: Sequence[Judgment] | None = None
) -> tuple[Judgments, list[str]]:
    """The judgments, and their queries. `files` are those of events or runs that will follow."""
    foresee_files(files, settings)
    judgments = Judgments(OVER_FILES.judgments)
    if model := model_files(settings):
        judgments.replace_model(model.load())
    if grades is None:
        judged = JudgmentFiles(settings)
        judgments.replace_files(judged.load())
        return judgments, judged.queries or (model.queries if model else [])
    rows, faults = judgment_rows(grades)
    for index, cause in faults.items():
        raise UserError(f"query {grades[index].query!r}, document {grades[index].doc_id!r}: {cause}")
    judgments.replace_files(rows)
    return judgments, [str(each.query) for each in grades]


def _names(sources: Sequence[SideSource], engines: Sequence[str]) -> list[str]:
    """A file is called as `report` calls a run, unless an engine has that name."""
    paths = list(dict.fromkeys(each for each in sources if isinstance(each, str) and each not in engines))
    short = {
        path: name
        for path, name in zip(paths, run_names(paths) if paths else (), strict=True)
        if name and name not in engines
    }
    roles = ["baseline", "candidate", *(f"candidate {number}" for number in range(2, len(sources)))]
    return [
        short.get(each, each) if isinstance(each, str) else role
        for each, role in zip(sources, roles, strict=True)
    ]
