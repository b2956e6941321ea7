"""Reads `--alarm`: the measures that the alarm monitors, each on one basis."""

import functools
from typing import NamedTuple

from monitor.base.errors import SettingError
from monitor.features.alarm.settings import DEFAULT_ALARMS, AlarmSettings
from monitor.measures import Measure, parse_measure
from monitor.measures.rankings import BASES, WITH_MODEL, Basis
from monitor.measures.weighted import needs_estimate
from monitor.settings import Settings
from monitor.settings.core import split_basis


class MonitoredMeasure(NamedTuple):
    basis: Basis
    measure: Measure
    model: str = ""  # which one, so that another model's grades are learnt anew

    @property
    def key(self) -> str:
        return f"{self.basis}{self.model}:{self.measure.key}"

    @property
    def needs_feedback(self) -> bool:
        return self.basis == "clicks" and self.measure.definition.name != "ZeroResults"

    @property
    def coverage(self) -> Measure | None:
        """The Judged measure at the same cutoff, which tells whether unjudged results explain a drop.

        None where unjudged results cannot lower this measure.
        """
        if self.basis != "judgments" or self.measure.definition.name == "Judged":
            return None
        return _judged_share(self.measure.scope.cutoff)

    def upright(self, value: float) -> float:
        """The measure's own value. Within the alarm, one where lower is better is kept as 1 − value."""
        return value if self.measure.higher_is_better else 1 - value


# Each measure on judgments is checked against these readings, which also tell each search's list.
RR_ON_CLICKS = MonitoredMeasure("clicks", parse_measure("RR"))
_ON_MODEL = "model:nDCG@10"


@functools.cache
def _judged_share(cutoff: int | None) -> Measure:
    return parse_measure(f"Judged@{cutoff}" if cutoff else "Judged")


def monitored_measures(settings: Settings) -> list[MonitoredMeasure]:
    """The measures that `--alarm` names, each once. A name without a basis stands for all of its bases.

    >>> [monitored.key for monitored in monitored_measures(Settings.of(alarm=["mrr", "clicks:RR", "CTR"]))]
    ['judgments:RR', 'clicks:RR', 'clicks:CTR']
    """
    asked = settings.section(AlarmSettings).alarm
    if [name.strip().casefold() for name in asked] == ["none"]:
        return []
    scored = {measure.key: measure for measure in map(parse_measure, reversed(settings.measure))}
    found: dict[str, MonitoredMeasure] = {}
    on_model = [_ON_MODEL] if asked == DEFAULT_ALARMS and settings.model_id else []
    for written in (*asked, *on_model):
        for monitored in _parse(written, settings.model_id):
            if asked == DEFAULT_ALARMS:  # the user did not spell it, so it follows the spelling of --measure
                monitored = monitored._replace(measure=scored.get(monitored.measure.key, monitored.measure))
            found.setdefault(monitored.key, monitored)
    return list(found.values())


def _parse(written: str, model: str | None) -> list[MonitoredMeasure]:
    try:
        basis, name = split_basis(written)
        measure = parse_measure(name)
    except ValueError as error:
        raise SettingError(f"--alarm: {error}") from None
    if measure.pooled or not measure.bounded or needs_estimate(measure.definition, measure.arguments):
        raise SettingError(
            f"--alarm: {name} does not give each search a value from 0 to 1, as RR and P@10 do"
        )
    if basis == "model" and not model:
        raise SettingError(f"--alarm: {written} needs --model-judgments or --judge-model")
    bases = [
        each
        for each in (WITH_MODEL if model else BASES)
        if measure.applies_to(each) and basis in (None, each)
    ]
    if not bases:
        raise SettingError(f"--alarm: {name} has no meaning on {basis}")
    return [MonitoredMeasure(each, measure, f"/{model}" if each == "model" else "") for each in bases]
