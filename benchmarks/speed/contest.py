"""Time steadyfit beside its peers on one job, and count the time only if the answer is as good."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers.r_bridge import MissingPeer, call_r
from steadyfit.support.arrays import Floats

Answer = Mapping[str, Floats]
Timed = tuple[float, Answer]
Check = Callable[[Answer, Answer], tuple[bool, str]]  # Of our answer and the peer's: passed, and the figures.


@dataclass(frozen=True)
class Setup:
    rscript: str
    rscript_grpreg: str
    threads: int
    adelie_python: str
    release: str | None  # A checkout of the released version.
    size: float  # Multiplies the rows and the columns of the everyday jobs.

    def scaled(self, n_rows: int, n_columns: int) -> tuple[int, int]:
        """Many columns stay a multiple of five, which is the size of a group."""
        step = 5 if n_columns > 20 else 1
        return round(n_rows * self.size), step * round(n_columns * self.size / step)


@dataclass(frozen=True)
class Row:
    """One line of the report."""

    job: str
    ours: str = ""
    against: str = ""
    ratio: str = ""
    target: str = ""
    accuracy: str = ""
    verdict: str = ""


@dataclass(frozen=True)
class Peer:
    name: str
    run: Callable[[], Timed]
    target: float | None = None  # How many times as fast steadyfit should be.
    compares_only: bool = False  # The peer may be the more accurate: the figures say by how much.


def timed_in_r(setup: Setup, peer: str, **inputs: Any) -> Timed:
    """R times itself, so that starting it and loading the data do not count."""
    rscript = setup.rscript_grpreg if peer == "grpreg" else setup.rscript
    answer = call_r(rscript, Path(__file__).with_name("peers.R"), f"time_{peer}", inputs, setup.threads)
    return answer.pop("seconds").item(), answer


def no_worse(
    name: str, measure: Callable[[Answer], Any], *, slack: float = 0, floor: float = 0, digits: int = 0
) -> Check:
    """Our `measure`, or each element of it, may exceed neither the peer's by `slack` nor else `floor`."""

    def check(ours: Answer, theirs: Answer) -> tuple[bool, str]:
        mine, rival = measure(ours), measure(theirs)
        shown = digits or (7 if slack else 2)
        passed = np.all(mine <= np.maximum(rival * (1 + slack), floor))
        return bool(passed), f"{name} {np.mean(mine):.{shown}g} against {np.mean(rival):.{shown}g}"

    return check


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def contest(job: str, ours: Callable[[], Timed], peers: Sequence[Peer], checks: Sequence[Check]) -> list[Row]:
    """One row for each peer."""
    seconds, answer = ours()
    rows = []
    for peer in peers:
        known = {"job": job, "ours": f"{seconds:.3g} s", "target": f"{peer.target:g}x" if peer.target else ""}
        try:
            peer_seconds, peer_answer = peer.run()
        except MissingPeer as reason:
            rows.append(Row(**known, against=peer.name, verdict=f"missing: {reason}"))
            continue
        passed, figures = zip(*(check(answer, peer_answer) for check in checks), strict=True)
        known |= {"against": f"{peer.name} {peer_seconds:.3g} s", "accuracy": "; ".join(figures)}
        if all(passed) or peer.compares_only:
            ratio = peer_seconds / seconds
            outcome = verdict(ratio >= peer.target) if peer.target else ""
            rows.append(Row(**known, ratio=f"{ratio:.1f}x", verdict=outcome))
        else:
            rows.append(Row(**known, verdict="**less accurate: not counted**"))
    return rows
