"""Curves beside mgcv's and qgam's, on the same replicates. Times mean something only on a quiet machine."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import steadyfit as sf
from benchmarks import prediction
from benchmarks.curves.shapes import COVARIATES, GRID, LABELS, SHAPES, coefficients, study
from benchmarks.markdown_table import markdown_header, markdown_row
from benchmarks.peers.r_bridge import add_rscript_option, call_r
from steadyfit.support.arrays import Floats

SCRIPT = Path(__file__).with_name("peers.R")
BAM, SCAT, QGAM = 1, 2, 3
SIZES = (200, 500, 5000)
Rows = Iterator[list[str]]


class Ours(NamedTuple):
    error: float  # Of `curves()`,
    selected_error: float  # and of the selected model, which predicts.
    labelled: float
    pointwise: float
    simultaneous: float
    seconds: float


def squared_error(curves: Floats, shape: str) -> Floats:
    """Summed over the five coefficients, and averaged along the index."""
    return ((curves - coefficients(shape, GRID)) ** 2).mean(axis=-1).sum(axis=-1)


def ours(rows: pd.DataFrame, shape: str) -> Ours:
    start = time.perf_counter()
    fit = sf.fit("y ~ " + " + ".join(COVARIATES), rows, index="u")
    seconds, table = time.perf_counter() - start, fit.curves(at=GRID)
    both = (own["estimate"].to_numpy().reshape(5, -1) for own in (table, fit.curves(at=GRID, selection="given")))
    truth, varying = SHAPES[shape](GRID), table[table["term"] == "x1"]
    pointwise, band = (
        (varying[f"{kind}_low"] <= truth) & (truth <= varying[f"{kind}_high"]) for kind in ("ci", "band")
    )
    labelled = LABELS.items() <= fit.structure.items()
    return Ours(*(float(squared_error(own, shape)) for own in both), labelled, pointwise.mean(), band.all(), seconds)


def peer(rscript: str, studies: list[pd.DataFrame], shape: str, method: int, k: int) -> tuple[float, float]:
    """The mean error and the median time."""
    found = call_r(
        rscript, SCRIPT, "varying", {"studies": np.stack(studies, 2), "grid": GRID, "method": method, "k": k}
    )
    return float(squared_error(found["curves"].T, shape).mean()), float(np.median(found["seconds"]))


def clean(options: argparse.Namespace) -> Rows:
    yield ["Rows", "Shape", "`curves()`", "Selected model", "Labels right", "Pointwise", "Whole band", "Time"]
    for n_rows in options.rows:
        found = []
        for shape in SHAPES:
            count = options.replicates // (5 if n_rows > 2000 else 1)
            studies = [study(shape, n_rows, options.seed + number) for number in range(count)]
            own = np.array([ours(rows, shape) for rows in studies])
            error, seconds = peer(options.rscript, studies, shape, BAM, options.k)
            found.append([*own[:, :2].mean(axis=0) / error, *own[:, 2:5].mean(axis=0), np.median(own[:, 5]) / seconds])
            yield [f"{n_rows:,}", shape, *_cells(found[-1])]
        yield [f"**{n_rows:,}**", "**Mean**", *(f"**{cell}**" for cell in _cells(list(np.mean(found, axis=0))))]


def _cells(values: list[float]) -> list[str]:
    return [f"{value:{form}}" for value, form in zip(values, [".2f", ".2f", ".0%", ".0%", ".0%", ".2f"], strict=True)]


def spoiled(options: argparse.Namespace) -> Rows:
    yield ["A tenth spoiled in", "Shape", "steadyfit", "mgcv's `scat`", "qgam", "Over the better"]
    for fault in ("response", "leverage"):
        for shape in list(SHAPES)[::3]:
            studies = [study(shape, 500, options.seed + number, fault) for number in range(options.replicates // 10)]
            own = np.mean([ours(rows, shape).error for rows in studies])
            peers = [peer(options.rscript, studies, shape, method, options.k)[0] for method in (SCAT, QGAM)]
            yield [fault, shape, *(f"{error:.3f}" for error in (own, *peers)), f"{own / min(peers):.2f}"]


def public(options: argparse.Namespace) -> Rows:
    yield ["Data", "Rows", "Columns", "Clean, over mgcv's", "Spoiled, over clean", "Time"]
    found = []
    for entry in (entry for entry in prediction.STUDIES if entry.family == "gaussian"):
        if len(table := entry.table()) < 150:
            continue
        fold, rng = np.arange(len(table)) % prediction.FOLDS, np.random.default_rng(0)
        means, seconds = np.empty((2, len(table))), 0.0
        for held in (fold == number for number in range(prediction.FOLDS)):
            start = time.perf_counter()
            fit = sf.fit("y ~ .", table[~held], smooth=True)
            seconds += time.perf_counter() - start
            other = sf.fit("y ~ .", prediction.spoiled(table[~held], "gaussian", rng), smooth=True)
            means[:, held] = fit.predict(table[held]), other.predict(table[held])
        theirs = call_r(
            options.rscript, SCRIPT, "additive", {"x": table.drop(columns="y"), "y": table["y"], "fold": fold}
        )
        own, dirty, mgcv = ((np.vstack((means, theirs["predictions"])) - table["y"].to_numpy()) ** 2).mean(axis=1)
        found.append([own / mgcv, dirty / own, seconds / theirs["seconds"].item()])
        yield [f"`{entry.source}`", f"{len(table):,}", str(table.shape[1] - 1), *(f"{r:.3f}" for r in found[-1])]
    yield ["**Geometric mean**", "", "", *(f"**{mean:.3f}**" for mean in np.exp(np.log(found).mean(axis=0)))]


PARTS: dict[str, Callable[[argparse.Namespace], Rows]] = {"clean": clean, "spoiled": spoiled, "public": public}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rows", nargs="+", type=int, default=SIZES)
    parser.add_argument("--replicates", type=int, default=40, help="a fifth as many above 2,000 rows, a tenth spoiled")
    parser.add_argument("--k", type=int, default=10, help="the size of the peers' bases; 10 is their default")
    parser.add_argument("--seed", type=int, default=5000)
    add_rscript_option(parser)
    options = parser.parse_args()
    warnings.simplefilter("ignore", sf.FitWarning)
    for name in options.parts:
        rows = PARTS[name](options)
        print(markdown_header(next(rows)))
        for row in rows:
            print(markdown_row(row), flush=True)
        print()


if __name__ == "__main__":
    main()
