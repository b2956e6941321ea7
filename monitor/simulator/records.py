"""Writes simulated searches, and what users do with their results, as native events."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from monitor.base.arrays import Ints, Rows
from monitor.base.times import HOUR, NEVER, SECOND, format_time
from monitor.simulator.engine import ServedLists, lists_by_price, served_lists, usual_lists
from monitor.simulator.shop import CANDIDATES, COLUMNS, PAGE, SEGMENTS, SHOWN, shop
from monitor.simulator.traffic import Traffic
from monitor.simulator.visits import TYPING, Block, bot_searches, refinements, scramble

Event: TypeAlias = dict[str, Any]
Timed: TypeAlias = tuple[Ints, list[Event]]  # times count from the traffic's start

LONGEST_VISIT = 110 * SECOND  # inside the default feedback window
LATEST_PURCHASE = 20 * HOUR
_SCROLLING = 4 * SECOND
_JUDGED_QUERIES = 300
_LOCALE_QUERIES = 30

# Chances by grade: of a click on a result that was looked at, and then of adding it to the cart.
_ATTRACTION = np.array([0.02, 0.2, 0.45, 0.7])
_CART = np.array([0.0, 0.05, 0.15, 0.3])
_PURCHASE = 0.45
_LATENCY_MS = np.array([55.0, 35.0, 45.0])  # medians, by device


def opening_events(traffic: Traffic) -> Iterator[Timed]:
    """Judgments of the most popular queries, and the markers of a fault."""
    judged = np.random.default_rng(0).random((_JUDGED_QUERIES, COLUMNS)) < 0.92
    judged[:, CANDIDATES + PAGE :] = False
    yield _judgments(traffic, np.argwhere(judged), shop().grades, {})
    if traffic.locale_judgments:
        pairs = np.argwhere(judged[:_LOCALE_QUERIES, :PAGE])
        yield _judgments(traffic, pairs, 3 - shop().grades, {"segment": {"locale": "de"}})
    if fault := traffic.fault:
        for time, text in (
            (fault.after, "Release 2.4.0"),
            (fault.after + fault.lasting, "Rollback to 2.3.9"),
        ):
            if time < NEVER:
                marker = {"type": "marker", "timestamp": _stamps(traffic, np.array([time]))[0], "text": text}
                yield np.array([time]), [marker]


def block_events(block: Block, traffic: Traffic) -> Iterator[Timed]:
    searches, lists = block.searches, served_lists(block, traffic)
    events = _search_events(traffic, searches, lists, block.rng("latency"))
    if traffic.pages:
        yield _split_pages(traffic, searches, events)
    if traffic.keystrokes:
        yield _keystrokes(traffic, searches, events, block.rng("keystrokes"))
    yield searches["time"], events
    yield from _feedback(traffic, searches, lists, block.rng("feedback"))
    if traffic.refined:
        searches = refinements(block)
        lists = lists_by_price(searches, block)
        yield searches["time"], _search_events(traffic, searches, lists, block.rng("refined latency"))
        yield from _feedback(traffic, searches, lists, block.rng("refined feedback"))
    if traffic.bots:
        bots = bot_searches(block)
        yield bots["time"], _search_events(traffic, bots, usual_lists(bots, {}), block.rng("bot latency"))


def _judgments(traffic: Traffic, pairs: Ints, grades: Ints, fields: Event) -> Timed:
    queries, docs = shop().queries, shop().docs
    common = {"type": "judgment", "timestamp": format_time(traffic.start), **fields}
    events = [
        {
            **common,
            "query": queries[query],
            "doc_id": docs[query, column],
            "grade": int(grades[query, column]),
        }
        for query, column in pairs[~shop().misspelt[pairs[:, 0]]].tolist()
    ]
    return np.zeros(len(events), np.int64), events


def _search_events(
    traffic: Traffic, searches: Rows, lists: ServedLists, rng: np.random.Generator
) -> list[Event]:
    queries = shop().queries
    segments = [[{"device": d, "locale": name} for name in SEGMENTS["locale"]] for d in SEGMENTS["device"]]
    latencies = _LATENCY_MS[searches["device"]] * rng.lognormal(0, 0.5, len(searches))
    results = shop().docs[searches["query"][:, None], lists.columns].tolist()
    return [
        {
            "type": "search",
            "search_id": search_id,
            "timestamp": stamp,
            "query": queries[query],
            "user_id": f"u{user}" if user >= 0 else f"bot{user}",
            "results": docs[:length],
            "segment": segments[device][locale],
            "latency_ms": latency,
            **fields,
        }
        for search_id, stamp, (query, user, device, locale), docs, length, latency, fields in zip(
            _ids(traffic, searches),
            _stamps(traffic, searches["time"]),
            searches[["query", "user", "device", "locale"]].tolist(),
            results,
            lists.lengths.tolist(),
            latencies.astype(np.int64).tolist(),
            lists.fields,
            strict=True,
        )
    ]


def _split_pages(traffic: Traffic, searches: Rows, events: list[Event]) -> Timed:
    """Move what a user scrolled to out of the search's event, into one of its own."""
    long = [index for index, event in enumerate(events) if len(event["results"]) > PAGE]
    times = searches["time"][long] + _SCROLLING
    pages = []
    for index, stamp in zip(long, _stamps(traffic, times), strict=True):
        first = events[index]
        pages.append({**first, "timestamp": stamp, "offset": PAGE, "results": first["results"][PAGE:]})
        del first["results"][PAGE:]
    return times, pages


