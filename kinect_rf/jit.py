"""The one numba decorator. Its on-disk cache is invalidated by any source that a kernel uses.

numba checks only the file that defines a function, so it would keep machine code that was
compiled with an imported constant or an inlined function that has since changed.
"""

import ast
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import caching
from numba.extending import register_jitable

_PACKAGE_DIRECTORY = Path(__file__).parent


@functools.cache
def _find_imported_files(path: Path) -> set[Path]:
    """Return the files of this package that the module at `path` imports at its top level."""
    module_names = [
        name
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith(__package__)
        for name in (str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names))
    ]
    paths = (_PACKAGE_DIRECTORY.joinpath(*name.split(".")[1:]) for name in module_names)
    return {file for stem in paths if (file := stem.with_suffix(".py")).is_file()}


@functools.cache
def compute_source_digest(path: Path) -> str:
    """Hash the module at `path` and every module of this package that it transitively imports."""
    visited, pending = set(), {path}
    while pending:
        visited |= pending
        pending = set().union(*map(_find_imported_files, pending)) - visited
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(visited))).hexdigest()


class _SourceKeyedCache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digest = compute_source_digest(Path(function.__code__.co_filename))
        self._cache_file = caching.IndexDataCacheFile(
            self._cache_path, self._impl.filename_base, digest
        )


def compile_kernel[Function: Callable[..., Any]](
    **options: Any,
) -> Callable[[Function], Function]:
    """Return `numba.njit(**options)` with a cache, without the GIL, and with NumPy's division."""

    def decorate_function(function: Function) -> Function:
        dispatcher = numba.njit(**{"nogil": True, "error_model": "numpy"} | options)(function)
        dispatcher._cache = _SourceKeyedCache(function)
        return cast(Function, dispatcher)

    return decorate_function


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` into each kernel that calls it."""
    return cast(Function, numba.njit(inline="always")(function))


def register_subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call `function`, which stays plain Python for other callers.

    It gets no Python wrapper and no cache entry, so it compiles faster than a kernel.
    """
    return cast(Function, register_jitable(error_model="numpy")(function))
