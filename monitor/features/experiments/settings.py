"""Settings of A/B tests and interleaving."""

from typing import Any

from monitor.base.setting_fields import assignment, duration, number, setting, settings_group, text
from monitor.base.times import HOUR


def _control(written: Any) -> tuple[str, str]:
    name, variant = assignment(written)
    return name, text(variant).strip()


def _shares(written: Any) -> tuple[str, tuple[tuple[str, float], ...]]:
    """
    >>> _shares("ranker=control:90%, v2:10%")
    ('ranker', (('control', 0.9), ('v2', 0.1)))
    """
    name, _, listed = text(written).partition("=")
    pairs = [[word.strip() for word in part.rpartition(":")[::2]] for part in listed.split(",")]
    variants = {variant for variant, _ in pairs}
    if not name.strip() or "" in variants or not 2 <= len(variants) == len(pairs):
        raise ValueError(f'expected a share per variant, as in ranker=control:90,v2:10, got "{written}"')
    shares = {variant: number(share.removesuffix("%")) for variant, share in pairs}
    if min(shares.values()) <= 0:
        raise ValueError(f'every share must be above 0, got "{written}"')
    return name.strip(), tuple((variant, share / sum(shares.values())) for variant, share in shares.items())


def _fraction(written: Any) -> float:
    if not 1e-6 <= (value := number(written)) <= 0.5:
        raise ValueError(f'expected a number from 0.000001 to 0.5, got "{written}"')
    return value


def _idle(written: Any) -> int:
    if (length := duration(written)) < HOUR:
        raise ValueError(f'"{written}" is shorter than 1h')
    return length


@settings_group
class ExperimentSettings:
    experiment_measure: tuple[str, ...] = setting(
        ("RR",), text, "A measure that decides A/B tests: on clicks, or as in judgments:nDCG@10.",
        metavar="[BASIS:]MEASURE", repeated=True,
    )  # fmt: skip
    experiment_control: tuple[tuple[str, str], ...] = setting(
        (), _control, "An experiment's control. Default: the variant `control`, else the first by name.",
        metavar="NAME=VARIANT", repeated=True,
    )  # fmt: skip
    experiment_shares: tuple[tuple[str, tuple[tuple[str, float], ...]], ...] = setting(
        (), _shares, "Planned shares, as in ranker=control:90,v2:10. Traffic that strays makes it invalid.",
        metavar="NAME=SHARES", repeated=True,
    )  # fmt: skip
    experiment_alpha: float = setting(
        0.05, _fraction, "The chance of ever getting a false verdict in one experiment.", metavar="NUMBER"
    )
    experiment_effect: float = setting(
        0.02, _fraction, "The size of difference that is decided soonest.", metavar="NUMBER"
    )
    experiment_idle: int = setting(
        "7d", _idle, "How long `serve` keeps an experiment that has no traffic.", metavar="DURATION"
    )


SCORING = ExperimentSettings