def _keystrokes(traffic: Traffic, searches: Rows, events: list[Event], rng: np.random.Generator) -> Timed:
    """Up to four prefixes before half of the searches, each logged as a search with a few suggestions."""
    times, typed = [], []
    for index in np.flatnonzero(rng.random(len(events)) < 0.5).tolist():
        event, time = events[index], searches["time"][index]
        query, search_id = event["query"], event["search_id"]
        common = {key: event[key] for key in ("type", "user_id", "segment")} | {
            "results": event["results"][:5]
        }
        prefixes = sorted({query[: max(1, len(query) * fifth // 5)].rstrip() for fifth in range(1, 5)})
        for step, prefix in enumerate(prefixes):
            times.append(time - TYPING + step * TYPING // len(prefixes))
            typed.append({**common, "search_id": f"{search_id}-{step}", "query": prefix})
    for event, stamp in zip(typed, _stamps(traffic, np.array(times, np.int64)), strict=True):
        event["timestamp"] = stamp
    return np.array(times, np.int64), typed


def _feedback(
    traffic: Traffic, searches: Rows, lists: ServedLists, rng: np.random.Generator
) -> Iterator[Timed]:
    """The clicks, carts and purchases of the searches. A user looks at rank k with chance 1/k.

    Random numbers are drawn for every rank, so that a change of one list does not change the others'
    feedback.
    """
    ranks = np.arange(1, SHOWN + 1)
    grades = shop().grades[searches["query"][:, None], lists.columns]
    possible = (ranks <= lists.lengths[:, None]) & (lists.columns < CANDIDATES)
    chance = possible * searches["keenness"][:, None] * _ATTRACTION[grades] / ranks
    draw, pause = rng.random((2, *chance.shape))
    who, rank = np.nonzero(draw < chance)
    ids = np.array(_ids(traffic, searches[who]), dtype=object)
    docs = shop().docs[searches["query"][who], lists.columns[who, rank]]

    # Given a click, draw / chance is uniform again, and decides how far the user goes.
    zeal, cart, pause = draw[who, rank] / chance[who, rank], _CART[grades[who, rank]], pause[who, rank]
    clicked = SECOND + 600 * rank - 6 * SECOND * np.log(np.maximum(pause, 1e-4))
    bought = clicked + 30 * SECOND
    if traffic.late_purchases:
        bought += (LATEST_PURCHASE - LONGEST_VISIT) * rng.random(len(who)) ** 4
    for fields, done, delay in (
        ({}, zeal < 1, clicked),
        ({"action": "add_to_cart"}, zeal < cart, clicked + 12 * SECOND),
        ({"action": "purchase"}, zeal < cart * _PURCHASE, bought),
    ):
        times = (searches["time"][who] + delay.astype(np.int64))[done]
        rows = zip(ids[done], _stamps(traffic, times), docs[done], (rank[done] + 1).tolist(), strict=True)
        yield times, [
            {"type": "click", "search_id": id_, "timestamp": stamp, "doc_id": doc, "position": at, **fields}
            for id_, stamp, doc, at in rows
        ]  # fmt: skip


def _ids(traffic: Traffic, searches: Rows) -> list[str]:
    """Ids depend on the start, so that a service does not take a second run for a retry of the first."""
    return scramble(searches["key"], traffic.start).tobytes().hex(" ", 8).split()


def _stamps(traffic: Traffic, times: Ints) -> list[str]:
    return np.datetime_as_string((times + traffic.start).astype("M8[ms]"), timezone="UTC").tolist()  # type: ignore[no-any-return]
