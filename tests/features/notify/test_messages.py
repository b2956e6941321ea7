"""What a webhook gets from a running service, a group and the command."""

import json
import logging
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from monitor.base.errors import SettingError
from monitor.base.times import HOUR, MINUTE, SECOND, format_time
from monitor.cli import main
from monitor.features.notify.task import NotifyTask
from monitor.runtime.service.process import wall_clock
from monitor.settings import Settings
from tests.features.probes.test_service import BAD, engine, probe, settings  # noqa: F401 (fixtures)
from tests.support.alarm import (
    QUERIES,
    accept,
    at,
    committing,
    judgments,
    on_mobile_for,
    reverse,
    site,
    usual,
)
from tests.support.core import NOON
from tests.support.group_chaos import Group
from tests.support.http_server import Scripted
from tests.support.kafka import free_ports
from tests.support.service import Clock
from tests.support.service_totals import search
from tests.web.test_page import PHONE, browser, cut_off, visit  # noqa: F401 (fixtures)

SECRET = "/services/T000/B000/hushhush"
PING = "<!channel> `*x*`\n&"


@pytest.fixture
def webhook():
    with Scripted(lambda received: b"ok") as server:
        server.messages = lambda: [json.loads(each.body) for each in server.received]
        yield server


def incident(minutes=110, until=10**9):
    """On mobile, on both bases, after a release. The query that loses most tries to ping everyone."""
    events = [*judgments(), *site(minutes, reverse, on_mobile_for(QUERIES[:14]), until)]
    for event in events:
        if event["type"] == "search" and event["query"] in QUERIES[:3]:
            event["query"] = PING
    return [*events, {"type": "marker", "text": "v2", "timestamp": at(89)}]


