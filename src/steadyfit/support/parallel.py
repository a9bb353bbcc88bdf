"""Run independent tasks here, on several cores or on a cluster, with the same result everywhere."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from steadyfit.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

_inside_task = ContextVar("inside_task", default=False)


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    *,
    n_jobs: int = 1,
    progress: bool | None = None,
    label: str,
) -> list[Result]:
    """`function(task)` for each task, in order.

    `n_jobs` counts as in joblib: -1 is every core. Left at 1, it gives way to an active
    `joblib.parallel_config`. `progress=None` shows a bar only if standard error is a terminal.
    """
    require_n_jobs(n_jobs)
    nested = _inside_task.get()
    # Nobody can have configured joblib without importing it, so most serial runs skip that import.
    if n_jobs == 1 and (nested or "joblib" not in sys.modules):
        results: Iterable[Result] = (_run_one(function, task) for task in tasks)
    else:
        results = _run_with_joblib(function, tasks, n_jobs)
    if progress is None:
        progress = not nested and sys.stderr is not None and sys.stderr.isatty()
    # Held here too, since OpenBLAS's limit can only be changed by the thread that set it first.
    with _blas.one_thread():
        return _collect_with_bar(results, len(tasks), label) if progress else list(results)


def require_n_jobs(n_jobs: Any) -> None:
    """Refuse anything that is not a number of workers."""
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a whole number of workers, or -1 for every core, not {n_jobs!r}.")


def _run_with_joblib(function: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int) -> Iterator[Result]:
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend()
    parallel = Parallel(
        n_jobs=None if n_jobs == 1 else n_jobs,
        return_as="generator" if backend.supports_return_generator else "list",
        # Numba would compile every kernel again for read-only arrays; copy-on-write ones are writable.
        mmap_mode="c",
    )
    yield from parallel(delayed(_run_one)(function, task) for task in tasks)


def _run_one(function: Callable[[Task], Result], task: Task) -> Result:
    token = _inside_task.set(True)
    try:
        with _blas.one_thread():
            return function(task)
    finally:
        _inside_task.reset(token)


class _BlasLimit:
    """Holds BLAS to one thread, because the number of threads changes how its sums are rounded.

    Tasks may be threads, and a BLAS may have one limit for each thread or one for the process.
    So every holder sets the limit, and the first one's is lifted only when the last one leaves.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._first: Any = None

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        with self._lock:
            limiter = _blas_controller().limit(limits=1)
            if self._holders == 0:
                self._first = limiter
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if limiter is not self._first:
                    limiter.restore_original_limits()
                if self._holders == 0:
                    self._first.restore_original_limits()


_blas = _BlasLimit()


@cache
def _blas_controller() -> Any:
    # A controller sees only the libraries loaded before it, and SciPy has a BLAS apart from NumPy's.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _collect_with_bar(results: Iterable[Result], total: int, label: str) -> list[Result]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Rich would otherwise send whatever is printed meanwhile to standard error too.
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        return list(bar.track(results, total=total, description=escape(label)))
