"""Logs as warehouses, analytics tools and servers export them. The files in tests/cases are made up."""

import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from monitor.base.errors import SettingError, UserError
from monitor.formats.mapping import values
from monitor.formats.mapping.rules import Mapped
from monitor.settings import Settings
from tests.formats.test_event_formats import read
from tests.judgments.test_layouts import CASES
from tests.support.core import click, search
from tests.support.dialects import as_lines
from tests.support.files import read_files, write

MEASURES = ["RR", "CTR", "ZeroResults", "TimeToFirstClick"]
LISTS = {"type": "search", "search_id": "id", "query": "q", "results": "skus"}
CLICKS = {"type": "click", "search_id": "id", "doc_id": "clicked"}
COUNTS = {"type": "search", "search_id": "id", "query": "keyword"}
POSITIONS = {"type": "click", "search_id": "id", "position": "clicked_position"}
TWO_IDS = {"search_id": ["session", "n"]}
TIMED = {"search_id": "id", "timestamp": "at"}
GA4 = {"search_id": "event_params[?key=='search_id'].value.string_value", "timestamp": "event_timestamp"}
ACCESS = {"pattern": r'\[(?P<at>[^]]+)\] "GET (?P<url>\S+)', "search_id": "url.sid", "timestamp": "at"}
SOLR = r"^(?<at>\S+ \S+).* params=(?<params>\{.*\}) hits=(?<hits>\d+)"
MAPPED = {
    "counts.csv": ([COUNTS | {"result_count": "hits"}, POSITIONS], {"ZeroResults": 0.5, "RR": 0.125}),
    "pages.csv": ([LISTS | {"page": "page", "page_size": 2}, CLICKS], {"RR": 1 / 3}),
    "two-column-id.csv": ([LISTS | TWO_IDS, CLICKS | TWO_IDS], {"RR": 0.75}),
    "compact-time.jsonl": (
        [LISTS | TIMED | {"results": "r"}, CLICKS | TIMED | {"doc_id": "d"}],
        {"TimeToFirstClick": 16},
    ),
    "null-words.csv": ([LISTS, CLICKS], {"CTR": 0.25}),
    "two-clicks.csv": ([LISTS, CLICKS], {"RR": 0.5}),
    "numpy-list.csv": ([LISTS, CLICKS], {"RR": 0.5}),
    "ga4.jsonl": (
        [
            GA4 | {"type": "search", "when": {"event_name": "view_item_list"}, "results": "items[].item_id"},
            GA4 | {"type": "click", "when": {"event_name": "select_item"}, "doc_id": "items[].item_id"},
        ],
        {"RR": 0.5, "TimeToFirstClick": 4},
    ),
    "access.log": (
        [ACCESS | {"type": "search", "query": "url.q"}, ACCESS | {"type": "click", "position": "url.pos"}],
        {"RR": 0.5, "TimeToFirstClick": 4},
    ),
    "solr.log": (
        [{"type": "search", "pattern": SOLR, "search_id": "at", "query": "params.q", "result_count": "hits"}],
        {"ZeroResults": 0.5},
    ),
}


@pytest.mark.parametrize("name", MAPPED)
def test_mapped_exports(name, caplog):
    mapping, expected = MAPPED[name]
    found = read_files(CASES / "mapped" / name, mapping=mapping, measure=MEASURES)
    assert {measure: found.score(measure) for measure in expected} == pytest.approx(expected)
    assert (found.drops, caplog.text) == ([], "")


@pytest.mark.parametrize(
    "name", ["events.parquet", "events.jsonl.bz2", "algolia-null-position.jsonl", "metarank.jsonl"]
)
def test_logs_that_need_no_mapping(name):
    found = read_files(CASES / "logs" / name)
    assert (found.score("RR"), {reason for _, reason, _ in found.drops} - {"ignored"}) == (0.5, set())


def test_the_same_search_again_is_no_reused_id():
    found = read_files(CASES / "logs/same-search-again.jsonl")
    assert found.score("RR") == 1 and "another query or list" not in json.dumps(found.report)


def test_a_count_is_no_list_to_judge_or_to_miss_a_click_in(tmp_path):
    counted = {"type": "search", "search_id": "t", "query": "q", "result_count": 9}
    log = as_lines([search("s", query="q"), counted, {"type": "click", "search_id": "t", "doc_id": "b"}])
    found = read_files(write(tmp_path / "log", log), judgments=write(tmp_path / "j", "q,b,1"))
    assert (found.score("RR", "judgments"), found.score("ZeroResults")) == (0.5, 0)


def test_a_row_of_totals_is_no_search_and_lines_may_end_in_cr(tmp_path):
    for name, change in [
        ("counts.csv", lambda text: text + "Total,,17,2\n"),
        ("solr.log", lambda text: text.replace("\n", "\r")),
    ]:
        path = write(tmp_path / name, change((CASES / "mapped" / name).read_text()))
        assert read_files(path, mapping=MAPPED[name][0]).score("ZeroResults") == 0.5


