"""Compiles kernels with numba, and keeps the machine code between runs."""

import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from monitor\.(?!settings)([\w.]+) import (.*)", re.MULTILINE)
# Without numba's runtime a kernel cannot allocate, and passing it an array costs no reference count.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The caller allocates every array."""
    configured = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_root(configured) / _digest(Path(function.__code__.co_filename)))
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable, so every start compiles
        return cast(Function, numba.njit(**_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = configured


def step(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


@functools.cache
def _cache_root(configured: str) -> Path:
    if configured:
        return Path(configured)
    if os.access(_PACKAGE, os.W_OK):
        return _PACKAGE / "__pycache__" / "kernels"
    return platformdirs.user_cache_path("searchmon") / "kernels"


@functools.cache
def _digest(module: Path) -> str:
    """Numba notices edits to a kernel's own file only, but compiles in whatever that file imports."""
    source = module.read_text(encoding="utf-8")
    names = [
        name
        for home, taken in _IMPORT.findall(source)
        for name in (home, *(f"{home}.{each}" for each in taken.split(", ")))  # those may be modules too
    ]
    imported = (_PACKAGE / f"{name.replace('.', '/')}.py" for name in names)
    parts = [source, *(_digest(path) for path in imported if path.exists())]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("monitor."):
            self.given = True
            logging.getLogger(__name__).info("compiling kernels for this machine; later runs skip this")

    def on_end(self, ended: Any) -> None:
        """Numba requires the method."""


event.register("numba:compile", _CompileNotice())
