"""For "red lamp", which is topic 51: "007" has grade 2.5, "b" has 0, and "c" is unrated."""

import json

TOPICS = [
    "51\tred lamp\n",
    'id,text\r\n51,"red lamp"\r\n',
    '{"_id":"51","text":"red lamp","metadata":{}}\n',
    "<top>\n<num> Number: 051\n<title> Topic: red\nlamp\n\n<desc> Description:\nA lamp.\n</top>\n",
]
_GRADES = {"007": 2.5, "b": 0, "c": None}
_EVENTS = [{"type": "judgment", "query": "red lamp", "doc_id": doc, "grade": _GRADES[doc]} for doc in _GRADES]
_RATINGS = [{"_index": "shop", "_id": doc, "rating": grade} for doc, grade in _GRADES.items()]
_JUDGEMENTS = {
    "007": [{"rating": 2}, {"rating": 3}, {"rating": None}],
    "b": [{"rating": 0}],
    "c": [{"rating": 1, "unrateable": True}],
}
_BODY = {
    "query": {"bool": {"must": {"match": {"title": {"query": "red lamp"}}}, "filter": {"match": {"a": "b"}}}}
}

SPELLINGS = {
    "qrels": "# made up\n51 0 007 2.5\n\n51\tQ0\tb\t0",
    "qrels as csv": "51,0,007,2.5\n51,0,b,0\n",
    "beir": "query-id\tcorpus-id\tscore\n51\t007\t2.5\n51\tb\t0\n",
    "quepid": 'query,docid,rating\n"red lamp",007,2.5\nred lamp,b,0.0\nred lamp,c,\ndesk,,\ndesk',
    "quepid judges": "query,docid,Ann,Bo\nred lamp,007,2,3\nred lamp,b,,0\nred lamp,c,,\n",
    "row per rater": "query,doc,rater,grade\nred lamp,007,x,2\nred lamp,b,x,0\nRed Lamp,007,y,3\n",
    "spreadsheet": "\ufeffRatings, May;;;\r\n;;;\r\nRating (0-3);Search Term;Notes;Product ID\r\n"
    '2,5;Red Lamp ;"two\r\nlines";007\r\n;;;\r\n0;red lamp;;b\r\nn/a;red lamp;;c\r\n',
    "no header": "red lamp\t007\t2.5\nred lamp\tb\t0\nred lamp\tc\t\n",
    "events": "\n".join(map(json.dumps, [*_EVENTS, {"type": "marker", "text": "v2"}])),
    "array": json.dumps(_EVENTS, indent=1),
    "objects": "\n".join(
        json.dumps({"query-id": 51, "corpus-id": d, "score": g}) for d, g in _GRADES.items()
    ),
    "book": json.dumps(
        {
            "query_doc_pairs": [
                {"query_text": "red lamp", "doc_id": d, "judgements": j} for d, j in _JUDGEMENTS.items()
            ]
        }
    ),
    "workbench": json.dumps(
        {
            "judgmentRatings": [
                {
                    "query": "red lamp",
                    "ratings": [{"docId": "007", "rating": "2.500"}, {"docId": "b", "rating": 0}],
                }
            ]
        }
    ),
    "rank_eval": json.dumps({"requests": [{"id": "x", "request": _BODY, "ratings": _RATINGS}]}, indent=1),
    "rank_eval template": "GET /shop/_rank_eval\n"
    + json.dumps(
        {
            "requests": [
                {"id": "x", "params": {"field": "title", "query_string": "red lamp"}, "ratings": _RATINGS}
            ]
        }
    ),
    "rank_eval by topic": json.dumps({"requests": [{"id": "51", "request": {}, "ratings": _RATINGS}]}),
}