@pytest.mark.parametrize(("saved_as", "copies"), [("parquet", 1), ("csv", 1), ("csv", 2000)])
def test_objects_that_a_warehouse_exports_as_json_text(tmp_path, caplog, saved_as, copies):
    events = [{"type": "view", "skus": ["a", "b"]}, {"type": "click", "item": {"sku": "b"}}] * copies
    ids = [str(number // 2) for number in range(len(events))]
    table = pa.table({"ID": ids, "EVENT": [json.dumps(event) + " " * 99 for event in events]})
    (pyarrow.csv.write_csv if saved_as == "csv" else pq.write_table)(table, path := tmp_path / "log")
    mapping = [
        {"type": "search", "when": {"event.type": "view"}, "search_id": "id", "results": "event.skus"},
        {"type": "click", "when": {"event.type": "click"}, "search_id": "id", "doc_id": "event.item.sku"},
    ]
    mapping[0] |= {"query": "event.text || event.type"} if copies == 1 else {}
    found = read_files(path, mapping=mapping)
    assert (found.report["searches"], found.score("RR"), found.drops, caplog.text) == (copies, 0.5, [], "")


def test_ids_that_a_spreadsheet_has_rounded_are_refused(tmp_path):
    log = write(tmp_path / "log", "id,q,skus,clicked\n1.23457E+15,lamp,a|b,b\n1.23457E+15,desk,c|d,c\n")
    with pytest.raises(UserError, match="column 'id': a spreadsheet has rounded the id"):
        read_files(log, mapping=[LISTS, CLICKS])


@pytest.mark.parametrize("took", ["1,234.5", "1.234,5", "1 234,5", "1'234.5", "1234,5"])
def test_a_fraction_with_a_separator_for_thousands(took):
    assert values.typed("latency_ms", [took], {}) == [1234.5]


@pytest.mark.parametrize("repeats", [1, 4000])  # the larger file is read by column
@pytest.mark.parametrize(
    ("other", "milliseconds", "warned"),
    [("87", 1321, False), ("87,5", 88.734, False), ("2,345", 3.579, True)],
)
def test_a_comma_in_a_latency_is_read_as_the_other_rows_tell(
    tmp_path, caplog, repeats, other, milliseconds, warned
):
    rows = (f'a{n},{"q" * 50},x,"1,234"\nb{n},q,x,"{other}"\n' for n in range(repeats))
    log = write(tmp_path / "log", "id,q,skus,took\n" + "".join(rows))
    [latency] = read_files(log, mapping=[LISTS | {"latency_ms": "took"}]).report["latency"]
    assert latency["sum"] == pytest.approx(repeats * milliseconds / 1000)
    assert ("could mark thousands or decimals" in caplog.text) == warned


@pytest.mark.parametrize(("other", "milliseconds"), [("87", 2345), ("87,5", 2.345)])
def test_what_a_comma_means_is_kept_for_later_batches(other, milliseconds):
    reader = Mapped(Settings.of(mapping=[LISTS | {"latency_ms": "took"}])).readers[0]
    reader.field("latency_ms", ["1,234", other], {})
    assert reader.field("latency_ms", ["2,345"], {}) == [milliseconds]
    assert reader.field("latency_ms", ["2,345", "90"], {}) == [milliseconds, 90]


def test_counts_where_lists_should_be_are_named(caplog):
    read_files(CASES / "mapped/counts.csv", mapping=[COUNTS | {"results": "hits"}])
    assert "`hits` look like counts" in caplog.text and "`result_count`" in caplog.text


def test_an_export_that_lacks_pages_is_named_and_a_whole_one_is_not(tmp_path, caplog):
    pages = [{"hits": {"total": {"value": 2}, "hits": [{"_source": search(name)}]}} for name in "st"]
    read_files(*(write(tmp_path / str(number), json.dumps(page)) for number, page in enumerate(pages)))
    assert caplog.text == ""
    read_files(CASES / "logs/ubi-one-page.json")
    assert "ubi-one-page.json: the export holds only 3 of 10,000 or more hits" in caplog.text


@pytest.mark.parametrize("form", ["%s", "%s\n{}\n", "[%s]"])
def test_the_limit_on_a_record_applies_to_each_hit_of_a_posted_response(service, form):
    hits = [{"_source": search(f"s{number}", query="x" * 500)} for number in range(20)]
    hits.append({"_source": search("long", query="x" * 5000)})
    running = service(max_record_bytes=2000)
    receipt = running.post((form % json.dumps({"hits": {"hits": hits}})).encode()).json()
    assert (receipt["accepted"], receipt["rejected"][0]["reason"]) == (20, "too_large")


def test_a_native_count_stands_in_only_for_a_missing_list(tmp_path):
    counted = [{"result_count": 0}, {"result_count": 10**7}, {"result_count": 0, "results": ["a"]}]
    counted += [{"result_count": 7, "results": []}, {"result_count": "many"}]
    log = as_lines({"type": "search", "search_id": at} | fields for at, fields in enumerate(counted))
    assert read_files(write(tmp_path / "log", log)).score("ZeroResults") == 0.25


def test_a_line_gives_its_decoded_parameters_and_its_url():
    rule = ACCESS | {"type": "search", "when": {"url": "/search*"}, "query": "url.text || url.q"}
    line = (CASES / "mapped/access.log").read_bytes().splitlines()[0]
    expected = {"type": "search", "search_id": "s1", "query": "desk lamp"}
    assert read(line, mapping=[rule]) == [expected | {"timestamp": "2027-01-01T10:00:00+0000"}]
    assert list(read(b"a stack trace", mapping=[rule])[0]) == ["ignored"]


@pytest.mark.parametrize(
    ("cells", "rule", "expected"),
    [
        ({"clicked": ["b", "c"], "at": [2, 3]}, {}, [("b", 2), ("c", 3)]),
        ({"clicked": "b|c", "at": "2|3"}, {}, [("b", 2), ("c", 3)]),
        ({"clicked": "['b' 'c']"}, {}, [("b", None), ("c", None)]),
        ({"clicked": "b/x;c"}, {"separator": ";"}, [("b/x", None), ("c", None)]),
        ({"at": "2,3"}, {}, [(None, 2), (None, 3)]),
        ({"clicked": "Lamp, red", "at": "2,0"}, {}, [("Lamp, red", 2)]),
        ({"clicked": "[]", "at": 2}, {}, [(None, 2)]),
    ],
)
def test_several_clicks_in_a_cell(cells, rule, expected):
    events = read({"id": 1} | cells, mapping=[CLICKS | {"position": "at"} | rule])
    assert [(event.get("doc_id"), event.get("position")) for event in events] == expected


def test_null_words_are_no_ids_but_may_be_queries():
    [event] = read(
        {"id": 1, "q": "NA", "skus": "\\N", "u": "NULL"},
        mapping=[LISTS | {"user_id": "u", "when": {"q": "*", "u": ""}}],
    )
    assert event == {"type": "search", "search_id": 1, "query": "NA"}


@pytest.mark.parametrize(
    "time",
    ["31.01.2027 13:05", "31.1.27 13:05", "1/31/2027 1:05 PM", "31/01/2027 13:05", "2027/1/31 13:05",
     "31-Jan-2027 13:05", "Sunday, January 31, 2027 1:05 pm"],
)  # fmt: skip
def test_dates_with_one_reading(time):
    [event] = read({"id": 1, "q": "lamp", "at": time}, mapping=[LISTS | TIMED])
    assert event["timestamp"] == "2027-01-31T13:05"


def test_a_date_with_two_readings_stops_a_file(tmp_path):
    path = write(tmp_path / "log", "id,q,at\n1,lamp,31/01/2027\n2,lamp,01/02/2027\n")
    with pytest.raises(UserError, match=r"log:3: `at` could have its day or its month.*timestamp_format"):
        read_files(path, mapping=[LISTS | TIMED])


@pytest.mark.parametrize("time", [20270102100000, 10**10, "2027-01-02T10:00:00[Europe/Paris]"])
def test_a_native_time_that_would_be_misread_is_refused(tmp_path, time):
    found = read_files(
        write(tmp_path / "log", as_lines([search("s"), click("s", "b") | {"timestamp": time}]))
    )
    assert "before the year 2200" in found.drops[0][2]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"query": "a[?b=="}, "or JMESPath, got"),
        ({"query": "lower(a[0])"}, 'no function "lower"'),
        ({"page": "p"}, "`page` needs `page_size`"),
        ({"pattern": "(a"}, "`pattern`: missing"),
        ({"pattern": "(a)"}, "needs named groups"),
        ({"search_id": []}, "`search_id`: expected"),
    ],
)
def test_a_wrong_key_is_named(keys, message):
    with pytest.raises(SettingError, match=message):
        read({}, mapping=[LISTS | keys])


def test_segments_that_are_equal_under_nfkc_are_one(tmp_path):
    spellings = [{"café": "mobile"}, {"cafe\u0301": "ｍｏｂｉｌｅ"}]
    log = as_lines(search(at, query="q", segment=segment) for at, segment in enumerate(spellings))
    judged = write(tmp_path / "j", "query,doc,grade,segment.ｃafé\nq,b,1,mobiℓe\n")
    for by in ([], ["cafe\u0301"]):
        report = read_files(write(tmp_path / "log", log), judgments=judged, measure="RR", by=by).report
        rows = [row for row in report["scores"] if row["basis"] == "judgments" and row["dimension"] != "all"]
        assert [(row["segment"], row["searches"], row["value"]) for row in rows] == [("mobile", 2, 0.5)]
