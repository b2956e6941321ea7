"""Judgments, topics and runs in the layouts of other tools. The files in tests/cases are made up."""

import json
import re
from pathlib import Path

import pytest

from monitor.base.errors import UserError
from monitor.judgments.model.texts import read_documents
from monitor.judgments.queries import queries_to_ask
from monitor.settings import Settings
from tests.judgments.test_files import load, rows
from tests.support.files import read_files, write

CASES = Path(__file__).parent.parent / "cases"


def rr(folder, name, log="log.jsonl", **settings):
    read = read_files(CASES / folder / log, judgments=str(CASES / folder / name), **settings)
    return read.score("RR", "judgments")


@pytest.mark.parametrize(
    "name",
    [
        "words.csv",
        "esci.csv",
        "esci.parquet",
        "ranklib.txt",
        "rre.json",
        "ranx.json",
        "quepid-case.json",
        "quepid-ratings.json",
        "quepid-book.json.zip",
        "quepid-detailed.csv",
        "workbench-reply.json",
        "workbench-reference.json",
        "pairs.tsv",
        "by-id.tsv",
        "unseen-segment.csv",
    ],
)
def test_each_layout_gives_the_right_score(name):
    assert rr("judgments", name, topics_file=str(CASES / "judgments/topics.tsv")) == 0.5


def test_a_segment_value_that_no_search_has_is_a_finding():
    folder = CASES / "judgments"
    report = read_files(folder / "log.jsonl", judgments=str(folder / "unseen-segment.csv")).report
    assert "locale=de." in json.dumps(report["findings"])


def test_an_unknown_column_is_named_and_can_be_given_its_role():
    with pytest.raises(UserError, match=r"'article_no', 'score'.* as the document; .*--column document="):
        rr("judgments", "unknown-column.tsv")
    assert rr("judgments", "unknown-column.tsv", column="document=article_no") == 0.5


def test_one_id_with_ratings_in_two_indexes_is_refused():
    with pytest.raises(
        UserError, match="'a' has one rating in the index 'products' and another in 'articles'"
    ):
        rr("judgments", "two-indices.json")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("grades.xlsx", None), ("grades.xlsx", "cp1252"), ("cp1252.csv", "cp1252"), ("utf16.txt", "utf-16")],
)
def test_files_as_a_spreadsheet_saves_them(name, encoding):
    assert rr("saved", name, encoding=encoding) == 0.75


@pytest.mark.parametrize("place", ["cp1252.csv:2", "utf16.txt:1"])
def test_another_encoding_is_never_guessed(place):
    with pytest.raises(UserError, match=f"{place}: it is not UTF-8 text.*--encoding"):
        rr("saved", place[:-2])


@pytest.mark.parametrize("run", ["three-columns.tsv", "ranx.json"])
@pytest.mark.parametrize("judgments", ["qrels.txt", "ranklib.txt"])
def test_runs_of_other_tools(run, judgments):
    assert rr("runs", judgments, run) == 0.5


def test_a_run_of_ranks_keeps_its_gaps_and_is_not_taken_from_grades(tmp_path):
    qrels = write(tmp_path / "qrels", "q 0 b 1\n")
    assert (
        read_files(write(tmp_path / "run", "q\tb\t4\nq\ta\t1\n"), judgments=qrels).score("RR", "judgments")
        == 0.25
    )
    with pytest.raises(UserError, match="two documents at one rank"):
        read_files(write(tmp_path / "run", "q\tb\t1\nq\ta\t1\n"), input_format="trec")


def test_a_header_says_that_distinct_numbers_are_grades(tmp_path):
    judged = [("q", f"d{grade}", grade) for grade in range(9)]
    lines = ["\t".join(map(str, row)) for row in [("query", "document", "grade"), *judged]]
    assert load(tmp_path, "\n".join(lines)) == rows(*judged)


def test_a_nested_run_may_be_longer_than_a_chunk(tmp_path):
    run = {f"query {query}": {f"doc {doc}": -doc / 7 for doc in range(100)} for query in range(200)}
    qrels = write(tmp_path / "qrels", json.dumps({query: {"doc 1": 1} for query in run}, indent=1))
    read = read_files(write(tmp_path / "run", json.dumps(run)), judgments=qrels)
    assert (read.report["searches"], read.score("RR", "judgments")) == (200, 0.5)


LAMP = {"placeholders": {"$query": "red lamp", "$size": 10}}
GAINS = {"2.0": ["a"], "0": ["b"]}


