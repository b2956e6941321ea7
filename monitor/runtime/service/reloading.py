"""Keeps a live worker up to date with the files of judgments, of a model's grades and of queries."""

import contextlib
import logging

from monitor.base.errors import UserError
from monitor.judgments.files import JudgmentFiles, model_files
from monitor.judgments.queries import queries_to_ask
from monitor.runtime.worker import Worker
from monitor.settings import Settings
from monitor.sources.files.opening import Version, version_of

log = logging.getLogger(__name__)


class Reloader:
    """A broken file stops the start. Later, its last good version stays in use."""

    def __init__(self, settings: Settings, worker: Worker) -> None:
        self._settings, self._worker = settings, worker
        self.has_judgments = bool(settings.judgments or settings.model_judgments)
        self._files, self._model_files = JudgmentFiles(settings), model_files(settings)
        self._queries_version: Version = None
        self._load_judgments()
        if self._model_files:
            worker.judgments.replace_model(self._model_files.load())
        self._declare_queries()

    @property
    def is_broken(self) -> bool:
        return bool(self._files.problem or (self._model_files and self._model_files.problem))

    @property
    def judged_queries(self) -> list[str]:
        return self._files.queries or (self._model_files.queries if self._model_files else [])

    def reload(self) -> None:
        """Read the files that have changed."""
        self._declare_queries()
        if self._model_files and self._model_files.changed():
            try:
                self._worker.judgments.replace_model(self._model_files.load())
            except UserError as error:
                log.warning("%s; the model's grades read before stay in use", error)
        if self._files.changed():
            try:
                self._load_judgments()
                log.info("read the changed judgment files")
            except UserError as error:
                log.warning("%s; the judgments read before stay in use", error)

    def _load_judgments(self) -> None:
        self._worker.judgments.replace_files(self._files.load())
        self._worker.frequent.declare(self._files.topics.texts.values())

    def _declare_queries(self) -> None:
        """The queries in the probes' file are the team's own, so they are not private."""
        if (path := self._settings.queries) and (version := version_of(path)) != self._queries_version:
            self._queries_version = version
            with contextlib.suppress(UserError):  # the probes report a broken file
                self._worker.frequent.declare(queries_to_ask(self._settings, ()))