def wait(running, seconds=60):
    for _ in range(seconds // 10):
        running.advance(10 * SECOND)
        for task in running.loop.tasks.tasks * 2:
            running.loop.tasks.step(task)
            running.loop.commit()


def test_one_message_at_the_start_and_one_at_the_end_despite_restarts_and_failures(service, webhook, caplog):
    caplog.set_level(logging.DEBUG)
    options = {"notify_url": webhook.url + SECRET, "public_url": "https://example.org/q/"}
    events = incident(150, until=105)
    later = [
        event
        for event in events
        if event["type"] in ("search", "click") and event["timestamp"] >= NOON + 105 * MINUTE
    ]
    running = service(clock=Clock(NOON + 105 * MINUTE), **options)
    running.post([*events[: -len(later) - 1], events[-1]])
    webhook.answer = lambda received: (404, {}, f"no {received.path} here".encode())
    wait(running)
    assert "a message is not sent yet: the webhook answered 404; trying again" in caplog.text
    assert len(webhook.received) > 1 and "hushhush" not in caplog.text and webhook.url not in caplog.text
    webhook.answer, webhook.received[:] = lambda received: b"ok", []
    for _ in range(2):
        running.stop()
        wait(running := service(clock=running.clock, **options))

    [start] = webhook.messages()
    alarm, lines = start["alarm"], start["text"].splitlines()
    assert webhook.received[0].path == SECRET
    assert lines[0] == "*Search got worse:* RR on clicks in `device=mobile`"
    assert lines[1].startswith(f"{alarm['before']:.3f} → {alarm['since']:.3f} (-6")
    assert "since about 2025-01-01 13:" in lines[1] and "`v2` at " in lines[2]
    assert lines[4].startswith(r"• `&lt;!channel&gt; '*x*'")
    assert lines[-1] == f"<https://example.org/q/?alarm={alarm['id']}#alarms|Open searchmon>"
    assert start["text"].count("<") == 1 and start["unfurl_links"] is start["unfurl_media"] is False
    assert {each["basis"] for each in running.report()["alarms"]} == {"clicks", "judgments"}

    running.clock.now = NOON + 150 * MINUTE
    running.post(later)
    wait(running)
    _, end = webhook.messages()
    assert end["text"].startswith("*Recovered:* RR on clicks in `device=mobile`")
    assert (end["event"], end["incident"]) == ("ended", start["incident"])


def row(name, began, explained_by=None, outcome=None):
    return {
        "id": name, "measure": "RR", "basis": "clicks", "dimension": "device", "segment": name,
        "changed_at": at(began), "fired_at": at(began + 4), "cleared_at": outcome and at(began + 60),
        "outcome": outcome, "note": None, "searches": 100, "before": 0.5, "since": 0.25,
        "unjudged_share": None, "markers": [], "queries": [], "explained_by": explained_by,
    }  # fmt: skip


class Watching:
    """The task alone, on reports that the test makes up."""

    def __init__(self, webhook):
        self.clock, self.webhook, self.behind = Clock(NOON + 24 * HOUR), webhook, 0
        context = SimpleNamespace(settings=Settings.of(), clock=self.clock, report=lambda: self.report)
        self.task = NotifyTask(context, {}, webhook.url)

    def titles(self, alarms, minutes=1, speed=1):
        """Those of the messages sent while the report has these alarms, and events move on at this speed."""
        self.webhook.received.clear()
        for _ in range(6 * minutes):
            self.clock.now += 10 * SECOND
            self.behind -= (speed - 1) * 10 * SECOND
            self.report = {"alarms": alarms, "until": format_time(self.clock.now - self.behind)}
            self.task.step(), self.task.step()
        return [(each["text"].split("*")[1], each["alarm"]["id"]) for each in self.webhook.messages()]


def test_a_backlog_sends_only_what_still_fires_at_its_end(webhook):
    watching = Watching(webhook)
    watching.behind = 20 * HOUR
    assert watching.titles([row("old", 0)], minutes=20, speed=31) == []
    alarms = [row("new", 600), row("old", 0, outcome="recovered")]
    assert watching.titles(alarms, minutes=19, speed=31) == []
    assert watching.titles(alarms, minutes=2, speed=16) == [("Search got worse:", "new")]


def test_events_that_always_come_late_are_no_backlog(webhook):
    watching = Watching(webhook)
    watching.behind = 2 * HOUR
    assert watching.titles([row("a", 0)], minutes=6) == [("Search got worse:", "a")]


def test_other_segments_need_no_message_but_a_later_drop_does(webhook):
    titles = Watching(webhook).titles
    assert titles([row("a", 0), row("b", 1)]) == [("Search got worse:", "a")]
    assert titles([row("c", 3), row("a", 0, "c"), row("b", 1, "c"), row("slow", 90, "c")]) == []
    over = [row(name, 0, outcome="recovered") for name in "abc"]
    assert titles([row("slow", 90), *over]) == []
    assert titles([row("slow", 90, outcome="new_normal"), *over]) == [("Not recovered:", "slow")]
    assert titles([row("small", 200), *over]) == [("Search got worse:", "small")]
    assert titles([row("small", 200), row("outage", 400, "small")]) == []
    assert titles([row("outage", 400), row("small", 200, "outage")]) == [("Search got worse:", "outage")]


def test_an_alarm_that_turns_into_a_notice_is_withdrawn_without_flapping(webhook):
    titles = Watching(webhook).titles
    assert len(titles([row("a", 0)])) == 1
    assert titles([], 4) == titles([row("a", 0)]) == titles([], 4) == []
    assert titles([], 2) == [("Withdrawn:", "a")]


def test_a_message_that_is_refused_as_such_holds_up_no_other(webhook):
    webhook.answer = lambda received: (400, {}, b"invalid_payload")
    assert [name for _, name in Watching(webhook).titles([row("a", 0), row("b", 100)], 2)] == ["a", "b"]


def test_the_command_sends_a_test_and_no_error_names_the_url(webhook, service):
    def run(url):
        result = CliRunner().invoke(main, ["notify"], env={"SEARCHMON_NOTIFY_URL": url})
        assert "hushhush" not in result.output and "127.0.0.1" not in result.output
        return result.exit_code, result.output

    assert run(webhook.url + SECRET)[0] == 0
    assert webhook.messages()[0]["text"].endswith("<http://127.0.0.1:9770/|Open searchmon>")
    webhook.answer = lambda received: (404, {}, b"no_service")
    assert run(webhook.url + SECRET) == (1, "searchmon: the webhook answered 404 no_service\n")
    webhook.answer = lambda received: (403, {}, b"hushhush")
    assert run(webhook.url + SECRET) == (1, "searchmon: the webhook answered 403\n")
    assert "the webhook cannot be reached" in run(f"http://127.0.0.1:{free_ports()}{SECRET}")[1]
    assert [run(url)[0] for url in ("", SECRET, "http://[hushhush/")] == [2, 2, 2]
    assert "--notify-url " not in CliRunner().invoke(main, ["serve", "--help"]).output
    with pytest.raises(SettingError, match="notify_url: expected a URL"):
        service(notify_url=SECRET)


def test_a_group_sends_once_and_any_reporter_accepts_for_all(kafka, webhook, tmp_path):
    (secret := tmp_path / "url").write_text(webhook.url + "\n")
    events, shift = site(105, reverse), wall_clock() - NOON - 105 * MINUTE
    kafka.send(topic := kafka.topic(1), [each | {"timestamp": each["timestamp"] + shift} for each in events])
    with Group(kafka.address, [topic], "--notify-url-file", secret, "--shares=2") as group:
        worker, one, other = group.worker(), group.reporter(), group.reporter()
        [start] = worker.wait_for(webhook.messages, 120)
        assert start["text"].endswith("Set --public-url to get a link.")
        assert accept(worker, start["incident"]).status == 404
        assert accept(one, start["incident"], b'{"note": "planned"}').status == 200
        worker.wait_for(lambda: worker.log.count("sent a message") == 2, 60)
        assert [each["text"].split("*")[1] for each in webhook.messages()] == [
            "Search got worse:",
            "Accepted:",
        ]
        assert "Note: `planned`" in webhook.messages()[1]["text"]
        for reporter in (other, group.reporter().wait_until_ready()):
            assert {(each["outcome"], each["note"]) for each in reporter.report()["alarms"]} == {
                ("accepted", "planned")
            }


@pytest.mark.parametrize("viewport", [{"width": 1280, "height": 900}, PHONE], ids=["wide", "narrow"])
def test_from_a_link_to_the_query_and_to_accepting(service, webhook, visit, viewport, tmp_path):  # noqa: F811
    listen = f"127.0.0.1:{free_ports()}"
    running = service(
        clock=Clock(NOON + 110 * MINUTE), notify_url=webhook.url, listen=listen, alarm="clicks:RR"
    )
    running.post(incident())
    wait(running)
    [start] = webhook.messages()
    page = visit(start["text"].rpartition("<")[2].partition("|")[0], viewport=viewport)
    card = page.locator("#alarms .card").first
    expect(card.locator("h3")).to_have_text("RR on clicks got worse in device = mobile")
    expect(card.locator("h3")).to_be_in_viewport()
    page.screenshot(path=tmp_path / "1-link.png")
    query = start["alarm"]["queries"][1]["query"]
    card.get_by_role("button", name=query, exact=True).click()
    expect(card.locator(".detail li")).to_have_text([*usual(query), *usual(query)[::-1]])
    card.locator("tbody", has=page.get_by_role("button", name=query, exact=True)).get_by_role("link").click()
    expect(page.locator("#query h3").first).to_have_text(f"“{query}”")
    expect(page.locator("#query h3").first).to_be_in_viewport()
    expect(page.locator("#query")).to_contain_text("In device = mobile")
    expect(page.locator("#query .changed li")).to_have_text([*usual(query), *usual(query)[::-1]])
    best = page.locator('[data-key="table/query-now"] tbody', has_text=usual(query)[0])
    expect(best).to_contain_text("was 1.0")
    assert cut_off(page, "#query") == 0
    page.locator("#query").screenshot(path=tmp_path / "2-query.png")

    card.get_by_text("Is this change intended?").click()
    card.get_by_label("Note").fill(note := "<b>New layout</b>")
    page.evaluate("page.update()")
    assert cut_off(page, "#alarms") == 0
    page.screenshot(path=tmp_path / "3-form.png")
    with committing(running):
        card.get_by_role("button", name="Accept as the new normal").click()
        expect(card).to_contain_text(f"Note: {note}")
    expect(card.get_by_text(f"Note: {note}")).to_be_in_viewport()
    expect(page.locator("#alarms")).to_contain_text("No alarm is firing.")
    page.screenshot(path=tmp_path / "4-accepted.png")


def test_a_probes_message_leads_to_its_lists_and_to_the_query(service, webhook, settings, engine, visit):  # noqa: F811
    running = service(**settings, notify_url=webhook.url, listen=f"127.0.0.1:{free_ports()}")
    probe(running)
    engine.lists = BAD
    probe(running), probe(running)
    wait(running)
    [start] = webhook.messages()
    card = (page := visit(start["link"])).locator("#alarms .card").first
    card.get_by_role("button", name="query 0", exact=True).click()
    expect(card.locator(".detail li").last).to_have_text("About a (a)")
    expect(card.get_by_role("link", name="in traffic")).to_have_count(0)

    running.post([search(0, running.clock.now, results=["x"])])
    running.drain()
    card.get_by_role("link", name="in traffic").first.click()
    expect(page.locator('[data-key="table/query-now"]')).to_contain_text("<b id=hit>X</b>")
