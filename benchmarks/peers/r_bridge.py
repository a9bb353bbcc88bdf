"""Call a function of an R script on NumPy arrays. `r_bridge.R` is the other end."""

import argparse
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.peers.timing import MISSING_PACKAGE
from steadyfit.support.arrays import Floats

HERE = Path(__file__).resolve().parent


class MissingPeer(Exception):
    """A peer is not installed, which a benchmark reports instead of stopping."""


def add_rscript_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rscript", default=os.environ.get("RSCRIPT", "Rscript"), help="default: $RSCRIPT, or Rscript")


def thread_environment(threads: int) -> dict[str, str]:
    """This process's environment, for a child that may use so many threads."""
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
    return {**os.environ, **dict.fromkeys(names, str(threads))}


def call_r(
    rscript: str, script: Path, function: str, inputs: Mapping[str, ArrayLike], threads: int = 1
) -> dict[str, Floats]:
    """The named arrays that `function` of `script` returns for these named arguments."""
    if shutil.which(rscript) is None:
        raise MissingPeer(f"{rscript} was not found")
    with tempfile.TemporaryDirectory() as folder:
        for name, values in inputs.items():
            _write(Path(folder, f"{name}.in"), np.asarray(values, dtype=float))
        command = [rscript, str(HERE / "r_bridge.R"), str(script), function, folder]
        finished = subprocess.run(command, env=thread_environment(threads), capture_output=True, text=True)
        if finished.returncode == MISSING_PACKAGE:
            raise MissingPeer(finished.stderr.strip().splitlines()[-1])
        if finished.returncode:
            raise RuntimeError(f"{function} failed in R:\n{finished.stderr}")
        return {path.stem: _read(path) for path in Path(folder).glob("*.out")}


# A file is all doubles: the number of dimensions, their sizes, and the values in column-major order.
def _write(path: Path, values: Floats) -> None:
    np.concatenate([[values.ndim], values.shape, values.ravel(order="F")]).tofile(path)


def _read(path: Path) -> Floats:
    numbers = np.fromfile(path)
    start = 1 + int(numbers[0])
    return numbers[start:].reshape(numbers[1:start].astype(int), order="F")
