"""Time a peer in another Python process. `timing.py` is the other end."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers.r_bridge import HERE, MissingPeer, thread_environment
from benchmarks.peers.timing import MISSING_PACKAGE
from steadyfit.support.arrays import Floats


def timed_in_python(
    python: str, peer: str, inputs: Mapping[str, Any], threads: int, first_on_path: Path | None = None
) -> tuple[float, dict[str, Floats]]:
    """The seconds and the answer of `prepare` in the module `peer` of this folder."""
    if shutil.which(python) is None:
        raise MissingPeer(f"{python} was not found")
    path = os.pathsep.join(str(place) for place in (first_on_path, HERE.parents[1]) if place)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "in.npz"), **inputs)
        command = [python, "-m", f"{__package__}.timing", f"{__package__}.{peer}", folder]
        environment = thread_environment(threads) | {"PYTHONPATH": path}
        finished = subprocess.run(command, env=environment, capture_output=True, text=True)
        if finished.returncode == MISSING_PACKAGE:
            raise MissingPeer(finished.stderr.strip().splitlines()[-1])
        if finished.returncode:
            raise RuntimeError(f"{peer} failed:\n{finished.stderr}")
        with np.load(Path(folder, "out.npz")) as stored:
            answer = dict(stored)
    return answer.pop("seconds").item(), answer
