"""Write models.jsonl.xz and rows.csv.

Run it as a module from `tests/`, with the source of commit 84de960 on PYTHONPATH.
Each line holds one model's name, its index, the text that `Fit.save` wrote, and that release's answers.
"""

import json
import lzma
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from results.format_1.questions import answers, typed_rows

import steadyfit as sf

HERE = Path(__file__).parent
LINEAR = "y ~ x1 + x2 + x3"
VISITS = {"subject": "id", "time": "visit"}
CLASSICAL = {"loss": "squared", "penalty": None}
MODELS = {
    "default": (LINEAR, {}),
    "intercept_only": ("y ~ 1", {}),
    "dot": ("y ~ .", {}),
    "spline": (LINEAR, {"index": "u"}),
    "spline_unpenalized": (LINEAR, {"index": "u", "basis": sf.Spline(df=4), "penalty": None}),
    "spline_finer_baseline": (LINEAR, {"index": "u", "basis": sf.Spline(df=4, baseline_df=9)}),
    "spline_factor": ("y ~ x1 + g", {"index": "u", "basis": sf.Spline(df=4), **CLASSICAL}),
    "spline_some_varying": (LINEAR, {"index": "u", "varying": ["x1"], "keep": ["x3"]}),
    "spline_screened": (LINEAR, {"index": "u", "varying": sf.CorrelationScreen(0.4)}),
    "spline_ungrouped": (LINEAR, {"index": "u", "grouped": False}),
    "spline_subjects": (LINEAR, {"index": "visit", "correlation": "ar1", **VISITS}),
    "spline_binomial": ("binary ~ x1 + x2", {"index": "u", "family": "binomial"}),
    "spline_poisson": ("count ~ x1 + x2", {"index": "u", "family": "poisson", "offset": "exposure"}),
    "taylor_centred": (LINEAR, {"index": "u", "basis": sf.Taylor(degree=2, center=True)}),
    "taylor_raw": (LINEAR, {"index": "u", "basis": sf.Taylor(degree=2, center=False), **CLASSICAL}),
    "taylor_ungrouped": (LINEAR, {"index": "u", "basis": sf.Taylor(degree=2, center=False), "grouped": False}),
    "text_index": (LINEAR, {"index": "g"}),
    "ordered_index": (LINEAR, {"index": "grade", **CLASSICAL}),
    "boolean_index": (LINEAR, {"index": "other_flag", **CLASSICAL}),
    **{f"{name}_index": (LINEAR, {"index": name}) for name in ("date", "zoned", "duration")},
    "date_time": (LINEAR, {"subject": "id", "time": "visit_date", "correlation": "ar1"}),
    "two_subject_columns": (LINEAR, {"subject": ["id", "split"]}),
    **{
        f"{name}_{loss}": (LINEAR, {"correlation": name, "loss": loss, **VISITS})
        for name in ("independence", "exchangeable", "ar1", "toeplitz", "unstructured", "auto")
        for loss in ("robust", "squared")
    },
    **{f"loss_{loss}": (LINEAR, {"loss": loss}) for loss in ("squared", "huber", "tukey", "lad")},
    "loss_huber_leverage": (LINEAR, {"loss": sf.Huber(c=2.0), "leverage": True}),
    "loss_quantile": (LINEAR, {"loss": sf.Quantile(0.8)}),
    "loss_quantile_subjects": (LINEAR, {"loss": sf.Quantile(0.3), **VISITS}),
    **{
        f"{family}_{loss}": (f"{response} ~ x1 + x2 + x3", {"family": family, "loss": loss})
        for family, response in (("binomial", "binary"), ("poisson", "count"))
        for loss in ("robust", "squared", "huber")
    },
    "binomial_labels_subjects": ("answer ~ x1 + x2", {"family": "binomial", **VISITS}),
    "binomial_boolean": ("other_flag ~ x1 + x2", {"family": "binomial", **CLASSICAL}),
    "two_valued_gaussian": ("binary ~ x1 + x2", {}),
    "separated": ("split ~ x1 + x2", {"family": "binomial", **CLASSICAL}),
    "separated_default": ("split ~ x1 + x2", {"family": "binomial"}),
    **{
        f"penalty_{name}": (LINEAR, {"penalty": name})
        for name in ("lasso", "elastic_net", "adaptive_lasso", "mcp", "hard", None)
    },
    **{f"criterion_{name}": (LINEAR, {"criterion": name}) for name in ("bic", "aic", "gcv", "cv")},
    "criterion_holdout": (LINEAR, {"criterion": sf.HoldoutAIC(), "loss": "squared"}),
    "fixed_lambda": (LINEAR, {"lam": 0.1, "refit": False}),
    "solver_mm": (LINEAR, {"solver": "mm", "loss": "huber", "lam": [0.3, 0.1]}),
    "solver_anneal": (LINEAR, {"solver": "anneal", "loss": "squared", "lam": 0.1}),
    "weights_offset": (LINEAR, {"weights": "w", "offset": "exposure"}),
    "poisson_weights_offset": ("count ~ x1", {"family": "poisson", "weights": "w", "offset": "exposure", **VISITS}),
    "functions": ("y ~ log(w) + sqrt(u) + exp(x3) + I(x1**2) + I(x1 * x2 > 0) + np.abs(x2)", CLASSICAL),
    "learned_transforms": ("y ~ poly(x1, 3) + bs(w, df=5) + scale(x2) + center(x3)", CLASSICAL),
    "spline_extended": ("y ~ bs(u, df=5, extrapolation='extend') + poly(x1, 2, raw=True)", CLASSICAL),
    "transformed_response": ("log(w) ~ x1 + x2", CLASSICAL),
    "factors": ("y ~ x1 + g + C(visit)", CLASSICAL),
    "factor_interactions": ("y ~ grade * x1 + grade:C(split)", CLASSICAL),
    "factors_ungrouped": ("y ~ x1 + g + C(visit)", {"grouped": False}),
    "boolean_times_number": ("y ~ flag * x2", CLASSICAL),
    "boolean_by_number": ("y ~ flag:x2", CLASSICAL),
    "boolean_by_boolean": ("y ~ x1 + flag:other_flag", CLASSICAL),
    "boolean_by_factor": ("y ~ flag:g", CLASSICAL),
    "redundant_column": ("y ~ x1 + x2 + I(x1 + x2)", CLASSICAL),
    "quoted_name": ("y ~ x1 + `体重 (kg)`", CLASSICAL),
}


