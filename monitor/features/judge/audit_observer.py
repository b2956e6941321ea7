"""The worker's half of the audit: how often traffic shows each grade, and each pair of the sample."""

import dataclasses
import hashlib

import msgspec
import numpy as np

from monitor.base.arrays import Floats, Hashes, Rows
from monitor.base.errors import SettingError, UserError
from monitor.base.stored import pack
from monitor.core.scoring.model_basis import MODEL_DEPTH
from monitor.core.scoring.scored import Forgetful, Scored
from monitor.judgments.files import JudgmentFiles
from monitor.judgments.model.port import TOP_GRADE
from monitor.settings import Settings
from monitor.settings.inputs import JudgmentFile

NAME = "audit"
_MULTIPLIER = 0x5851F42D4C957F2D


class AuditSums(msgspec.Struct):
    """The sample, and sums over the searches that count on `model`."""

    digest: str  # sums add up only under the same model and pairs
    ratings: Floats  # per pair; NaN where nobody has rated it
    chances: Floats
    drawn: float  # how many pairs the sample had, before any row was deleted
    searches: int
    by_grade: dict[float, Floats]  # showings at each rank
    showings: Floats  # per pair and rank
    grade_sums: Floats  # per pair, over its showings


class AuditObserver(Forgetful):
    name = NAME

    def __init__(self, path: str, settings: Settings) -> None:
        if not settings.model_id:
            raise SettingError("--audit checks a model's grades; give them with --model-judgments")
        rated, chances, drawn = (_column(path, name, settings) for name in ("rating", "chance", "drawn"))
        self._keys, firsts = np.unique(_keys(chances["key"], chances["doc"]), return_index=True)
        self._chances, self._drawn = chances["grade"][firsts], float(drawn["grade"].max(initial=0))
        by_key = dict(zip(_keys(rated["key"], rated["doc"]).tolist(), rated["grade"].tolist(), strict=True))
        self._ratings = np.array([by_key.pop(key, np.nan) for key in self._keys.tolist()])
        one_sample = np.unique(drawn["grade"]).size == 1 and self._drawn >= len(self._keys) > 0
        if by_key or not (one_sample and ((self._chances > 0) & (self._chances <= 1)).all()):
            raise UserError(
                f"{path}: an audit needs the columns `chance` and `drawn` as `judgments sample` wrote them,"
                " and the rows of one sample"
            )
        if ((rated["grade"] < 0) | (rated["grade"] > TOP_GRADE)).any():
            raise UserError(f"{path}: ratings must be on the model's scale, from 0 to {TOP_GRADE}")
        self._digest = hashlib.sha256(self._keys.tobytes() + settings.model_id.encode()).hexdigest()[:16]
        self._found: AuditSums | None = self._empty()  # so that new ratings show without traffic

    def _empty(self) -> AuditSums:
        showings, grade_sums = np.zeros((len(self._keys), MODEL_DEPTH)), np.zeros(len(self._keys))
        return AuditSums(self._digest, self._ratings, self._chances, self._drawn, 0, {}, showings, grade_sums)

    def observe(self, scored: Scored) -> None:
        if "model" not in scored.graded:
            return
        (rankings, of_search), searches = scored.graded["model"], scored.searches
        counted = np.flatnonzero(of_search >= 0)
        # Searches that share a ranking share their query and list, so any one stands for them.
        example = np.zeros(len(rankings.length), np.int64)
        example[of_search[counted]] = counted
        times = np.bincount(of_search[counted], minlength=len(example))[rankings.owner]
        top = (rankings.rank <= MODEL_DEPTH) & ~np.isnan(rankings.grade) & (times > 0)
        rows, times = searches.rows[example[rankings.owner[top]]], times[top]
        places, grades = rankings.rank[top] - 1, rankings.grade[top]

        found = self._found = self._found or self._empty()
        found.searches += len(counted)
        distinct, which = np.unique(grades.round(2), return_inverse=True)
        by_grade = np.bincount(which * MODEL_DEPTH + places, times, len(distinct) * MODEL_DEPTH)
        for grade, showings in zip(distinct.tolist(), by_grade.reshape(-1, MODEL_DEPTH) * 1.0, strict=True):
            found.by_grade[grade] = found.by_grade.get(grade, 0) + showings
        keys = _keys(rows["query"], searches.words[rows["results_at"] + places])
        pair = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        drawn = self._keys[pair] == keys
        np.add.at(found.showings, (pair[drawn], places[drawn]), times[drawn])
        np.add.at(found.grade_sums, pair[drawn], (times * grades)[drawn])

    def drain(self, complete_until: int | None) -> bytes | None:
        found, self._found = self._found, None
        return pack(found) if found else None


def _column(path: str, name: str, settings: Settings) -> Rows:
    """A column of numbers, read as grades are, so that whatever a spreadsheet did to the file is undone."""
    alone = dataclasses.replace(
        settings, judgments=(JudgmentFile(path),), column=(("grade", name),), topics_file=(), by=()
    )
    return JudgmentFiles(alone, explains=False).load().rows


def _keys(queries: Hashes, docs: Hashes) -> Hashes:
    """One hash for each pair of query and document."""
    return queries * _MULTIPLIER + docs
