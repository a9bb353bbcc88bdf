"""How the default fit's time and memory grow to a million rows. Each size gets a fresh process."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import steadyfit as sf
from benchmarks.peers.r_bridge import thread_environment
from benchmarks.speed.contest import Row, Setup, verdict
from benchmarks.speed.data import repeated_visits

SUBJECTS, VISITS, COLUMNS = 200_000, 5, 50
# Linux keeps an exact peak there. getrusage's would include the parent's memory at the fork.
STATUS = Path("/proc/self/status")


def million_rows(setup: Setup) -> list[Row]:
    tenth, whole = _in_subprocess(setup, SUBJECTS // 10, 3), _in_subprocess(setup, SUBJECTS, 3)
    job = "Default tuned fit, 1,000,000 x 50 in 200,000 subjects"
    growth = whole["seconds"] / tenth["seconds"]
    found = bool(tenth["found"] and whole["found"])
    time_row = Row(
        job=f"{job}: time",
        ours=f"{whole['seconds']:.3g} s",
        against=f"a tenth of it {tenth['seconds']:.3g} s",
        ratio=f"{growth:.1f}x",
        target="at most 12x",
        accuracy="the true model" if found else "a wrong model",
        verdict=verdict(found and growth <= 12),
    )
    if not STATUS.exists():
        return [time_row, Row(f"{job}: peak memory", verdict="measured only on Linux")]
    design = 8 * SUBJECTS * VISITS * COLUMNS
    memory_row = Row(
        job=f"{job}: peak memory beyond the data frame",
        ours=f"{whole['peak'] / 1e6:.0f} MB",
        against=f"design matrix {design / 1e6:.0f} MB",
        ratio=f"{whole['peak'] / design:.2f}x",
        target="below 3x",
        verdict=verdict(whole["peak"] < 3 * design),
    )
    return [time_row, memory_row]


def _in_subprocess(setup: Setup, subjects: int, repeats: int) -> dict[str, float]:
    command = [sys.executable, "-m", __name__, str(subjects), str(repeats)]
    return json.loads(subprocess.check_output(command, env=thread_environment(setup.threads)))


def _memory(field: str) -> int:
    line = re.search(rf"{field}:\s*(\d+) kB", STATUS.read_text()) if STATUS.exists() else None
    return 1024 * int(line[1]) if line else 0


def _measure(subjects: int, repeats: int) -> dict[str, float]:
    """The peak is what the fit adds to an interpreter that holds the libraries and the user's frame."""
    options = {"subject": "subject", "progress": False}
    sf.fit("y ~ .", repeated_visits(2_000, VISITS, COLUMNS).frame(), **options)
    data = repeated_visits(subjects, VISITS, COLUMNS)
    frame = data.frame()
    idle = _memory("VmRSS")
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        coef = sf.fit("y ~ .", frame, **options).coef
        seconds.append(time.perf_counter() - start)
    found = ((coef[data.columns] != 0) == (data.beta != 0)).all()
    return {"seconds": median(seconds), "peak": _memory("VmHWM") - idle, "found": bool(found)}


if __name__ == "__main__":
    print(json.dumps(_measure(*map(int, sys.argv[1:]))))
