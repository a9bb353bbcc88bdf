"""Write models.jsonl.xz, in the form of format 1's.

Run it as a module from `tests/`, and never after format 2 changes.
"""

from pathlib import Path

from results.format_1.make import LINEAR, VISITS, write_models

import steadyfit as sf

MODELS = {
    "default": (LINEAR, {}),
    "penalized_index": ("y ~ x1 + x2 + g", {"index": "u"}),
    "date_index": (LINEAR, {"index": "date"}),
    "periodic_index": (LINEAR, {"index": "u", "basis": sf.Spline(period=1)}),
    "own_curves": ("y ~ s(u) + s(u, by=x1) + s(x2) + g + s(w, by=g) + s(x3, period=2)", {}),
    "smooth_and_spans": ("y ~ u + x2 + poly(x1, 2) + bs(w, df=4)", {"smooth": True, "penalty": None}),
    "gamma": ("w ~ x1 + C(g, Sum)", {"family": "gamma"}),
    "negative_binomial": ("count ~ x1 + x2", {"family": "negative_binomial", "offset": "exposure"}),
    "probit_clusters": ("binary ~ x1 + x2", {"family": "binomial", "link": "probit", "cluster": "id"}),
    "random_slope": (LINEAR, {"correlation": "random_slope", "weights": "w", "weight_type": "precision", **VISITS}),
}


if __name__ == "__main__":
    write_models(MODELS, Path(__file__).with_name("models.jsonl.xz"), 2)
