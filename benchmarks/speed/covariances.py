"""Restricted likelihood against nlme and lme4, on 2,000 subjects of whom about a third leave early."""

from functools import partial

import numpy as np
import pandas as pd

import steadyfit as sf
from benchmarks.peers.timing import timed
from benchmarks.speed.contest import Answer, Peer, Row, Setup, contest, timed_in_r

SUBJECTS, VISITS = 2_000, 5


def _agree(mine: Answer, theirs: Answer) -> tuple[bool, str]:
    gap = np.abs(mine["estimate"] - theirs["estimate"]).max()
    return bool(gap <= 1e-3), f"estimates within {gap:.1g}"


def _job(setup: Setup, correlation: str, peer: str, jitter: float) -> list[Row]:
    rng = np.random.default_rng(0)
    subject, visit = np.divmod(np.arange(SUBJECTS * VISITS), VISITS)
    time = visit + rng.uniform(0, jitter, len(visit))
    level, slope, arm = rng.normal(0, 2, SUBJECTS), rng.normal(0, 0.7, SUBJECTS), np.arange(SUBJECTS) % 2
    x = np.column_stack((time, arm[subject], time * arm[subject], rng.normal(size=(len(time), 2))))
    y = x.sum(axis=1) + level[subject] + slope[subject] * time + rng.normal(size=len(time))
    seen = visit < rng.geometric(0.1, SUBJECTS)[subject]
    x, y, subject, time = (values[seen] for values in (x, y, subject, time))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y, subject=subject, time=time)

    def ours() -> Answer:
        options = {"subject": "subject", "time": "time", "correlation": correlation, "progress": False}
        fit = sf.fit("y ~ x0 + x1 + x2 + x3 + x4", frame, loss="squared", penalty=None, **options)
        return {"estimate": fit.table()["estimate"].to_numpy()}

    rival = Peer(peer, partial(timed_in_r, setup, peer, x=x, y=y, subject=subject, time=time), 3)
    job = f'`correlation="{correlation}"` by restricted likelihood, {SUBJECTS:,} subjects x {VISITS}'
    return contest(job, partial(timed, ours), [rival], [_agree])


unstructured = partial(_job, correlation="unstructured", peer="gls", jitter=0.0)
random_slope = partial(_job, correlation="random_slope", peer="lmer", jitter=0.9)
