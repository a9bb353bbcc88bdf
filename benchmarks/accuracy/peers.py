"""The peers of the accuracy benchmark, and a cache of their slopes. None of them can use the correlation."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import huber
from scipy.stats import median_abs_deviation

from benchmarks.peers.r_bridge import call_r
from benchmarks.peers.skglm_path import HUBER_C, skglm_path
from steadyfit.simulation import Replicate
from steadyfit.support.arrays import Floats

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / "build" / "accuracy"

# A peer's cache is named after this text, so rewording it runs that peer again.
PEER_SETTINGS = {
    "rlars": "robustHD's robust LARS with MM refits, at most 10 steps, BIC",
    "sparseLTS": (
        "robustHD's reweighted sparse LTS, BIC over 8 lambdas from 0.3 to 0.01 of the largest, "
        "100 starts (with p > n: 5 lambdas from 0.2 to 0.05, 50 starts)"
    ),
    "lmrob": "robustbase's MM estimator on every column, with its defaults; it needs n > p",
    "skglm": (
        "Huber loss with MCP, 30 lambdas, extended BIC; "
        "run three times, each with the error scale from the residuals of the last"
    ),
    "glmnet": "least-squares lasso, the best lambda in 5-fold cross-validation",
    "conquer": "smoothed median regression with SCAD, the best of 20 lambdas in 5-fold cross-validation",
}


def applies(peer: str, replicate: Replicate) -> bool:
    return peer != "lmrob" or len(replicate.data) > len(replicate.beta)


def peer_slopes(peer: str, scenario: str, replicates: Sequence[Replicate], rscript: str) -> list[Floats]:
    """The peer's slopes for each replicate, NaN where it failed. Only new data sets are fitted."""
    folder = CACHE / scenario / f"{peer}-{_digest(PEER_SETTINGS[peer].encode())}"
    tables = [np.ascontiguousarray(each.data[["y", *each.columns]]) for each in replicates]
    files = [folder / f"{_digest(table.tobytes())}.npy" for table in tables]
    new = {file: table for file, table in zip(files, tables, strict=True) if not file.exists()}
    if new:
        unseen = list(new.values())
        fitted = map(_fit_skglm, unseen) if peer == "skglm" else _fit_in_r(peer, unseen, rscript)
        for file, slopes in zip(new, fitted, strict=True):
            _store(file, slopes)
    return [np.load(file) for file in files]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _store(file: Path, slopes: Floats) -> None:
    # Renamed into place, so that an interrupted run leaves no half-written answer.
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".draft.npy")
    np.save(draft, slopes)
    draft.replace(file)


def _fit_in_r(peer: str, tables: Sequence[Floats], rscript: str) -> Floats:
    padded = np.full((max(map(len, tables)), tables[0].shape[1], len(tables)), np.nan)
    for position, table in enumerate(tables):
        padded[: len(table), :, position] = table
    return call_r(rscript, HERE / "peers.R", f"fit_{peer}", {"y": padded[:, 0], "x": padded[:, 1:]})["slopes"]


def _fit_skglm(table: Floats) -> Floats:
    """skglm has neither an error scale nor a criterion, so this supplies the usual ones."""
    y, x = table[:, 0] - np.median(table[:, 0]), table[:, 1:]
    n, p = x.shape
    spread = x.std(axis=0)
    x = np.asfortranarray((x - x.mean(axis=0)) / spread)
    residuals = y
    for _ in range(3):
        scale = median_abs_deviation(residuals, scale="normal")
        response = y / scale
        largest = np.abs(x.T @ np.clip(response, -HUBER_C, HUBER_C)).max() / n
        lambdas = largest * np.geomspace(1, 0.01 if n > p else 0.1, 30)
        intercepts, coef = skglm_path(x, response, lambdas, "huber", "mcp", tol=1e-4)
        misses = response - intercepts[:, None] - coef @ x.T
        sizes = np.count_nonzero(coef, axis=1)
        criterion = n * np.log(huber(HUBER_C, misses).mean(axis=1)) + sizes * np.log(n * p**2)
        best = np.argmin(np.where(sizes <= n / 4, criterion, np.inf))
        residuals = scale * misses[best]
    return scale * coef[best] / spread
