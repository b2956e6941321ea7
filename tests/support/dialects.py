"""Native searches and clicks, written as other systems write them."""

import csv
import io
import json
from datetime import datetime

MAPPING = [
    {
        "type": "search",
        "when": {"name": "Searched"},
        "search_id": "context.request",
        "timestamp": "ts",
        "query": "q",
        "user_id": "context.visitor",
        "results": "hits",
        "offset": "from",
        "segment": {"device": "context.device", "locale": "context.locale"},
    },
    {
        "type": "click",
        "when": {"name": ["Opened", "Added", "Bought"]},
        "search_id": "context.request",
        "timestamp": "ts",
        "doc_id": "sku",
        "action": "name",
        "actions": {"Opened": "click", "Added": "add_to_cart", "Bought": "purchase"},
    },
]
_NAMES = {"click": "Opened", "add_to_cart": "Added", "purchase": "Bought"}
_COLUMNS = ("name", "ts", "context.request", "context.visitor", "context.device", "context.locale")


def _milliseconds(event):
    return round(datetime.fromisoformat(event["timestamp"]).timestamp() * 1000)


def native(event):
    return event


def ubi(event):
    record = {"query_id": event["search_id"], "timestamp": event["timestamp"]}
    if event["type"] == "click":
        attributes = {"object": {"object_id": event["doc_id"]}}
        if "position" in event:
            attributes["position"] = {"ordinal": event["position"]}
        return record | {"action_name": event.get("action", "click"), "event_attributes": attributes}
    if event.get("offset"):
        record["query"] = json.dumps({"from": event["offset"], "size": 10})
    return record | {
        "user_query": event["query"],
        "client_id": event["user_id"],
        "query_attributes": event["segment"],
        "query_response_hit_ids": event["results"],
    }


def solr(event):
    record = ubi(event)
    if event["type"] == "search":
        record["doc_ids"] = ",".join(record.pop("query_response_hit_ids"))
        record["query_attributes"] = json.dumps(record["query_attributes"])
    return record


def metarank(event):
    time = str(_milliseconds(event))
    if event["type"] == "click":
        kind = event.get("action", "click")
        about = {"ranking": event["search_id"], "type": kind, "item": event["doc_id"]}
        return {"event": "interaction", "id": f"e{time}", "timestamp": time} | about
    fields = {"query": event["query"]} | event["segment"]
    return {
        "event": "ranking",
        "id": event["search_id"],
        "timestamp": time,
        "user": event["user_id"],
        "fields": [{"name": name, "value": value} for name, value in fields.items()],
        "items": [{"id": doc} for doc in event["results"]],
    }


def algolia(event):
    """Searches stay native."""
    if event["type"] == "search":
        return event
    action, search = event.get("action", "click"), {"queryID": event["search_id"]}
    about = {
        "click": {"eventType": "click"} | search,
        "add_to_cart": {"eventType": "conversion", "eventSubtype": "addToCart"} | search,
        "purchase": {"eventType": "conversion", "eventSubtype": "purchase", "objectData": [search]},
    }[action]
    common = {"eventName": "Hit", "index": "shop", "userToken": "u", "timestamp": _milliseconds(event)}
    return {"events": [common | about | {"objectIDs": [event["doc_id"]]}]}


def mapped(event):
    context = {"request": event["search_id"]}
    if event["type"] == "click":
        name = _NAMES[event.get("action", "click")]
        return {"name": name, "ts": event["timestamp"], "context": context, "sku": event["doc_id"]}
    context |= {"visitor": event["user_id"]} | event["segment"]
    record = {"name": "Searched", "ts": event["timestamp"], "context": context, "q": event["query"]}
    return record | {"hits": event["results"]} | ({"from": event["offset"]} if event.get("offset") else {})


def as_lines(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


def as_csv(events, delimiter=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, (*_COLUMNS, "q", "hits", "from", "sku"), delimiter=delimiter)
    writer.writeheader()
    for record in map(mapped, events):
        record |= {f"context.{key}": value for key, value in record.pop("context").items()}
        writer.writerow(record | {"hits": "|".join(record.get("hits", ()))})
    return out.getvalue().encode()