@pytest.mark.parametrize(
    "content",
    [
        "# qid:1: red lamp*1\n#\n2\tqid:1\t # a\tA title\n0 qid:1 1:0.5 2:7 #b Another\n",
        '2.0 qid:1 # a "red lamp"\n0.0 qid:1 # b "red lamp"\n',
        "2 qid:7 1:0.1 #docid = a inc = 1 prob = 0.5\n0 qid:7 1:0.2 #docid = b inc = 1 prob = 0.1\n",
        "2 qid:7 # a A title\n0 qid:7 # b Another\n",
        {"id_field": "id", "queries": [LAMP | {"relevant_documents": GAINS}]},
        {"topics": [{"queries": [LAMP], "relevant_documents": {"a": {"rating": 2}, "b": {"gain": 0}}}]},
        {"query_groups": [{"queries": [{"placeholders": {"$x": "red lamp"}}], "relevant_documents": GAINS}]},
        {"query_placeholder": "$terms", "relevant_documents": GAINS,
         "queries": [{"placeholders": {"$terms": "red lamp", "$q": "*:*"}}]},
        "id,product_uid,search_term,relevance\n2,a,red lamp,2\n9,b,red lamp,0\n",
        {"queries": [{"query_text": "red lamp", "ratings": {"a": 2, "b": 0, "c": None}}, {"query": "x"}]},
        {"queries": [{"query_text": "red lamp", "ratings": [
            {"doc_id": "a", "rating": 1}, {"doc_id": "a", "rating": 3}, {"doc_id": "b", "rating": 0}]}]},
        {"7": {"a": "Exact", "b": 0}},
        "Team Name,Case Name,Case ID,Query Text,Doc ID,Title,Rating,grade,id\nT,C,1,red lamp,a,A,2,9,1\n"
        "T,C,1,red lamp,b,B,0,9,2\n",
    ],
)  # fmt: skip
def test_variations_of_the_layouts(tmp_path, content):
    topics = write(tmp_path / "topics", "query_class,query,query_id\nLights,red lamp,7\n")
    found = load(tmp_path, content if isinstance(content, str) else json.dumps(content), topics_file=topics)
    assert found == rows(("red lamp", "a", 2), ("red lamp", "b", 0))


@pytest.mark.parametrize("form", ["{0}\t{1}\n", "query_id,doc,grade\n{0},{1},1\n"])
@pytest.mark.parametrize("written", ["100000.0", "1e+05", "１０００００"])
def test_an_id_that_a_table_took_for_a_number(tmp_path, form, written):
    topics = write(tmp_path / "topics", f"{written}\tlamp\n")
    assert load(tmp_path, form.format(written, written), topics_file=topics) == rows(("lamp", "100000", 1))
    qrels = write(tmp_path / "qrels", "100000 0 100000 1\n")
    run = f"{written}\t{written}\t1.0\t\n{written}\tb\t2.0\t\n"
    assert read_files(write(tmp_path / "run", run), judgments=qrels).score("RR", "judgments") == 1


@pytest.mark.parametrize(
    ("judged", "topics"),
    [
        ("1.1E+01\ta\n", "11\tlamp"),
        ("11\t4.1E+03\n", "11\tlamp"),
        ("qid,doc,grade\n1.1E+01,a,1\n1.1E+01,b,1\n11,c,1\n", "11\tlamp"),
        ("11\ta\n", "1.1E+01\tlamp"),
    ],
)
def test_an_id_saved_as_an_exponent_is_named(tmp_path, judged, topics):
    with pytest.raises(UserError, match=r":\d: a spreadsheet has rounded the id to \d.1E"):
        load(tmp_path, judged, topics_file=write(tmp_path / "topics", topics))


def test_the_ids_of_documents_are_read_like_those_of_judgments(tmp_path):
    documents = write(tmp_path / "documents", "product_id,name\n7.0,Lamp\n")
    assert read_documents(Settings.of(documents=documents)) == {"7": "Lamp"}


def test_topics_in_one_json_array(tmp_path):
    topics = write(tmp_path / "topics", json.dumps([{"_id": 7, "text": "lamp"}], indent=1))
    assert load(tmp_path, "7 0 a 1", topics_file=topics) == rows(("lamp", "a", 1))


