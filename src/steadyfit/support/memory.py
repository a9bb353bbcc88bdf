"""Refuse a model that cannot fit in memory before any of it is built."""

import sys

from steadyfit.errors import InputError

# Asking the system costs more than a small fit, and nothing this small fails.
_ALWAYS_FITS = 32e6


def available_bytes() -> float:
    """Free memory, or what is left under the process's address-space limit if that is less."""
    import psutil

    free = float(psutil.virtual_memory().available)
    if sys.platform == "linux":
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            free = min(free, limit - process.memory_info().vms)
    return free


def require_memory(n_floats: float, what: str, remedy: str) -> None:
    """Raise unless `n_floats` more float64 values fit."""
    needed = 8.0 * n_floats
    if needed > _ALWAYS_FITS and needed > (free := available_bytes()):
        raise InputError(
            f"{what} needs about {needed / 1e9:.2g} GB of memory, and {free / 1e9:.2g} GB is free. {remedy}"
        )
