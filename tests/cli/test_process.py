"""What shows only in a process of its own: imports, signals and pipes."""

import os
import signal
import subprocess
import sys

import numba
import pytest

import steadyfit as sf
from steadyfit.cli.compiling import announcing_compilation

COMMAND = [sys.executable, "-m", "steadyfit"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="Needs POSIX signals and pipes.")


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "steadyfit", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_and_fit_import_only_what_they_need():
    assert not imported_by("fit", "--help") & {"numpy", "pandas", "numba"}
    needless = {"matplotlib", "sklearn", "formulaic", "scipy.stats", "joblib", "rich", "jinja2"}
    assert not imported_by("fit", "data.csv", "y ~ x + site") & needless


def test_version_and_help(run):
    assert run("--version").out == f"steadyfit {sf.__version__}\n"
    for command in ("fit", "predict", "explore", "simulate"):
        assert "Examples" in run(command, "--help").out


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double = numba.njit(lambda x: 2 * x)
    for expected in (1, 0):
        with announcing_compilation():
            double(1), double(1.0)
        assert capsys.readouterr().err.count("Compiling") == expected


@posix_only
def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "--version"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@posix_only
@pytest.mark.parametrize("n_jobs", ["1", "2"])
def test_ctrl_c_ends_quietly(n_jobs):
    process = subprocess.Popen(
        [*COMMAND, "simulate", "--progress", "--n-jobs", n_jobs, "--output", "study.csv"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"FORCE_COLOR": "1", "TERM": "xterm"},
        start_new_session=True,
        # A test run in the background may have inherited "ignore".
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    shown = b""
    while shown.count(b"Simulating") < 4 and (more := process.stderr.read1()):
        shown += more
    os.killpg(process.pid, signal.SIGINT)  # As a terminal does: to the workers too.
    out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (130, b"")
    assert b"Traceback" not in err and b"Warning" not in err
    assert not os.path.exists("study.csv")
