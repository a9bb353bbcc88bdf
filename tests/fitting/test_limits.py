"""What cannot fit in memory is refused before it is built."""

import subprocess
import sys

import pytest

UNDER_A_CAP = """
import resource, warnings
import numpy as np, pandas as pd, psutil
import steadyfit as sf

warnings.simplefilter("ignore")
rng, n = np.random.default_rng(0), 120_000
data = pd.DataFrame(rng.normal(size=(n, 22))).add_prefix("x").rename(columns={"x0": "y", "x1": "u"})
rows = np.arange(n)
visits = data.assign(id=rows // 200, t=rows % 200, moment=rows, site=pd.Categorical(rows % 400))
sf.fit("y ~ x2", visits[:4000], subject="id", time="t", correlation="ar1")
cap = psutil.Process().memory_info().vms + 400_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

for formula, table, options in [
    ("y ~ .", data, dict(index="u", basis=sf.Spline(df=40))),
    ("y ~ x2 + x3", visits, dict(index="site")),
    ("y ~ x2", visits, dict(subject="id", time="t", correlation="unstructured")),
    ("y ~ x2", visits, dict(subject="id", time="moment", correlation="unstructured")),
    ("y ~ x2", visits.assign(id=rows // 30_000), dict(subject="id", time="moment", correlation="ar1")),
]:
    try:
        print("converged", sf.fit(formula, table, **options).converged)
    except sf.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the address-space limit is read on Linux only")
def test_under_a_memory_cap_large_models_are_refused_and_long_subjects_fit():
    output = subprocess.check_output([sys.executable, "-c", UNDER_A_CAP], text=True)
    *too_large, too_many_times, long_subjects = output.splitlines()
    assert ["GB of memory" in line for line in too_large] == [True] * 3
    assert "120,000" in too_many_times
    assert long_subjects == "converged True"
