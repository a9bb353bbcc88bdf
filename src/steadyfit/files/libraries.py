"""Word the failures of the optional file libraries alike."""

from collections.abc import Iterator
from contextlib import contextmanager

from steadyfit.errors import InputError


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(f"Reading {kind} files needs the `files` extra of steadyfit: {error}") from error
    except MemoryError:
        raise
    # Each library has its own errors for a damaged file, with no common base.
    except Exception as error:
        raise InputError(f"This is not a readable {kind} file ({error}). Check its extension.") from error
