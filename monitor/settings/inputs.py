"""Settings that say how events and judgments are written."""

import re
from typing import Any, NamedTuple

from monitor.base.setting_fields import (
    assignment,
    choice,
    number,
    setting,
    settings_group,
    text,
)
from monitor.settings.mapping import Refining, Rule, refining, rules

AUTO = "auto"
MAPPED = "mapped"
TREC = "trec"
FORMATS = (AUTO, "native", "ubi", "metarank", "algolia", "otlp", MAPPED, TREC)

_WITH_SEGMENT = re.compile(r"(.+)@([^@/\\=]+=[^@/\\]+)")


class JudgmentFile(NamedTuple):
    path: str
    segment: tuple[tuple[str, str], ...] = ()


def _judgment_file(written: Any) -> JudgmentFile:
    """
    >>> _judgment_file("de.csv@locale=de")
    JudgmentFile(path='de.csv', segment=(('locale', 'de'),))
    """
    if match := _WITH_SEGMENT.fullmatch(text(written)):
        return JudgmentFile(match[1], tuple(map(assignment, match[2].split(","))))
    return JudgmentFile(written)


def _input_format(written: Any) -> tuple[str | None, str]:
    topic, _, name = text(written).rpartition("=")
    return topic.strip() or None, choice(*FORMATS)(name.strip())


def _experiment_field(written: Any) -> tuple[str, str]:
    return assignment(written) if "=" in text(written) else (written, written)


def _encoding(written: Any) -> str:
    try:
        "a".encode(text(written))
    except LookupError:
        raise ValueError(f'"{written}" is no known encoding, such as cp1252 or utf-16') from None
    return str(written)


def _grade(written: Any) -> tuple[str, float]:
    word, grade = assignment(written)
    return word, number(grade)


def _column(written: Any) -> tuple[str, str]:
    role, name = assignment(written)
    return choice("query", "document", "grade")(role), name


@settings_group
class InputSettings:
    judgments: tuple[JudgmentFile, ...] = setting(
        (), _judgment_file, "A file of judgments. FILE@KEY=VALUE limits them to a segment.",
        metavar="FILE", repeated=True,
    )  # fmt: skip
    topics_file: tuple[str, ...] = setting(
        (),
        text,
        "A file with the text of each query id in qrels and TREC runs.",
        metavar="FILE",
        repeated=True,
    )
    segment_column: tuple[str, ...] = setting(
        (), text, "A column that limits a table's judgments to a segment. Default: locale, device and the "
        "like.", metavar="NAME", repeated=True,
    )  # fmt: skip
    column: tuple[tuple[str, str], ...] = setting(
        (), _column, "The column of a table of judgments that holds the query, the document or the grade.",
        metavar="ROLE=NAME", repeated=True,
    )  # fmt: skip
    grade: tuple[tuple[str, float], ...] = setting(
        (),
        _grade,
        "The number for a grade that a file writes as a word.",
        metavar="WORD=NUMBER",
        repeated=True,
    )
    encoding: str | None = setting(
        None, _encoding, "The encoding of text files other than JSON, such as cp1252. Default: UTF-8.",
        metavar="NAME",
    )  # fmt: skip
    input_format: tuple[tuple[str | None, str], ...] = setting(
        (), _input_format, f"How events are written: {', '.join(FORMATS)}. TOPIC=NAME is for one topic.",
        metavar="NAME", repeated=True,
    )  # fmt: skip
    experiment_field: tuple[tuple[str, str], ...] = setting(
        (), _experiment_field, "A field of another format that holds an experiment's variant.",
        metavar="[EXPERIMENT=]FIELD", repeated=True,
    )  # fmt: skip
    refined_field: tuple[Refining, ...] = setting(
        (), refining, "A sort or filter field of another format: any other value marks a search `refined`.",
        metavar="FIELD[=VALUE,...]", repeated=True,
    )  # fmt: skip
    mapping: tuple[Rule, ...] = setting((), rules, "Rules that read any other JSON or CSV log.", option=False)
    csv_header: str | None = setting(
        None, text, "The header line for CSV rows that come without one, as Kafka records do.", metavar="LINE"
    )

    def format_of(self, topic: str | None) -> str:
        names = dict(self.input_format)
        return names.get(topic) or names.get(None, AUTO)
