"""Says where the machine code of kernels is kept between runs."""

import contextlib
import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent.parent
# Settings are left out: kernels get them as arguments, and a new option should not recompile everything.
# So is jit.py, which only decides when to compile.
_IMPORT = re.compile(r"^from (monitor\b(?!\.settings|\.base\.jit)[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def folder_of(function: Callable[..., Any]) -> Path:
    return _root() / _key(Path(function.__code__.co_filename))


def holds(function: Callable[..., Any]) -> bool:
    """Whether numba has written an index for the function. Only loading tells if the code fits."""
    module = function.__module__.rpartition(".")[2]
    return any(folder_of(function).glob(f"*/{module}.{function.__qualname__}-*.nbi"))


def is_writable() -> bool:
    with contextlib.suppress(OSError):
        _root().mkdir(parents=True, exist_ok=True)
    return os.access(_root(), os.W_OK)


@functools.cache
def tell_of_compiling() -> None:
    """Once, so that a slow start does not look like a hang."""
    logging.getLogger(__name__).info("compiling kernels for this machine; later runs skip this")


def count_miss() -> int:
    """Note a run that would have been far quicker with the cache filled. Returns how many there have been."""
    with contextlib.suppress(OSError):
        if is_writable():
            with (_root() / "misses").open("ab") as tally:
                tally.write(b".")
                return tally.tell()
    return 1  # nothing can be kept, so every run is the first


@functools.cache
def _root() -> Path:
    if configured := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(configured)
    if os.access(_PACKAGE, os.W_OK):
        return _PACKAGE / "__pycache__" / "kernels"
    import platformdirs  # slow to import, and seldom needed

    return platformdirs.user_cache_path("searchmon") / "kernels"


@functools.cache
def _key(module: Path) -> str:
    """A digest of what numba compiles into a module's kernels, but leaves out of its own cache's key.

    That is whether bounds are checked, and the source of all that the module imports, directly or not.
    """
    digest = hashlib.sha256(b"checked" if os.environ.get("NUMBA_BOUNDSCHECK") == "1" else b"unchecked")
    files = [module, _PACKAGE / "base" / "compiled.py", _PACKAGE / "base" / "intrinsics.py"]
    seen = set(files)
    for file in files:  # the list grows, and takes each file once, so a circle of imports ends
        source, imported = _source_and_imports(file)
        digest.update(source)
        files += [each for each in imported if each not in seen]
        seen.update(imported)
    return digest.hexdigest()[:16]


@functools.cache
def _source_and_imports(module: Path) -> tuple[bytes, list[Path]]:
    """A module's source, and the files of this package that it imports at its top level.

    A regular expression finds them, because parsing every file a second time would slow each start.
    """
    source = module.read_bytes()
    stems = dict.fromkeys(
        f"{_PACKAGE.parent}/{name.replace('.', '/')}"
        for home, taken in _IMPORT.findall(source.decode())
        for name in (home, *(f"{home}.{each}" for each in re.findall(r"\w+", taken)))  # may be modules too
    )
    files = (stem + ending for stem in stems for ending in (".py", "/__init__.py"))
    return source, [Path(file) for file in files if os.path.exists(file)]
