"""Measures of where the relevant results stand."""

import numpy as np

from monitor.base.arrays import Floats
from monitor.measures.definition import Ranked
from monitor.measures.parameters import Parameter, between
from monitor.measures.top import Top, places, share

PERSISTENCE = Parameter("p", 0.8, between(0, 1, ends=False), "The chance that a user reads one more result.")


@Ranked("AP", aliases=["MAP"])
def average_precision(top: Top) -> Floats:
    """Average precision: the precision at each relevant result, summed, over all relevant documents.

    >>> average_precision.example([1, 0, 1]), average_precision.example([1, 0, 1], missed=[1], cutoff=2)
    (0.8333, 0.3333)
    """
    return share(top.total(top.hits.owner, top.nth / top.hits.rank), top.relevant)


@Ranked("RR", aliases=["MRR"])
def reciprocal_rank(top: Top) -> Floats:
    """Reciprocal rank: 1 over the rank of the first relevant result, or 0 without one.

    >>> reciprocal_rank.example([0, 0, 2]), reciprocal_rank.example([1, 2], rel=2)
    (0.3333, 0.5)
    >>> reciprocal_rank.example([None, 0, 1], judged_only=True)
    0.5
    """
    return top.total(top.hits.owner, (top.nth == 1) / top.hits.rank)


@Ranked("Rprec")
def r_precision(top: Top) -> Floats:
    """The precision at rank R, where R is the number of relevant documents.

    >>> r_precision.example([1, 0, 1])
    0.5
    """
    hits = top.hits
    return share(top.count(hits.owner[hits.rank <= top.relevant[hits.owner]]), top.relevant)


@Ranked("AR")
def average_recall(top: Top) -> Floats:
    """Average recall: the mean of the recall reached at each relevant result.

    >>> average_recall.example([1, 0, 1], missed=[1, 1]), average_recall.example([0], missed=[1])
    (0.375, 0.0)
    """
    return share((top.found + 1) * (top.found > 0), 2 * top.relevant)


@Ranked("Bpref")
def bpref(top: Top) -> Floats:
    """How seldom results judged not relevant stand above relevant ones; unjudged results do not count.

    Buckley and Voorhees 2004, as trec_eval has it. A negative grade counts as unjudged.

    >>> bpref.example([None, -1, 1, 0, 1], missed=[0])
    0.75
    """
    graded, negative = top.graded, top.rankings.count_in_pool(lambda grade: grade < 0)
    is_hit = top.is_relevant(graded.grade)
    against = top.is_not_relevant(graded.grade) & (graded.grade >= 0)
    place = places(graded.owner, top.count(graded.owner))
    so_far = against.cumsum()
    first = np.arange(len(place)) - place + 1
    above = so_far - (so_far - against)[first]
    if top.rankings.basis == "clicks":
        above += graded.rank - place
    most = np.minimum(top.relevant, top.not_relevant - negative)[top.hits.owner]
    credit = 1 - share(np.minimum(above[is_hit], most), most)
    return top.where_listed(share(top.total(top.hits.owner, credit), top.relevant))


@Ranked("RBP", [PERSISTENCE])
def rank_biased_precision(top: Top, p: float) -> Floats:
    """Rank-biased precision: the relevant share of what a user reads who goes on with chance p.

    Moffat and Zobel 2008. Relevance is binary here; trec_eval 10's is graded.

    >>> rank_biased_precision.example([3, 0, 1], p=0.5)
    0.625
    """
    return (1 - p) * top.total(top.hits.owner, p ** (top.hits.rank - 1.0))


@Ranked("AUC")
def area_under_roc(top: Top) -> Floats:
    """The chance that a relevant result stands above one that is not, over searches that have both.

    >>> area_under_roc.example([1, 0, 1, None]), area_under_roc.example([1, 1])
    (0.75, None)
    """
    pairs = top.found * (top.shown - top.found)
    wrong = top.total(top.hits.owner, np.subtract(top.hits.rank, top.nth, dtype=np.float64))
    return top.where_listed(1 - wrong / np.where(pairs > 0, pairs, np.nan))