@pytest.mark.parametrize(
    "content",
    [
        "red, tall lamp\n\n7\n",
        'Query\n"red, tall lamp"\n7\n',
        "Top queries;May\nSearches;Search term\n90;red, tall lamp\n8;7\n",
        "q1\tred, tall lamp\nq2\t7\n",
        '{"_id": "1", "text": "red, tall lamp"}\n{"_id": "2", "text": 7}\n',
        "```\nred, tall lamp\n7\n```\n",
        '```csv\nQuery\n"red, tall lamp"\n7\n```',
        "```csv\nn;query\n90;red, tall lamp\n8;7\n98;Total\n```\n",
        '```json\r\n{"text": "red, tall lamp"}\r\n{"text": 7}\r\n```\r\n',
    ],
)
def test_queries_to_ask_may_be_lines_topics_or_a_table(tmp_path, content):
    assert queries_to_ask(Settings.of(queries=write(tmp_path / "q", content)), ()) == ["red, tall lamp", "7"]


@pytest.mark.parametrize(
    ("table", "asked", "said"),
    [
        (
            'query,searches\nlamp,"1,200"\ndesk,8\nTotal,"1,208"\n',
            ["lamp", "desk"],
            "q:4: 'Total' holds the sums",
        ),
        (
            "query;rate;n\nGrand total;0,3;5\nlamp;0,2;3\ndesk;0,4;2\n",
            ["lamp", "desk"],
            "q:2: 'Grand total' holds",
        ),
        (
            "query,searches\nlamp,9\ndesk,8\ntotal,3\n",
            ["lamp", "desk", "total"],
            "q:4: 'total' is taken for a query",
        ),
        ("query,searches\nlamp,1\ntotal,2\ndesk,1\nsofa,4\n", ["lamp", "total", "desk", "sofa"], ""),
    ],
)
def test_a_row_of_totals_is_no_query(tmp_path, caplog, table, asked, said):
    assert queries_to_ask(Settings.of(queries=write(tmp_path / "q", table)), ()) == asked
    assert said in caplog.text if said else not caplog.text


@pytest.mark.parametrize("content", ["ps5\t90\nlamp\t8\n", "Begriff;Anzahl\nsofa;90\nlamp;8\n"])
def test_queries_with_their_counts_need_a_header(tmp_path, content):
    with pytest.raises(UserError, match="a table with a column `query`"):
        queries_to_ask(Settings.of(queries=write(tmp_path / "q", content)), ())


def test_words_have_the_grades_of_their_scale_or_of_the_option(tmp_path, caplog):
    table = "query,doc,label\nq,a,Exact\nq,b,%s\n"
    assert load(tmp_path, table % "Partial") == rows(("q", "a", 2), ("q", "b", 1))
    assert "exact=2, partial=1" in caplog.text
    assert load(tmp_path, table % "Substitute") == rows(("q", "a", 3), ("q", "b", 2))
    assert load(tmp_path, table % "So so", grade=["so so=0.5", "EXACT=4"]) == rows(
        ("q", "a", 4), ("q", "b", 0.5)
    )
    with pytest.raises(UserError, match="no number is known for 'So so'; give each one with --grade"):
        load(tmp_path, table % "So so")


def test_a_hash_sign_may_belong_to_the_query(tmp_path):
    queries = {"c# book#A book": "c# book", "c#": "c#", "size #10": "size #10", "c##A language": "c#"}
    rated = [{"query": query, "ratings": [{"docId": "a", "rating": "1"}]} for query in queries]
    found = load(tmp_path, json.dumps({"type": "LLM_JUDGMENT", "judgmentRatings": rated}))
    assert found == rows(*((query, "a", 1) for query in queries.values()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("".join(f"q\td{rank}\t{rank}\n" for rank in range(1, 11)), "looks like a run of MS MARCO"),
        ("2 qid:1 1:0.5 2:0.1\n", "name no document"),
        ('{"qid": {"0": 1}, "doc_id": {"0": 7}, "grade": {"0": 2}}', "as pandas writes it"),
        ('{"name": "x", "items": [1]}', "none of 'name', 'items' is known as the query or the document or"),
        ("1\tred lamp\n2\tblue desk\n", "is known as the query"),
        (
            json.dumps({"queries": [{"placeholders": {"$a": 1, "$b": 2}, "relevant_documents": GAINS}]}),
            "`$query`",
        ),
        (
            json.dumps({"queries": [{"placeholders": {"$query": None}, "relevant_documents": GAINS}]}),
            "needs `query`",
        ),
        (b'{"query":"k\xe4se","doc_id":"a","grade":1}\n', "not UTF-8"),
    ],
)
def test_one_layout_is_not_taken_for_another(tmp_path, content, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(tmp_path, content)
