"""From a formula and a data frame to the arrays of a `Sample`, and the same encoding for new rows."""

from steadyfit.data.encoding import Encoded, Encoding
from steadyfit.data.formulas.formula import formula_columns
from steadyfit.data.formulas.tokens import quote
from steadyfit.data.preparation import Prepared, prepare
from steadyfit.data.roles import Roles

__all__ = ["Encoded", "Encoding", "Prepared", "Roles", "formula_columns", "prepare", "quote"]