def simulated(subjects=40, visits=4):
    rng = np.random.default_rng(1)
    n = subjects * visits
    rows = pd.DataFrame(rng.normal(size=(n, 4)), columns=["x1", "x2", "x3", "体重 (kg)"])
    rows = rows.assign(id=np.repeat(np.arange(subjects), visits), visit=np.tile(np.arange(visits), subjects))
    rows = rows.assign(u=rng.uniform(size=n), w=rng.uniform(0.5, 2, n), exposure=rng.uniform(0, 1, n))
    rows["g"] = rng.choice(["low", "mid", "high"], n)
    eta = 2 * np.sin(4 * rows["u"]) * rows["x1"] + rows["x2"] + np.cos(6 * rows["u"]) + (rows["g"] == "low")
    rows["y"] = eta + 0.4 * rng.normal(size=n) + 0.4 * rng.normal(size=subjects)[rows["id"]]
    rows.loc[[20, 77], "y"] += 15
    rows["binary"] = rng.binomial(1, 1 / (1 + np.exp(-eta)))
    rows["count"] = rng.poisson(np.exp(0.4 * eta + rows["exposure"]))
    return rows.round(3)


def write_models(models, target, version):
    training, asked = typed_rows(simulated()), typed_rows(pd.read_csv(HERE / "rows.csv"))
    warnings.simplefilter("ignore", sf.FitWarning)
    with tempfile.TemporaryDirectory() as folder, lzma.open(target, "wt", encoding="utf-8") as out:
        file = Path(folder) / "model.json"
        for name, (formula, options) in models.items():
            fit = sf.fit(formula, training[["y", "x1", "x2", "g"]] if name == "dot" else training, **options)
            fit.save(file)
            saved, index = file.read_text("utf-8"), options.get("index")
            assert json.loads(saved)["format_version"] == version
            line = {"name": name, "index": index, "saved": saved, "answers": answers(fit, asked, index)}
            print(json.dumps(line), file=out)


def main():
    asked = simulated().iloc[::23].reset_index(drop=True)
    asked.loc[5, "u"], asked.loc[6, "x2"] = 1.2, np.nan  # Beyond the index's range, and incomplete.
    asked.to_csv(HERE / "rows.csv", index=False)
    write_models(MODELS, HERE / "models.jsonl.xz", 1)


if __name__ == "__main__":
    main()
