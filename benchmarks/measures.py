"""Many measures against the default set, and `monitor.evaluate` against pytrec_eval and ranx."""

import sys
import warnings

import numpy as np

from benchmarks.comparison import report
from benchmarks.harness import cpu_seconds, median, peers_log, table
from monitor import Judgments, evaluate
from monitor.settings.core import DEFAULT_MEASURES

FORTY = (
    *DEFAULT_MEASURES,
    *("P@1", "P@5", "R@5", "F2@10", "E@10", "AP@5", "Rprec", "Bpref", "AR", "DCG@10", "nDCG(gain=exp)@5"),
    *("IAP", "IPrec@0.5", "ERR@10", "RBP", "AUC", "Success@5", "AP(rel=2)"),
    *("Abandonment", "Conversion", "FirstClickRank", "TimeToFirstClick"),
    *("MCC@10", "Accuracy@5", "Specificity@3", "Kappa(rel=2)@5", "Proficiency@10"),
)
QUERIES, DEPTH = 10_000, 1000
# Ours, pytrec_eval's and ranx's.
NAMES = [
    ("AP", "map", "map"),
    ("RR", "recip_rank", "mrr"),
    ("nDCG@10", "ndcg_cut_10", "ndcg@10"),
    ("P@10", "P_10", "precision@10"),
    ("R@100", "recall_100", "recall@100"),
]


def many_measures() -> None:
    log = peers_log()
    default = median(lambda: report(log)).cpu
    forty = median(lambda: report(log, *(word for name in FORTY for word in ("-m", name)))).cpu
    rows = [(len(DEFAULT_MEASURES), default, 1.0), (len(FORTY), forty, forty / default)]
    table(f"report on {log.count:,} events (target: at most 1.5)", ["measures", "CPU s", "ratio"], rows)


def simulated_run() -> tuple[np.ndarray, list[dict[int, int]]]:
    """About 100 judgments per query: half among its results, mostly near the top, and half not."""
    rng = np.random.default_rng(0)
    docs = np.array([rng.choice(8_000_000, DEPTH + 50, replace=False) for _ in range(QUERIES)])
    judgments = []
    for row in docs:
        judged = np.union1d((DEPTH ** rng.random(70)).astype(int) - 1, np.arange(DEPTH, len(row)))
        grades = rng.choice(4, len(judged), p=[0.55, 0.2, 0.15, 0.1])
        judgments.append(dict(zip(row[judged].tolist(), grades.tolist(), strict=True)))
    return docs[:, :DEPTH].copy(), judgments


def against_libraries() -> None:
    import pytrec_eval
    import ranx

    warnings.filterwarnings("ignore", module="ranx")
    ids, grades = simulated_run()
    texts = [list(map(str, row.tolist())) for row in ids]
    scores = [float(score) for score in range(DEPTH, 0, -1)]
    run = {str(query): dict(zip(docs, scores, strict=True)) for query, docs in enumerate(texts)}
    qrels = {str(query): {str(doc): grade for doc, grade in row.items()} for query, row in enumerate(grades)}
    ours, trec_names, ranx_names = map(list, zip(*NAMES, strict=True))

    judgments = Judgments(grades)
    evaluator = pytrec_eval.RelevanceEvaluator(qrels, set(trec_names))
    objects = ranx.Qrels(qrels), ranx.Run(run)
    arrays = [each.to_typed_list() for each in objects]

    def by_pytrec_eval() -> list[float]:
        per_query = evaluator.evaluate(run).values()
        return [np.mean([values[name] for values in per_query]) for name in trec_names]

    def by_ranx(*data: object) -> list[float]:
        return list(ranx.evaluate(*data, ranx_names, threads=1, save_results_in_run=False).values())

    def by_us(*data: object) -> list[float]:
        return list(evaluate(*data, ours).values.values())

    contenders = {
        "searchmon: integer array, Judgments": lambda: by_us(ids, judgments),
        "searchmon: lists of strings, Judgments": lambda: by_us(texts, judgments),
        "searchmon: pytrec_eval's dicts": lambda: by_us(run, qrels),
        "pytrec_eval: dicts, RelevanceEvaluator": by_pytrec_eval,
        "ranx: Run, Qrels": lambda: by_ranx(*objects),
        "ranx: its inner arrays": lambda: by_ranx(*arrays),
    }
    values = [contender() for contender in contenders.values()]
    if not np.allclose(values, values[0], rtol=0, atol=1e-9):
        sys.exit(f"the values disagree: {dict(zip(contenders, values, strict=True))}")
    times = {name: cpu_seconds(contender) for name, contender in contenders.items()}
    first = next(iter(times.values()))
    table(
        f"{QUERIES:,} queries of {DEPTH:,} results (target: the libraries take at least twice as long)",
        ["from", "CPU s", "ratio"],
        [(name, seconds, seconds / first) for name, seconds in times.items()],
    )


if __name__ == "__main__":
    many_measures()
    against_libraries()
