"""Lazy JIT compilation of numeric kernels with Numba, cached on disk."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property, update_wrapper
from types import CodeType
from typing import Any, cast

import numpy as np

_NUMBA_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # These two options remove the branches that prevent vectorisation.
    "fastmath": True,
    "error_model": "numpy",
    # Without inlining, a kernel calls one build of its callee after compiling and another after
    # loading from disk. They sum in different orders, so the first run would differ from the next.
    "forceinline": True,
}


def compile_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate `function` to be compiled on its first call. It takes only positional arguments."""
    return cast(Callable[P, R], update_wrapper(_LazyKernel(function), function))


class _LazyKernel:
    """Defers the slow import of Numba to the first call, which cached work never makes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        # Numba keys its cache by name, and would miss changes in callees and global constants.
        self._function.__qualname__ = f"{self._function.__name__}.{self.digest}"
        try:
            return numba.njit(cache=True, **_NUMBA_OPTIONS)(self._function)
        except RuntimeError:  # No cache directory is writable.
            return numba.njit(**_NUMBA_OPTIONS)(self._function)

    @cached_property
    def digest(self) -> str:
        """A hash of the kernel's bytecode, and of the kernels and constants that it references."""
        hash_inputs = _iter_hash_inputs(self._function.__code__, self._function.__globals__)
        return hashlib.sha256(repr((_NUMBA_OPTIONS, *hash_inputs)).encode()).hexdigest()[:12]

    @property
    def _numba_type_(self) -> Any:
        """Numba's type-inference hook, which lets one kernel call another."""
        return self.dispatcher._numba_type_


def _iter_hash_inputs(code: CodeType, namespace: dict[str, Any]) -> Iterator[object]:
    """Yield the bytecode of `code` and the values that it references in `namespace`."""
    yield code.co_code, code.co_names
    for value in (*code.co_consts, *map(namespace.get, code.co_names)):
        if isinstance(value, CodeType):
            yield from _iter_hash_inputs(value, namespace)
        elif isinstance(value, _LazyKernel):
            yield value.digest
        elif isinstance(value, np.ndarray | np.generic):
            yield value.tobytes()
        elif isinstance(value, int | float | str | tuple | type):
            yield value
