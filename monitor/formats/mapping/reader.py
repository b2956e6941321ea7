"""Applies one rule of a mapping to columns of records: which of them it matches, and their events."""

import fnmatch
import functools
import itertools
import logging
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Raw

from monitor.events.model import ABSENT, Click, Impression, Judgment, Marker, Query, Refused, Results, Search
from monitor.formats.attributes import Attributes, Extras, action_reader, as_raw, flattened
from monitor.formats.mapping import times, values
from monitor.formats.mapping.values import NO_ID, NO_TEXT, Faults
from monitor.formats.memo import Memo
from monitor.settings import Settings
from monitor.settings.mapping import Rule

log = logging.getLogger(__name__)

RAW_FIELDS = ("results", "interleaving")
BETWEEN_IDS = "\u241f"  # joins the fields of one id; it is the printable sign for a separator
AMBIGUOUS_DATE = "could have its day or its month first; give its form as `timestamp_format`"

_EVENTS: dict[str, Any] = {
    kind.__struct_config__.tag: kind  # type: ignore[misc]
    for kind in (Search, Query, Results, Click, Impression, Judgment, Marker)
}
# A rule without `when` reads the records that have a value for one field of each group.
_IDENTIFYING = {
    "click": ("search_id", "doc_id position"),
    "impression": ("search_id", "doc_id"),
    "judgment": ("doc_id", "grade"),
    "marker": ("text",),
}
_IDENTIFYING_SEARCH = ("search_id", "query results result_count")
_NO_SEARCH = Refused("ignored", "it has no search id, so it follows no search")
_UNRATED = Refused("ignored", "it has no grade")
_COUNT = re.compile(r'"?\d{1,9}(\.0)?"?')

Column = Callable[[str], list[Any]]


