"""The one decorator for compiled kernels, and their cache on disk."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from steadyfit.support.arrays import Floats

# Sums may be reordered, which lets them vectorize; infinities and NaN keep their meaning.
_FLAGS = {"reassoc", "contract", "nsz"}
_OPTIONS: dict[str, Any] = {"fastmath": _FLAGS, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_DIGEST_BYTES = 32


class _CheckedFiles:
    """One file for each signature, used only if its checksum is right.

    Numba's own files have no checksum, and damaged machine code can end the process.
    """

    def __init__(self, stem: Path, source_stamp: Any) -> None:
        self._stem, self._source_stamp = stem, source_stamp

    def load(self, key: Any) -> Any:
        content = self._file(key).read_bytes()
        digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        return pickle.loads(payload) if digest == self._digest(key, payload) else None

    def save(self, key: Any, compiled: Any) -> None:
        payload = dumps(compiled)
        self._file(key).write_bytes(self._digest(key, payload) + payload)

    def _file(self, key: Any) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _digest(self, key: Any, payload: bytes) -> bytes:
        """It covers the source and Numba's version too, so an outdated file fails like a damaged one."""
        return hashlib.sha256(repr((key, self._source_stamp, numba.__version__)).encode() + payload).digest()


class _OptionalCache(FunctionCache):
    """A cache whose failures cost only the time to compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file: Any = _CheckedFiles(stem, self._impl.locator.get_source_stamp())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def for_kernel(values: Floats) -> Floats:
    """As writable floats in row order. Any other layout would compile a kernel once more."""
    values = np.ascontiguousarray(values, float)
    return values if values.flags.writeable else values.copy()


def inlined(function: Callable[..., Any]) -> Any:
    """A helper of kernels that is too small to repay a call, which counts the references of every array passed."""
    return numba.njit(function, forceinline=True, **_HELPER_OPTIONS)


def helper(function: Callable[..., Any]) -> Any:
    """For kernels alone to call, which spares compiling a way in from Python."""
    return numba.njit(function, **_HELPER_OPTIONS)


def kernel(function: Callable[..., Any], cache: bool = True) -> Any:
    """Compile on first use. The cache misses edits to a helper in another file: keep helpers close."""
    compiled: Any = numba.njit(function, **_OPTIONS)
    if cache:
        with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
            compiled._cache = _OptionalCache(function)
    return compiled
