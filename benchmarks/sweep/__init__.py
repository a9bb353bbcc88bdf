"""Fits of many shapes and options, each checked for crashes and for optimality. The tests run a slice."""

import sys
from pathlib import Path

# The optimality conditions are those of the tests. `import tests` would find a dependency's package of that name.
sys.path.append(str(Path(__file__).parents[2] / "tests"))
