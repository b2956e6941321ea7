"""The result lists of logs, runs and engines with their documents' text, for the commands that grade them."""

import os
import time
from collections.abc import Collection, Sequence

from monitor.base.errors import UserError
from monitor.cli.drops import DropLog
from monitor.comparison.searches import searches_of
from monitor.core.scoring.scored import Observer
from monitor.events.queries import normalise
from monitor.judgments.model.texts import contents_of, read_documents, read_retrievals, text_of
from monitor.judgments.queries import queries_to_ask
from monitor.runtime.event_files import read_event_files
from monitor.runtime.lists import Grading
from monitor.runtime.sides import ask_engines, engines_among, judgments_for
from monitor.settings import Settings

QueryDoc = tuple[str, str]  # a normalised query, and a document's id


class ListsToGrade:
    """Reads the files and asks the engines among `sources`. The `observers` see the same searches."""

    def __init__(
        self, sources: Sequence[str], settings: Settings, observers: Sequence[Observer] = ()
    ) -> None:
        engines, now = engines_among(sources, settings), time.time_ns() // 10**6
        self._settings, self._files = settings, [each for each in sources if each not in engines]
        self._from_engines: dict[str, str] = {}
        judgments, judged = judgments_for(settings, self._files)
        grading, drops = Grading(settings, judgments, now), DropLog()
        grading.offline.worker.observers += observers
        queries = queries_to_ask(settings, judged) if engines else []
        for probe in ask_engines(engines, queries, settings, text="all") if engines else ():
            grading.add(searches_of(probe.whole().lists, now, settings.engines[probe.engine]))
            self._from_engines |= {doc: text_of(fields) for doc, fields in probe.fields.items()}
        read_event_files(self._files, settings, grading.offline, drops.add, lambda share: None)
        drops.print()
        self.lists = grading.finish()
        if not self.lists:
            raise UserError("found no search that has both a query and a result list")
        # As in TREC runs without a topics file.
        self.queries_are_numbers = grading.offline.of_runs and all(query.isdecimal() for query in self.lists)

    def texts(self, pairs: Collection[QueryDoc]) -> dict[QueryDoc, str]:
        """The text of each pair's document, if known: from `--documents`, else a span, else an engine."""
        documents, in_spans = read_documents(self._settings, {doc for _, doc in pairs}), dict[QueryDoc, str]()
        for retrieval in read_retrievals([path for path in self._files if os.path.isfile(path)]):
            [query] = normalise([retrieval.query or ""]).texts()
            in_spans |= {
                (query, doc): text for doc, text in contents_of(retrieval).items() if (query, doc) in pairs
            }
        found = {
            pair: documents.get(pair[1]) or in_spans.get(pair) or self._from_engines.get(pair[1])
            for pair in pairs
        }
        return {pair: text for pair, text in found.items() if text}
