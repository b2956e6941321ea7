"""Live search quality. The names below are the Python API; see docs/python.md."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from monitor.api.evaluation import Evaluation, evaluate
    from monitor.api.judgments import Judgments
    from monitor.api.metric import Metric
    from monitor.base.errors import SettingError, UserError

__all__ = ["Evaluation", "Judgments", "Metric", "SettingError", "UserError", "evaluate"]

# Each is imported on first use: numba and river take seconds, and `searchmon --help` comes through here.
_HOMES = {
    "Evaluation": "api.evaluation",
    "Judgments": "api.judgments",
    "Metric": "api.metric",
    "SettingError": "base.errors",
    "UserError": "base.errors",
    "evaluate": "api.evaluation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
