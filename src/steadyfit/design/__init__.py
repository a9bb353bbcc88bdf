"""From a formula and a data frame to the arrays of a `Sample`, and the same encoding for new rows."""

from steadyfit.design.encoding import Encoded, Encoding
from steadyfit.design.formula import formula_columns
from steadyfit.design.preparation import Prepared, prepare
from steadyfit.design.roles import Roles
from steadyfit.design.tokens import quote

__all__ = ["Encoded", "Encoding", "Prepared", "Roles", "formula_columns", "prepare", "quote"]
