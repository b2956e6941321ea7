"""Kernels: numeric functions that run as machine code, or as plain Python while that costs less.

Loading machine code takes a third of a second, and compiling it half a minute. A small input is done sooner
without either. Both ways give the same bits, so a process may change from one to the other between any two
calls. docs/architecture.md says what a kernel must keep to for that.
"""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import FunctionType, ModuleType
from typing import Any, Literal, TypeVar, cast

import numpy as np

from monitor.base import kernel_cache, uncompiled

Function = TypeVar("Function", bound=Callable[..., Any])
Way = Literal["compiled", "if cached", "uncompiled"]

# For how many seconds of uncompiled work it pays to load a kernel from the cache, and to compile it.
_LOAD_FROM, _COMPILE_FROM = 0.4, 10.0
_COMPILE_IF_REPEATED_FROM, _REPEATS = 2.0, 5  # the fifth such run compiles, for the sake of those to come
_SECONDS_PER_BYTE = 1e-6  # of ids and other text, from their hashing to the scores


def kernel(function: Function) -> Function:
    """Mark a function that Python calls. The caller allocates every array."""
    return cast(Function, Kernel(function))


def step(function: Function) -> Function:
    """Mark a function that only kernels call."""
    return cast(Function, _Step(function))


def intrinsic(function: Function) -> Function:
    """Mark a step whose machine code is written by hand, under the same name in intrinsics.py."""
    return cast(Function, _Intrinsic(function))


def prefetching(function: Function) -> Function:
    """Mark a step that does nothing but prefetch. Uncompiled, it is skipped."""
    return with_shortcut(lambda *arguments: None)(step(function))


def with_shortcut(shortcut: Callable[..., Any]) -> Callable[[Function], Function]:
    """Give a kernel or step what to run in place of its loop when uncompiled: one call of numpy, say."""

    def give(marked: Function) -> Function:
        cast(_Step, marked).shortcut = shortcut
        return marked

    return give


def is_cached(marked: Callable[..., Any]) -> bool:
    return cast(Kernel, marked).is_cached


class Work:
    """Decides which way kernels run, from how long this process's input would take uncompiled."""

    def __init__(self) -> None:
        # None leaves it to the input's size.
        self.compiles = {"0": True, "1": False}.get(os.environ.get("NUMBA_DISABLE_JIT", ""))
        self.spent = self._expected = self._foreseen = 0.0
        self._choice = ContextVar[Callable[["Kernel"], Way] | None]("choice", default=None)

    def expect(self, text_bytes: float) -> None:
        """Count input that kernels are about to get. A call cannot change its way once it has begun."""
        self._expected += text_bytes * _SECONDS_PER_BYTE

    def foresee(self, text_bytes: float) -> None:
        """Say how much input there will be in all, so that none of a large one is read uncompiled."""
        self._foreseen = max(self._foreseen, text_bytes * _SECONDS_PER_BYTE)

    @contextlib.contextmanager
    def choosing(self, choose: Callable[["Kernel"], Way]) -> Iterator[None]:
        """Let `choose` decide for the calls of this thread."""
        before = self._choice.set(choose)
        try:
            yield
        finally:
            self._choice.reset(before)

    @property
    def calls_for_compiling(self) -> bool:
        return self._seconds > _COMPILE_FROM if self.compiles is None else self.compiles

    def way_of(self, kernel: "Kernel") -> Way:
        if choice := self._choice.get():
            return choice(kernel)
        if self.calls_for_compiling:
            return "compiled"
        if self.compiles is False or self._seconds < _LOAD_FROM:
            return "uncompiled"
        if not kernel.is_cached and self._seconds > _COMPILE_IF_REPEATED_FROM and self._is_repeated:
            return "compiled"
        return "if cached"

    @property
    def _seconds(self) -> float:
        # The time spent only catches work that the input's size does not show.
        return max(self._expected, self._foreseen, self.spent / 3)

    @functools.cached_property
    def _is_repeated(self) -> bool:
        return kernel_cache.count_miss() % _REPEATS == 0


work = Work()


class _Step:
    def __init__(self, function: Any) -> None:
        self.function = function
        self.shortcut: Callable[..., Any] | None = None

    @functools.cached_property
    def compiled(self) -> Any:
        from monitor.base import compiled

        return (compiled.kernel if callable(self) else compiled.step)(self._bound("compiled"))

    @functools.cached_property
    def uncompiled(self) -> Any:
        return self.shortcut or self._bound("uncompiled")

    def _bound(self, way: Way) -> Any:
        """A copy of the function, whose globals are the steps and constants as they are in this way."""
        function, names = self.function, self.function.__code__.co_names

        def used(scope: dict[str, Any]) -> dict[str, Any]:
            return {name: convert(scope[name]) for name in (*names, "__name__") if name in scope}

        def convert(value: Any) -> Any:
            if isinstance(value, _Step):
                return getattr(value, way)
            if isinstance(value, ModuleType) and value.__name__.startswith("monitor."):
                vars(copy := ModuleType("")).update(used(vars(value)))
                return copy
            if way == "compiled":
                return value
            if value is np:
                return uncompiled.NUMPY_WITH_VIEWS if "view" in names else uncompiled.NUMPY
            return uncompiled.plain(value)

        return FunctionType(function.__code__, used(function.__globals__), None, function.__defaults__)


class _Intrinsic(_Step):
    @functools.cached_property
    def compiled(self) -> Any:
        from monitor.base import intrinsics

        return getattr(intrinsics, self.function.__name__)


class Kernel(_Step):
    def __call__(self, *arguments: Any) -> Any:
        way = work.way_of(self)
        if way == "compiled":
            self.is_cached = True
            return self.compiled(*arguments)
        if way == "if cached" and self.is_cached:
            from monitor.base import compiled

            try:
                with compiled.only_from_cache():
                    return self.compiled(*arguments)
            except compiled.NotInCache:  # it was for another processor, numba or type of argument
                self.is_cached = False
                return self(*arguments)
        started = time.thread_time()
        result = self.uncompiled(*map(uncompiled.plain, arguments))
        work.spent += time.thread_time() - started
        return result

    @functools.cached_property
    def is_cached(self) -> bool:
        return kernel_cache.holds(self.function)
