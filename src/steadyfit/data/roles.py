"""The columns that a model uses outside its formula."""

from dataclasses import dataclass
from numbers import Integral

from steadyfit.errors import InputError


@dataclass(frozen=True)
class Roles:
    """Column names by role. An integer label stands for its text, as it does in a formula."""

    index: str | None = None
    subject: tuple[str, ...] = ()
    time: str | None = None
    weights: str | None = None
    offset: str | None = None
    trials: str | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        for role in ("index", "time", "weights", "offset", "trials", "cluster"):
            if (name := getattr(self, role)) is not None:
                object.__setattr__(self, role, _column_name(role, name))
        given: object = () if self.subject is None else self.subject
        names = given if isinstance(given, tuple | list) else (given,)
        object.__setattr__(self, "subject", tuple(dict.fromkeys(_column_name("subject", n) for n in names)))

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that has a role."""
        names = (self.index, *self.subject, self.time, self.weights, self.offset, self.trials, self.cluster)
        return tuple(name for name in names if name is not None)


def _column_name(role: str, name: object) -> str:
    if isinstance(name, bool) or not isinstance(name, str | Integral):
        raise InputError(f"{role} must be the name of a column in the data, not a {type(name).__name__}.")
    return str(name)
