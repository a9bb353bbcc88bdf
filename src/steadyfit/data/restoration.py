"""Read a saved encoding, trusting none of it."""

import math
from dataclasses import fields
from typing import Any

from steadyfit.data.formulas.formula import ExpandedFormula, expand
from steadyfit.data.formulas.nodes import Level, Transformed, walk
from steadyfit.data.matrices.axis import Axis
from steadyfit.data.matrices.evaluation import Learned
from steadyfit.data.matrices.factors import is_categorical, is_flag
from steadyfit.data.matrices.layout import MatrixPlan, lay_out
from steadyfit.data.response import counts_events
from steadyfit.data.roles import Roles
from steadyfit.data.tables.columns import KINDS
from steadyfit.data.tables.dates import is_zone
from steadyfit.errors import InputError
from steadyfit.parts.families import FAMILIES, Family, as_family

Fields = tuple[Roles, tuple[Level, Level] | None, Family, ExpandedFormula, Learned, MatrixPlan, Axis | None]
_FORMAT_1_FAMILIES = {"numeric": "gaussian", "binary": "binomial", "count": "poisson"}


def restore(saved: Any) -> Fields:
    """The fields of an `Encoding`, in order."""
    try:
        return _restore(saved)
    except KeyError as error:
        raise InputError(f"The saved model is damaged: it has no entry {error}.") from None
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"The saved model is damaged: {error}") from None


def upgrade_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Today's form of a format-1 encoding, which gives the same columns as it did.

    In format 1, true and false were one 0/1 column in every interaction, the codes of labelled variables were
    unknown, and float32 columns were widened before any comparison. A kind of response stood for the family.
    """
    upgraded = {**saved, "flags": [], "codes": {}, "stored_precision": False}
    upgraded["family"] = _FORMAT_1_FAMILIES.get(str(upgraded.pop("response", None)))
    if isinstance(roles := saved.get("roles"), dict):
        upgraded["roles"] = {**roles, "trials": None, "cluster": None}
    return upgraded


def _restore(saved: Any) -> Fields:
    _check(isinstance(saved, dict), "encoding")
    if saved.keys().isdisjoint(upgrade_format_1({})):
        saved = upgrade_format_1(saved)
    model = expand(saved["formula"], _items(saved["dot_columns"], (str,), "columns"))
    roles = Roles(*(saved["roles"][role.name] for role in fields(Roles)))
    _check(saved["family"] in FAMILIES, "response")
    family, labels = as_family(saved["family"]), None
    _check(family.labelled == (saved["labels"] is not None), "response")
    _check(not (counts_events(model.response, roles.trials, family) and family.labelled), "response")
    if family.labelled:
        non_event, event = _levels(saved["labels"])
        labels = non_event, event

    learned = _learned(saved, model, roles)
    layout = lay_out(model, learned, n_rows=1)
    _check(list(layout.column_names) == saved["column_names"], "list of coefficients")
    axis = None if roles.index is None else _axis(saved, roles.index, learned.kinds[roles.index])
    return roles, labels, family, model, learned, layout, axis


def _learned(saved: Any, model: ExpandedFormula, roles: Roles) -> Learned:
    """Exactly the entries that the formula needs, so that nothing can be learned anew from later rows."""
    names = (*model.response.columns, *model.predictor_columns, *roles.columns)
    _check(isinstance(saved["stored_precision"], bool), "precision")
    learned = Learned({name: saved["kinds"][name] for name in names}, stored_precision=saved["stored_precision"])
    _check(all(kind in KINDS for kind in learned.kinds.values()), "list of column types")
    learned.flags.update(_items(saved["flags"], (str,), "list of flags"))
    _check(learned.flags <= {f.key for f in model.factors if is_flag(f, learned.kinds)}, "list of flags")
    for name, codes in saved["codes"].items():
        _check(learned.kinds.get(name) == "level", "list of codes")
        numbers = _items(list(codes.values()), (int, float), "list of codes")
        learned.codes[name] = dict(zip(codes, map(float, numbers), strict=True))
    for factor in model.factors:
        if is_categorical(factor, learned.kinds):
            learned.levels[factor.key] = _levels(saved["levels"][factor.key])
    for factor in (model.response, *model.factors):
        for node in walk(factor.node):
            if isinstance(node, Transformed):
                numbers = _items(saved["parameters"][node.key], (int, float), node.key)
                _check(len(numbers) == node.transform.n_parameters, node.key)
                learned.parameters[node.key] = tuple(map(float, numbers))
    return learned


def _axis(saved: Any, name: str, kind: str) -> Axis:
    if kind in ("level", "bool"):
        return Axis(name, kind, _levels(saved["index_levels"]))
    zone = saved["index_zone"]
    _check(is_zone(zone) if kind == "zoned date" else zone is None, "time zone")
    return Axis(name, kind, zone=zone)


def _levels(saved: Any) -> tuple[Level, ...]:
    levels = _items(saved, (str, bool, int, float), "list of levels")
    _check(0 < len(levels) == len(set(levels)), "list of levels")
    return levels


def _items(saved: Any, types: tuple[type, ...], what: str) -> tuple[Any, ...]:
    _check(isinstance(saved, list) and all(type(item) in types for item in saved), what)
    _check(all(math.isfinite(item) for item in saved if isinstance(item, float)), what)
    return tuple(saved)


def _check(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} is not valid.")
