"""Every setting, from options, SEARCHMON_* variables and one TOML file, in that order of precedence."""

import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from monitor import features
from monitor.base.errors import SettingError, did_you_mean
from monitor.base.setting_fields import settings_group, specs
from monitor.settings.core import TOTAL, CoreSettings, LiveSettings
from monitor.settings.engines import EngineSettings
from monitor.settings.group import GroupSettings
from monitor.settings.inputs import InputSettings
from monitor.settings.judge import AuditSettings, JudgeSettings, LiveJudgeSettings, ModelGradeSettings
from monitor.settings.opensearch import OpenSearchSettings
from monitor.settings.reports import ReportSettings
from monitor.settings.service import ServiceSettings

PREFIX = "SEARCHMON_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"
# The features' groups of settings: those that shape scores, and those that only `serve` takes.
FEATURE_SCORING: list[type] = features.provided("settings", "SCORING")
FEATURE_SERVICE: list[type] = features.provided("settings", "SERVICE")

T = TypeVar("T")

if TYPE_CHECKING:

    class _FeatureSettings:
        """Its fields depend on FEATURES; `Settings.section` gives them their types."""

else:
    _FeatureSettings = settings_group(
        type("_FeatureSettings", (*FEATURE_SCORING, *FEATURE_SERVICE)[::-1], {})
    )


@dataclass(frozen=True, kw_only=True)
class Settings(
    ReportSettings,
    GroupSettings,
    OpenSearchSettings,
    ServiceSettings,
    _FeatureSettings,
    LiveJudgeSettings,
    JudgeSettings,
    AuditSettings,
    ModelGradeSettings,
    EngineSettings,
    LiveSettings,
    InputSettings,
    CoreSettings,
):
    """All groups of settings in one object, the features' included."""

    @classmethod
    def of(cls, **written: Any) -> "Settings":
        """Settings from values spelled as in the TOML file.

        >>> Settings.of(feedback_window="1m").hold
        90000
        """
        return cls(**_convert(written))

    @property
    def model_id(self) -> str | None:
        """Names the source of the basis `model`, whose sums go with it. None where there is no such basis."""
        return "files" if self.model_judgments else self.judge_id

    def section(self, group: type[T]) -> T:
        """These settings, typed as one feature's group of them."""
        assert isinstance(self, group), f"{group.__name__} belongs to no feature in FEATURES"
        return self


SPECS = specs(Settings)


def load(options: Mapping[str, Any], config: str | None, environment: Mapping[str, str]) -> Settings:
    config = config or environment.get(CONFIG_VARIABLE)
    values = _convert(_read_toml(config), f"{config}: ") if config else {}
    values |= _from_environment(environment)
    for name, written in options.items():
        values[name] = _parse(name, written, f"--{name.replace('_', '-')}")
    return Settings(**values)


def _read_toml(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise SettingError(f"{path}: not valid TOML: {error}") from None


def _convert(written: Mapping[str, Any], source: str = "") -> dict[str, Any]:
    values = {}
    for key, value in written.items():
        name, place = _singular(key.replace("-", "_")), source + key
        if name not in SPECS:
            raise SettingError(f"{place}: unknown setting{did_you_mean(key, SPECS)}")
        if name in values:
            raise SettingError(f"{place}: {name} is already set under another spelling")
        values[name] = _parse(name, value, place)
    return values


def _from_environment(environment: Mapping[str, str]) -> dict[str, Any]:
    values = {}
    for variable, written in environment.items():
        if not variable.startswith(PREFIX) or variable == CONFIG_VARIABLE or not written:
            continue
        if (name := _singular(variable.removeprefix(PREFIX).lower())) in SPECS:
            values[name] = _parse(name, written, variable, words=True)
        elif not _set_by_kubernetes(variable):
            known = [PREFIX + name.upper() for name in SPECS]
            raise SettingError(f"{variable}: unknown setting{did_you_mean(variable, known)}")
    return values


def _singular(name: str) -> str:
    """The setting that a plural stands for: a repeated one such as `measure` may be written `measures`."""
    spec = SPECS.get(name.removesuffix("s"))
    return name.removesuffix("s") if name not in SPECS and spec and spec.repeated else name


def _set_by_kubernetes(variable: str) -> bool:
    """A Service named searchmon puts SEARCHMON_SERVICE_HOST, SEARCHMON_PORT and more into every pod."""
    return "_SERVICE_" in variable or "_PORT_" in variable or variable.endswith("_PORT")


def _parse(name: str, written: Any, place: str, *, words: bool = False) -> Any:
    spec = SPECS[name]
    try:
        if words and spec.repeated:
            written = shlex.split(written)
        if name == "window" and isinstance(written, list | tuple):
            written = [window for window in written if window != TOTAL]
        return spec.convert(written)
    except ValueError as error:
        raise SettingError(f"{place}: {error}") from None
