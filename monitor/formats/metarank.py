"""Reads Metarank's events: a ranking is a search, an interaction feedback, and an item's label a judgment."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from monitor.events.model import Click, Event, Id, Judgment, Parsed, Refused, Search, Timestamp
from monitor.formats.attributes import Attributes, action_reader, flattened
from monitor.formats.json_records import JsonFormat, Keys
from monitor.settings import Settings

_KINDS = (b'"ranking"', b'"interaction"', b'"item"', b'"user"', b'"metadata"')
_METADATA = Refused("ignored", "it describes an item or a user")
_NOT_FEEDBACK = Refused("ignored", "`type` is not a kind of feedback")
_NO_RANKING = Refused("ignored", "it has no `ranking`, so it follows no search")
_encode = msgspec.json.Encoder().encode


class _Field(Struct, gc=False):
    name: str
    value: Any = None


class _Item(Struct, gc=False):
    id: Id
    label: float | None = None


class _Ranking(Struct, tag_field="event", tag="ranking", gc=False):
    id: Id
    items: list[_Item]
    timestamp: Timestamp = None
    user: Id | None = None
    session: Id | None = None
    fields: list[_Field] | None = None


class _Interaction(Struct, tag_field="event", tag="interaction", gc=False):
    type: str
    item: Id
    ranking: Id | None = None
    timestamp: Timestamp = None


class _ItemEvent(Struct, tag_field="event", tag="item", gc=False):
    pass


class _UserEvent(_ItemEvent, tag="user"):
    pass


class _OlderItemEvent(_ItemEvent, tag="metadata"):
    pass


class Metarank(JsonFormat[Any]):
    unknown = Refused("malformed", "its `event` is none of Metarank's ranking, interaction, item and user")

    def __init__(self, settings: Settings) -> None:
        super().__init__(_Ranking | _Interaction | _ItemEvent | _UserEvent | _OlderItemEvent)
        self._attributes = Attributes(settings)
        self._action_of = action_reader(settings)

    def claims(self, keys: Keys) -> bool:
        return "event" in keys and bytes(keys["event"]) in _KINDS

    def convert(self, decoded: list[Any]) -> tuple[list[Any], list[int]]:
        return [self._ranking(one) if type(one) is _Ranking else self._other(one) for one in decoded], []

    def _other(self, event: _Interaction | _ItemEvent) -> Parsed:
        if not isinstance(event, _Interaction):
            return _METADATA
        if (action := self._action_of(event.type)) is None:
            return _NOT_FEEDBACK
        if event.ranking is None or event.ranking == "":
            return _NO_RANKING
        return Click(event.ranking, event.timestamp, event.item, None, action)

    def _ranking(self, ranking: _Ranking) -> Parsed:
        query = None
        for field in ranking.fields or ():
            if field.name == "query":
                query = field.value
                break
        ids = [item.id for item in ranking.items if item.label is None]
        labelled = len(ids) < len(ranking.items)
        results = Raw(_encode([item.id for item in ranking.items] if labelled else ids))
        search = Search(ranking.id, ranking.timestamp, query, ranking.user or ranking.session, results)
        if type(query) is not str:
            search.query = flattened(query)
        if self._attributes.wanted:
            fields = {field.name: field.value for field in ranking.fields or ()}
            self._attributes.extras(fields.get).put_on(search)
        return [search, *_labels(ranking)] if labelled else search


def _labels(ranking: _Ranking) -> list[Event]:
    return [
        Judgment(item.id, item.label, search_id=ranking.id, timestamp=ranking.timestamp)
        for item in ranking.items
        if item.label is not None
    ]
