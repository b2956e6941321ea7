"""The alarm's section of the page, in Chromium."""

import re

from playwright.sync_api import expect

from tests.support.alarm import QUERIES, at, judgments, reverse, site, usual
from tests.support.core import NOON
from tests.support.service import Clock
from tests.web.test_page import PHONE, QUERY, browser, cut_off, update, visit  # noqa: F401 (fixtures)


def test_an_alarm_shows_with_its_queries_and_history_and_text_stays_text(service, visit):  # noqa: F811
    def twice(event):
        return not 100 <= (event["timestamp"] - NOON) / 60_000 < 115

    events = site(125, reverse, twice)
    for event in events:
        if event.get("query") in QUERIES[:6]:
            event["query"] = QUERY
    events += [{"type": "marker", "text": QUERY, "timestamp": at(115)}]
    edits = judgments(40, (1,) * 10, QUERIES[10:12])
    running = service(clock=Clock(NOON + 128 * 60_000), alarm=["clicks:RR", "judgments:P@10"])
    running.post([*judgments(), *edits, *events])
    page = visit(f"{running.drain().url}/?window=5m&basis=judgments", viewport=PHONE)

    firing, history = (page.locator("#alarms .card").nth(index) for index in range(2))
    expect(firing.locator("h3")).to_have_text("RR on clicks got worse in all traffic")
    expect(firing).to_contain_text(f"Marker {QUERY}")
    opener = firing.locator(".opener").nth(1)
    opener.click()
    query = opener.text_content()
    running.advance(60_000)
    with page.expect_response("**/page/data*"):
        update(page)
    expect(firing.locator(".detail li")).to_have_text([*usual(query), *usual(query)[::-1]])
    expect(opener).to_be_focused()
    assert firing.locator(".lists").bounding_box()["width"] > 300
    assert cut_off(page, "#alarms") == 0
    expect(firing).to_contain_text("− no longer shown, + new in the list")
    old = firing.locator(".lists .gone").first.evaluate("each => getComputedStyle(each).color")
    red, green, blue = map(int, re.findall(r"\d+", old))
    assert red <= max(green, blue)  # the good old results must not look like the fault
    expect(firing).to_contain_text("“Before” is what these same queries scored")
    expect(history).to_contain_text("Recovered")
    expect(history).to_contain_text("Judgments were edited")
    firing.get_by_role("link", name="See the plot").click()
    expect(page.locator("#scores h3")).to_have_text("RR over the last 60 min")
    expect(page.locator("#scores .card")).to_contain_text("Red marks an alarm")
    assert page.evaluate("[window.hit, document.querySelector('img')]") == [None, None]


def test_an_open_row_stays_when_it_falls_below_the_limit(service, visit):  # noqa: F811
    page = visit(f"{service().url}/")
    page.evaluate(
        """() => {
          window.rows = ["a", "b"];
          const options = { limit: 2, detail: (row) => `About ${row}` };
          const render = () => page.table("t", [{ title: "Row", value: (row) => row }], rows, options);
          page.section({ id: "t", title: "T", always: true, render });
        }"""
    )
    update(page)
    page.get_by_role("button", name="b", exact=True).click()
    page.evaluate("rows.unshift('c', 'd'); document.activeElement.blur(); getSelection().empty()")
    update(page)
    expect(page.locator("#t td")).to_have_text(["c", "d", "b", "About b"])


def test_unmatched_clicks_stand_above_the_fall_that_they_cause(service, visit):  # noqa: F811
    events = site(110)
    for event in events[::2]:
        if event["type"] == "click" and event["timestamp"] > NOON + 90 * 60_000:
            event["search_id"] = f"lost-{event['search_id']}"
    running = service(clock=Clock(NOON + 110 * 60_000))
    running.post(events)
    page = visit(f"{running.drain().drain().url}/?window=total")
    expect(page.locator(".banner strong")).to_contain_text(["matches no search", "RR on clicks"])


def test_a_fall_that_the_alarm_found_is_not_put_down_to_slow_clicks(service, visit, monkeypatch):  # noqa: F811
    running = service(clock=Clock(NOON + 133 * 60_000), feedback_window="30m")
    running.post(site(130, reverse, lambda event: event["query"] in QUERIES[:6]))
    page = visit(f"{running.drain().url}/?window=1h")
    expect(page.locator('[data-key="measure/RR"] .change')).to_contain_text("−0.")
