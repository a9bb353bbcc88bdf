"""The rule for timing. It imports nothing of steadyfit, so that peers in other environments can follow it too.

As a command, `python -m benchmarks.peers.timing MODULE FOLDER` times a peer on the arrays in that folder.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

# If this variable is set, everyone counts processor time. Child processes, R included, inherit it.
CPU_TIME = "STEADYFIT_BENCHMARK_CPU_TIME"
MISSING_PACKAGE = 3  # An exit status.
_SLOW_SECONDS = 2


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Median seconds after a warm-up, and the result. Slow work runs once, quick work 3 to 15 times."""
    clock = time.process_time if os.environ.get(CPU_TIME) else time.perf_counter
    result = work()
    seconds: list[float] = []
    while not seconds or (seconds[0] < _SLOW_SECONDS and len(seconds) < 15 and (len(seconds) < 3 or sum(seconds) < 1)):
        start = clock()
        result = work()
        seconds.append(clock() - start)
    return median(seconds), result


def _main(module: str, folder: str) -> None:
    try:
        peer = importlib.import_module(module)
    except ImportError as error:
        print(error, file=sys.stderr)
        sys.exit(MISSING_PACKAGE)
    work, answer = peer.prepare(**np.load(Path(folder, "in.npz")))
    seconds, result = timed(work)
    np.savez(Path(folder, "out.npz"), seconds=seconds, **answer(result))


if __name__ == "__main__":
    _main(*sys.argv[1:])
