"""Bring a document of an earlier format version up to today's. Its entries are checked afterwards."""

from typing import Any

from steadyfit.data import Encoding
from steadyfit.data.restoration import upgrade_format_1

# Version 1 kept a loss as its display text alone.
_MEANINGS = {
    "robust": "outlying rows lose their weight",
    "squared": "the classical fit, with no protection from outliers",
    "Huber": "large residuals count less",
    "Tukey": "very large residuals do not count",
    "LAD": "least absolute deviations, a model of the median",
    "quantile": "a model of that quantile of the response",
}
_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log"}


def from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    old = document["model"]
    description, layout, uncertainty, rho = old["description"], old["layout"], old["uncertainty"], old["rho"]
    loss, encoding = description["loss"].partition(" ")[0], upgrade_format_1(old["encoding"])
    curves = []
    if layout["basis"] is not None:
        varying = [term.name for term in Encoding.from_dict(encoding).terms if term.columns[0] + 1 in layout["varying"]]
        basis = layout["basis"] | {"period": None, "mixing": [], "extremes": []}
        curves = [{"index": encoding["roles"]["index"], "basis": basis, "terms": ["Intercept", *varying]}]
    return {
        "format": document["format"],
        "format_version": 2,
        "description": {name: value for name, value in description.items() if name != "even_spread"}
        | {
            "study": {},
            "link": _LINKS[description["family"]],
            "loss_meaning": _MEANINGS.get(loss, ""),
            "models_centre": loss != "quantile",
            "n_rejected": None,
            "weight_lost": None,
            "precision_weights": False,
            "curve_df": {},
            "selection_note": "",
        },
        "encoding": encoding,
        "curves": curves,
        "spans": [],
        "bent": [],
        "coef": old["coef"]["values"],
        "structure": [label for _, label in old["structure"]],
        "uncertainty": {"slots": uncertainty["slots"]["values"]}
        | {name: _array(uncertainty[name]) for name in ("root", "plain_root", "df")}
        | {"model_root": None, "model_df": _array(uncertainty["df"]), "joint": True},
        "inference": None,
        "spread": None,
        "uneven": not description["even_spread"],
        "sensitivity": None,
        "statistics": None,
        "tests": _array(document["tests"]),
        "rho": None if rho is None else _array(rho) if isinstance(rho, dict) else {"shape": [], "values": [rho]},
        "path": {name: old[f"path_{name}"]["values"] for name in ("slots", "terms")}
        | {name: _array(old[f"path_{name}"]) for name in ("lambdas", "coef", "sizes", "criterion", "objective", "kkt")}
        | {"chosen": old["path_chosen"]},
    } | {name: old[name] for name in ("names", "lam", "scale", "converged", "kkt", "warnings")}


def _array(old: dict[str, Any]) -> dict[str, Any]:
    return {"shape": old["shape"], "values": old["values"]}
