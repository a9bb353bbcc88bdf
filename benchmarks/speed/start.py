"""How long the command line takes to answer, on its first run and afterwards."""

import subprocess
import sys
import sysconfig
import tempfile
import time
from functools import partial
from pathlib import Path

import steadyfit
from benchmarks.peers.r_bridge import thread_environment
from benchmarks.peers.timing import timed
from benchmarks.speed.contest import Row, Setup, verdict

COMMAND = [
    str(Path(sysconfig.get_path("scripts"), "steadyfit")),
    "fit",
    str(Path(steadyfit.__file__).parent / "datasets" / "auto_mpg.csv"),
    "mpg ~ cylinders + displacement + horsepower + weight + acceleration",
    *("--index", "model_year"),
]


def command_line(setup: Setup) -> list[Row]:
    with tempfile.TemporaryDirectory() as empty_cache:
        environment = {**thread_environment(setup.threads), "NUMBA_CACHE_DIR": empty_cache}
        start = time.perf_counter()
        messages = _run(COMMAND, environment)
        first = time.perf_counter() - start
        warm, _ = timed(partial(_run, COMMAND, environment))
        imports, _ = timed(partial(_run, [sys.executable, "-c", "import pandas, numba"], environment))
    announced = "compil" in messages.lower()
    return [
        Row(
            job="`steadyfit fit` on Auto MPG, from its second run",
            ours=f"{warm:.3g} s",
            against=f"`import pandas, numba` {imports:.3g} s",
            ratio=f"{warm / imports:.1f}x",
            target="at most 2.5x",
            verdict=verdict(warm <= 2.5 * imports),
        ),
        Row(
            job="`steadyfit fit` on Auto MPG, compiling on its first run",
            ours=f"{first - warm:.3g} s",
            target="under 15 s, and says so",
            accuracy="says so" if announced else "does not say so",
            verdict=verdict(announced and first - warm < 15),
        ),
    ]


def _run(command: list[str], environment: dict[str, str]) -> str:
    """What the command wrote to standard error."""
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    return finished.stderr
