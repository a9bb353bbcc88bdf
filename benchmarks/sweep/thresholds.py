"""Cases on both sides of each size at which the code changes its method. A new threshold gets a line here."""

from benchmarks.sweep.cases import Case

SUBJECTS = {"subject": "id", "time": "visit"}
INDEX = {"index": "u"}
CLASSICAL = {"loss": "squared", "penalty": None}
BINOMIAL = {"family": "binomial"}
LASSO = {"loss": "squared", "n_lambdas": 10, "standardize": False}
BANDED = ({}, CLASSICAL, BINOMIAL, {"family": "gamma"}, {"loss": "lad"}, {"criterion": "cv"}, SUBJECTS)
LAD = LASSO | {"loss": "lad", "n_lambdas": 4}

# Columns lie two from a threshold, since some count the intercept and some do not.
SMALL = {
    "10 rows for distances": [Case("fit", n, 2, 1) for n in (9, 11)],
    "20 rows with other visits": [Case("fit", n, 2, 1, SUBJECTS, visits=2) for n in (18, 22)],
    "10 and 15 subjects": [Case("fit", 4 * n, 3, 2, SUBJECTS) for n in (9, 11, 16)],
    "80 neighbours, 200 peers": [Case("fit", n, 4, outliers=0.1) for n in (79, 81, 199, 201)],
    "40 spline columns": [Case("fit", n, 2, 2, INDEX) for n in (390, 420)],
    "1,000 rows for separation": [Case("fit", n, 3, 3, BINOMIAL) for n in (999, 1001)],
    "2,000 and 3,000 rows to learn from": [Case("fit", n, 4, outliers=0.1) for n in (1999, 2001, 2999, 3001)],
    "7 columns to start from, 12 to list, 16 to read at once": [Case("fit", 150, p) for p in (5, 9, 14, 18)],
    "12 groups to swap": [Case("fit", 200, 25, k, correlation=0.8) for k in (10, 15)],
    "columns a tenth of the rows": [Case("fit", 150, p, 3, {"loss": "squared"}) for p in (13, 17)],
    "columns a fifth, a half and all of the rows": [Case("fit", 60, p) for p in (10, 14, 28, 32, 58, 62)],
    "30 columns for a kept factor": [Case("path", 100, p, p, LASSO) for p in (27, 32)],
    "30 columns for a quantile": [Case("path", 100, p, 10, LAD) for p in (28, 32)],
    "60 and 100 active columns": [Case("path", 200, p, p, LASSO) for p in (58, 62, 98, 102, 150)],
    "100 active columns in groups": [Case("path", 200, p, p, LASSO, group_size=5) for p in (95, 105)],
    "100 active columns with an index": [Case("fit", 200, p, p // 2, INDEX) for p in (12, 40)],
    "2**17 and 150,000 cells": [Case("path", n, 120, 20, LASSO, correlation=0.9) for n in (1080, 1100, 1230, 1260)],
    "more columns than rows": [Case("path", 50, p, 5, LASSO | {"penalty": "adaptive_lasso"}) for p in (48, 52)],
    "2,000 columns": [Case("path", 40, p, 3, LASSO) for p in (1998, 2002)],
}
# Beyond the limits of a formula, the case is refused.
LARGE = {
    "8 and 20 times in a series": [Case("fit", n, 1, 1, {"time": "day"}) for n in (7, 9, 19, 21)],
    "8 crossed factors": [Case("fit", 3000, 2, 2, terms=":".join(f"f{j}" for j in range(k))) for k in (8, 9)],
    "degree 20": [Case("fit", 400, 2, 2, terms=f"poly(u, {k})") for k in (20, 21)],
    "1,000 spline columns": [Case("fit", 3000, 2, 2, terms=f"bs(u, df={k})") for k in (1000, 1001)],
    "500,000 products": [Case("fit", 100, 1, 1, terms=f"(u + w + offset)**{k}") for k in (11, 12)],
    "20 dimensions of a table": [Case("fit", 200, p, 3, {"weights": "count"}) for p in (18, 22)],
    "20 cells of a file to glance at, 50 rows for its header": [
        Case("fit", n, 2, 2, separator=mark) for n in (19, 21, 48, 51) for mark in ",;"
    ],
    "30,000 cells for a header, 20,000 characters to sniff": [
        Case("path", 60, p, 3, LASSO, separator=",") for p in (3, 20, 580, 620, 5100)
    ],
    "12 curves": [Case("fit", 600, p, p, INDEX | CLASSICAL) for p in (10, 14)],
    "40 estimates, 60 tests": [Case("fit", 400, p, p) for p in (38, 42, 58, 62)],
    "20 and 50 levels": [Case("fit", 600, 3, group_size=k) for k in (19, 21, 49, 51)],
    "100 levels and 20,000 rows for bands": [
        *(Case("fit", 8 * k, 3, 3, options, outliers=0.1, group_size=k) for k in (99, 102, 420) for options in BANDED),
        *(Case("fit", n, 3, 3, options | INDEX, outliers=0.1) for n in (19_990, 20_010) for options in BANDED),
    ],
    "100 rows for each column of leverages": [Case("fit", n, 32, 32, outliers=0.1) for n in (3200, 3400)],
    "1,000 rows and 100 columns for a screened scale": [Case("path", n, 102, 20, {}) for n in (999, 1002)],
    "1,000 units for shared folds": [
        Case("fit", n * visits, 5, 3, options | {"criterion": "cv"}, outliers=0.1)
        for n in (998, 1002)
        for visits, options in ((1, {}), (1, {"loss": "squared"}), (4, SUBJECTS))
    ],
    "1,500 values for a sampled median, 30,000 for compiled products": [
        Case("fit", n, 9, outliers=0.1) for n in (1400, 1600)
    ],
    "48 columns for compiled products": [Case("fit", 1500, p, 10, outliers=0.1) for p in (46, 50)],
    "20 rows at one value": [Case("fit", 4 * n, 2, 2, {"index": "visit"}, outliers=0.1) for n in (19, 21)],
    "20 levels of an index": [Case("fit", 600, 2, 2, {"index": "g"}, group_size=k) for k in (19, 21)],
    "120 columns to start from": [Case("fit", 800, p, p, outliers=0.1) for p in (118, 122)],
    "200 columns for the scale": [Case("fit", 1200, p, p) for p in (198, 202)],
    "300 columns for separation": [Case("fit", 900, p, p, BINOMIAL | CLASSICAL) for p in (298, 302)],
    "400 columns for distances and swaps": [Case("fit", 2100, p, p) for p in (398, 402, 430)],
    "400 pivots": [Case("path", n, 100, 60, LAD) for n in (150, 2000)],
    "2,000 columns for redundancy": [Case("fit", 2100, p, 5) for p in (1998, 2002)],
    "10,000 columns": [Case(call, 100, 10_000, 5) for call in ("fit", "path")],
    "200 distinct times": [
        Case("fit", 30 * k, 3, 3, SUBJECTS | {"correlation": "toeplitz"}, visits=k) for k in (199, 201)
    ],
    "20,000 points to plot": [Case("fit", n, 3) for n in (19_000, 25_000)],
    "2**17, 2**20 and 2**21 cells": [Case("fit", n, 49, 30, SUBJECTS) for n in (2500, 2800, 20_000, 22_000, 43_000)],
    "4,000,000 and 2**22 cells": [Case("fit", n, 49, 30, SUBJECTS) for n in (68_000, 82_000, 90_000, 150_000)],
}
