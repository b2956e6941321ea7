"""Compiles kernels with numba. Importing it is slow, so jit.py waits until it must."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numba
from numba.core import event

from monitor.base import kernel_cache

# Without numba's runtime a kernel cannot allocate, and passing it an array costs no reference count.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_CONFIGURING = threading.Lock()
_MAY_COMPILE = ContextVar("may_compile", default=True)


def kernel(function: Callable[..., Any]) -> Any:
    with _CONFIGURING:
        configured = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(kernel_cache.folder_of(function))
        try:
            dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
        except RuntimeError:  # no folder is writable, so every start compiles
            return _for_any_constant(numba.njit(**_OPTIONS)(function))
        finally:
            numba.config.CACHE_DIR = configured
    # Numba sets up its whole compiler before it loads machine code. That takes longer than the loading, and
    # kernels need none of it. With a numba that has other private names, only the time is lost.
    with contextlib.suppress(AttributeError):
        dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return _for_any_constant(dispatcher)


def step(function: Callable[..., Any]) -> Any:
    return _for_any_constant(numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def _for_any_constant(dispatcher: Any) -> Any:
    """Numba would compile a function anew for each constant that it is called with."""
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda types, named: template(
        tuple(map(numba.types.unliteral, types)), named
    )
    return dispatcher


class NotInCache(Exception):
    pass


@contextlib.contextmanager
def only_from_cache() -> Iterator[None]:
    """A kernel that this thread would have to compile raises NotInCache, before it has done anything."""
    before = _MAY_COMPILE.set(False)
    try:
        yield
    finally:
        _MAY_COMPILE.reset(before)


class _BeforeCompiling(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if not _MAY_COMPILE.get():
            raise NotInCache
        if started.data["dispatcher"].py_func.__module__.startswith("monitor."):
            kernel_cache.tell_of_compiling()

    def on_end(self, ended: Any) -> None:
        """Numba requires the method."""


event.register("numba:compile", _BeforeCompiling())