class RuleReader:
    def __init__(self, rule: Rule, settings: Settings) -> None:
        self.rule, self.event = rule, _EVENTS[rule.type]
        self.when = {
            path: _matcher(globs, NO_TEXT if path == rule.paths.get("query") else NO_ID)
            for path, globs in rule.when.items()
        }
        groups = () if self.when else _IDENTIFYING.get(rule.type, _IDENTIFYING_SEARCH)
        self.identifying = [
            names for group in groups if (names := [name for name in group.split() if name in rule.paths])
        ]
        self._action_of = action_reader(settings)
        self._segment = Memo(lambda *row: as_raw(dict(zip(rule.segment, map(_label, row), strict=True))))
        self._actions = Memo(self._action)
        self._attributes = Attributes(settings, rule)
        wanted = self._attributes.wanted if issubclass(self.event, Search) else []
        self._wanted = [rule.fields.get(name) or rule.segment.get(name, name) for name in wanted]
        self.label_paths = [*rule.segment.values(), *self._wanted]
        self.paths = [*rule.paths.values(), *rule.more_ids, *rule.when, *self.label_paths]
        self._lists = {
            one.paths["results"]: one.separator for one in settings.mapping if "results" in one.paths
        }
        self.separator = rule.separator or next(filter(None, self._lists.values()), None)
        self._commas_group: bool | None = None  # thousands, in latencies
        self._told_of_commas = False
        self._counts_seen: int | None = 0  # in `results`; None once that has been settled

    def no_value(self, name: str) -> Collection[str]:
        """The words with which a field counts as missing in `identifying`. A lone query may well be NA."""
        if name == "results":
            return NO_ID - {""}  # that is a list of none
        return NO_ID if name == "query" and [name] not in self.identifying else values.null_words(name)

    def matching(self, column: Column) -> Sequence[object]:
        tests = [matcher.each(column(path)) for path, matcher in self.when.items()]
        for names in self.identifying:
            present = (self._present(name, column(self.rule.paths[name])) for name in names)
            tests.append(list(map(any, zip(*present, strict=True))))
        return tests[0] if len(tests) == 1 else list(map(all, zip(*tests, strict=True)))

    def _present(self, name: str, found: list[Any]) -> list[bool]:
        words, nothing = self.no_value(name), ABSENT if name == "results" else []
        if name == "results":
            undecoded = [nothing, *map(as_raw, words)]
            found = [
                None if type(one) is Raw and len(one) < 12 and one in undecoded else one for one in found
            ]
        return [
            value not in words if type(value) is str else value is not None and value != nothing
            for value in found
        ]

    def read(self, column: Column, without: Collection[str] = ()) -> list[Any]:
        """The event of each record, or a list of its clicks, or why it is refused.

        The fields in `without` are not read. They include `search_id` if they include any.
        """
        faults: Faults = {}
        found = {name: column(path) for name, path in self.rule.paths.items() if name not in without}
        several = self._several_clicks(found, column) if self.rule.type == "click" else {}
        fields = {name: self.field(name, some, faults) for name, some in found.items()}
        if without:
            fields["search_id"] = [""] * len(column(self.rule.paths["search_id"]))
        elif self.rule.more_ids:
            more = (self.field("search_id", column(path), faults) for path in self.rule.more_ids)
            fields["search_id"] = [
                None if None in parts or "" in parts else BETWEEN_IDS.join(map(str, parts))
                for parts in zip(fields["search_id"], *more, strict=True)
            ]
        if "page" in fields:
            fields["offset"] = self._offsets(fields.pop("page"), fields.pop("page_size", None), faults)
        if self.rule.segment:
            fields["segment"] = self._segment.each(*map(column, self.rule.segment.values()))
        if self._wanted:
            extras = self._attributes.of_values.each(*map(column, self._wanted))
            fields |= zip(Extras._fields, map(list, zip(*extras, strict=True)), strict=True)
        events = list(map(self.event, *self._arguments(fields)))
        for index, (docs, positions) in several.items():
            events[index] = self._clicks(events[index], docs, positions, faults, index)
        for name in self._required:
            if None in fields[name]:
                missing = self._refusal_without(name)
                events = [
                    missing if value is None else one for value, one in zip(fields[name], events, strict=True)
                ]
        for index, (name, error) in faults.items():
            events[index] = self._refusal(name, error)
        return events

    def field(self, name: str, found: list[Any], faults: Faults) -> list[Any]:
        rule = self.rule
        if name == "results":
            self.watch_for_counts(found)
            return values.id_lists(found, rule.separator, faults)
        if name == "interleaving":
            return [value if type(value) is Raw else as_raw(value) for value in found]
        found = values.typed(name, self._ungrouped(found) if name == "latency_ms" else found, faults)
        if name == "timestamp" and rule.timestamp_format:
            return values.each(name, functools.partial(times.in_format, rule.timestamp_format), found, faults)
        if name == "timestamp" and not times.are_plain(found):
            return values.each(name, times.respelled, found, faults)
        if name == "action":
            return self._actions.each(found)
        if name == "position" and rule.first_position == 0:
            return [None if position is None else position + 1 for position in found]
        return found

    def _ungrouped(self, latencies: list[Any]) -> list[Any]:
        """A batch may be too small to tell what commas mean, so what earlier ones told is kept."""
        if self._commas_group is False or "," not in "".join([one for one in latencies if type(one) is str]):
            return latencies
        if (told := values.commas_group_thousands(latencies)) is not None:
            self._commas_group = told
        if self._commas_group:
            return [one.replace(",", "") if type(one) is str else one for one in latencies]
        if self._commas_group is None and not self._told_of_commas:
            self._told_of_commas = True
            log.warning(
                "the commas in `%s` could mark thousands or decimals, and are read as decimals; if they mark"
                " thousands, export the column without them",
                self.rule.paths["latency_ms"],
            )
        return latencies

    def watch_for_counts(self, lists: Iterable[object]) -> None:
        """Warns once if the first lists are all bare numbers. Each would be read as a list of one id."""
        if self._counts_seen is None:
            return
        texts = (
            bytes(one).decode() if type(one) is Raw else str(one) for one in itertools.islice(lists, 1000)
        )
        counts = [bool(_COUNT.fullmatch(text)) for text in texts if text.strip('"') not in NO_ID]
        self._counts_seen = self._counts_seen + len(counts) if all(counts) else None
        if self._counts_seen and self._counts_seen > 1:
            self._counts_seen = None
            log.warning(
                "the values of `%s` look like counts, but `results` reads each as a list of one id; if they"
                " are counts, map them as `result_count`",
                self.rule.paths["results"],
            )

    def _offsets(self, pages: list[Any], sizes: list[Any] | None, faults: Faults) -> list[int | None]:
        def offset(pair: tuple[int | None, int | None]) -> int | None:
            page, size = pair
            if page is None or page == self.rule.first_page:
                return None
            if not size or size < 0 or page < self.rule.first_page:
                raise ValueError
            return (page - self.rule.first_page) * size

        pairs = list(zip(pages, sizes or itertools.repeat(self.rule.page_size), strict=False))
        return values.each("page", offset, pairs, faults)

    def _several_clicks(self, found: dict[str, list[Any]], column: Column) -> dict[int, tuple[Any, Any]]:
        """By record, the documents and positions of those that hold several. Takes them out of `found`."""
        rows = {row for name in ("doc_id", "position") for row in values.maybe_several(found.get(name, []))}
        if not rows:
            return {}
        size = len(next(iter(found.values())))
        docs, positions = (list(found.get(name) or [None] * size) for name in ("doc_id", "position"))
        lists = [(column(path), separator) for path, separator in self._lists.items()]
        several = {}
        for row in rows:
            shown = {doc for some, separator in lists for doc in values.ids_in(some[row], separator)}
            ranks = values.several_numbers(positions[row])
            ids = values.several_ids(docs[row], self.separator, shown, len(ranks))
            if len(ids) > 1 or len(ranks) > 1:
                several[row], ids, ranks = (ids, ranks), [], []
            docs[row], positions[row] = next(iter(ids), None), next(iter(ranks), None)
        found |= {"doc_id": docs, "position": positions}
        return several

    def _clicks(self, click: Click, docs: list[Any], positions: list[Any], faults: Faults, row: int) -> Any:
        own: Faults = {}
        pairs = itertools.zip_longest(self.field("doc_id", docs, own), self.field("position", positions, own))
        if docs and positions and len(docs) != len(positions):
            own[0] = "position", ValueError()
        if own:
            faults[row] = own.popitem()[1]
        return [msgspec.structs.replace(click, doc_id=doc, position=position) for doc, position in pairs]

    @functools.cached_property
    def _required(self) -> list[str]:
        return [field.name for field in msgspec.structs.fields(self.event) if field.required]

    @functools.cached_property
    def _defaults(self) -> dict[str, object]:
        return {field.name: field.default for field in msgspec.structs.fields(self.event)}

    def _arguments(self, fields: dict[str, list[Any]]) -> list[Iterable[Any]]:
        names = list(self._defaults)
        used = names[: max(map(names.index, fields)) + 1]
        return [fields[name] if name in fields else itertools.repeat(self._defaults[name]) for name in used]

    def _refusal(self, name: str, error: Exception) -> Refused:
        path = self.rule.paths[name]
        if isinstance(error, times.AmbiguousDate):
            return Refused("malformed", f"`{path}` {AMBIGUOUS_DATE}")
        hints = {"timestamp": "; give its form as `timestamp_format`", "page": "; see `first_page`"}
        return Refused("malformed", f"`{path}` is not usable as `{name}`{hints.get(name, '')}")

    def _refusal_without(self, name: str) -> Refused:
        if name == "grade":
            return _UNRATED
        if issubclass(self.event, Click):
            return _NO_SEARCH
        paths = [self.rule.paths[name], *(self.rule.more_ids if name == "search_id" else ())]
        return Refused("malformed", f"it has no `{'` or `'.join(paths)}`")

    def _action(self, name: str | None) -> str | None:
        name = name and self.rule.actions.get(name.strip().casefold(), name)
        return name and (self._action_of(name) or name)


def _label(value: object) -> str:
    return "" if (text := flattened(value)) in NO_TEXT else text


def _matcher(globs: Sequence[str], null_words: Collection[str]) -> Memo[bool]:
    """Tests whether a value matches any of the globs.

    A missing value matches only the empty glob. So does a null word, unless a glob other than "*" matches it.
    """
    match = re.compile("|".join(map(fnmatch.translate, globs))).match

    def matches(value: object) -> bool:
        text = flattened(value).strip()
        if text in null_words and (not text or "" in globs or "*" in globs):
            return "" in globs
        return bool(match(text.casefold()))

    return Memo(matches)
