import os
import subprocess
import sys
import threading
import time

import joblib
import numpy as np
import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from steadyfit.errors import InputError
from steadyfit.support.parallel import run_tasks


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_results_are_in_order_and_bit_identical_for_any_n_jobs():
    def long_sum(seed):
        values = np.random.default_rng(seed).normal(size=200_000)
        return seed, values @ values, os.getpid()

    serial = run_tasks(long_sum, range(6), label="Sums")
    spread = run_tasks(long_sum, range(6), n_jobs=2, label="Sums")
    assert [seed for seed, _, _ in spread] == [0, 1, 2, 3, 4, 5]
    assert [total for _, total, _ in spread] == [total for _, total, _ in serial]
    assert {pid for _, _, pid in serial} == {os.getpid()}
    assert os.getpid() not in {pid for _, _, pid in spread}


def test_no_tasks():
    assert run_tasks(abs, [], label="Nothing", progress=True) == []


def test_overlapping_threads_keep_the_blas_limit_and_then_lift_it():
    def threads_after(pause):
        time.sleep(pause)
        return blas_threads()

    with threadpool_limits(2, user_api="blas"), joblib.parallel_config(backend="threading"):
        before = blas_threads()
        assert run_tasks(threads_after, [0.01, 0.1, 0.01], n_jobs=2, label="Threads") == [{1}] * 3
        assert blas_threads() == before


def test_an_error_reaches_the_caller_and_lifts_the_limit():
    before = blas_threads()
    with pytest.raises(ZeroDivisionError):
        run_tasks(lambda value: 1 / value, [1, 0], label="Inverses")
    assert blas_threads() == before


def test_an_active_dask_cluster_is_used_without_n_jobs(dask_client):
    def on_worker(value):
        inner = run_tasks(lambda _: threading.get_ident(), range(2), label="Inner")
        return value**2, os.getpid(), inner == [threading.get_ident()] * 2

    with joblib.parallel_config(backend="dask"):
        squares, pids, stayed = zip(*run_tasks(on_worker, range(5), label="Squares"), strict=True)
        assert set(pids) == set(dask_client.run(os.getpid).values())
    assert squares == (0, 1, 4, 9, 16)
    assert all(stayed)


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), (None, False)])
def test_the_bar_goes_to_standard_error(progress, shown, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    run_tasks(print, ["a", "b"], progress=progress, label="Folds [of 2]")
    captured = capsys.readouterr()
    assert captured.out == "a\nb\n"
    assert ("Folds [of 2]" in captured.err) == shown


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2", True, None])
def test_bad_n_jobs(n_jobs):
    with pytest.raises(InputError, match="n_jobs must be"):
        run_tasks(abs, [1], n_jobs=n_jobs, label="Sizes")


def test_a_serial_run_imports_neither_joblib_nor_rich():
    code = (
        "import sys; from steadyfit.support.parallel import run_tasks;"
        "print(run_tasks(abs, [-1], label=''), {'joblib', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[1] set()"
