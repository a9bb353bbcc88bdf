"""Encodings and their matrices as version 0.1.0 gives them. Run in this folder, with that version installed."""

import json
from pathlib import Path

import pandas as pd

from steadyfit.design import Roles, prepare

ROWS = {
    "y": [2.0, 7, 1, 8, 2, 8],
    "x": [3.0, 1, 4, 1, 5, 9],
    "t": [True, False] * 3,
    "dose": [0.1, 0.2, 0.7] * 2,
}
FORMULAS = ["t / x", "I(x > 2):x", "C(dose)", "I(dose > 0.2)", "C(dose * 10)", "(x + t - 1)", "poly(x, 3)"]

frame = pd.DataFrame(ROWS).astype({"dose": "float32"})
encodings = [prepare(f"y ~ {terms}", frame, Roles()).encoding for terms in FORMULAS]
cases = [{"saved": encoding.to_dict(), "x": encoding.encode(frame).x.tolist()} for encoding in encodings]
Path("format_1.json").write_text(json.dumps({"rows": ROWS, "cases": cases}) + "\n")
