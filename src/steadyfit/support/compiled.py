"""The one decorator for compiled kernels."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Sums may be reordered, which lets them vectorize; infinities and NaN keep their meaning.
_FLAGS = {"reassoc", "contract", "nsz"}


def kernel(function: Callable[..., Any], cache: bool = True) -> Any:
    """Compile on first use. Numba's cache misses edits to a helper in another file: keep helpers close."""
    options: dict[str, Any] = {"fastmath": _FLAGS, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
    try:
        return njit(function, cache=cache, **options)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return njit(function, **options)
