"""A design and a family, to JSON and back. The formula is parsed afresh, like any other."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from iwls.data.columns import Piece
from iwls.design.evaluate import evaluate
from iwls.design.layout import check_size
from iwls.design.learn import learns
from iwls.design.spec import Design, Roles, Variable, fitted_columns
from iwls.design.values import Basis, Learned, State
from iwls.errors import IwlsError
from iwls.families import FAMILIES, Family
from iwls.formula import Call, Expr, Formula, Name, mentioned_names, parse_formula
from iwls.formula.limits import MOST_SPLINE_COLUMNS
from iwls.links import LINKS, Link
from iwls.saved.document import Field, Json, number


def design_to_json(design: Design) -> Json:
    formula = design.formula
    levels = {expr.key: design.variables[expr.key].levels for expr in formula.variables}
    return {
        "formula": formula.text,
        # The text may name columns that no term uses, as in `. - id`.
        "columns": list(
            dict.fromkeys(fitted_columns(formula, design.roles, ()) + mentioned_names(formula.text))
        ),
        "roles": design.roles._asdict(),
        "outcomes": None if design.outcomes is None else list(design.outcomes),
        "levels": {key: list(labels) for key, labels in levels.items() if labels is not None},
        "learned": {call.key: design.learned[call.key] for call in _learning_calls(formula)},
        "names": design.names,
    }


def design_from_json(file: Field) -> Design:
    formula = parse_formula(file["formula"].text(), tuple(file["columns"].texts()))
    roles = Roles(*(file["roles"][role].optional(Field.text) for role in Roles._fields))
    learned = {call.key: _state(call, file["learned"][call.key]) for call in _learning_calls(formula)}
    variables = {expr.key: _variable(expr, file["levels"][expr.key], learned) for expr in formula.variables}
    outcomes = file["outcomes"].optional(Field.labels)
    if outcomes is not None and len(outcomes) != 2:
        file["outcomes"].refuse("two labels")
    design = Design(formula, roles, learned, variables, outcomes)
    check_size(design.coded, [term.label for term in formula.terms], whole=False)
    if design.names != file["names"].texts():
        file["names"].refuse("the coefficients of the formula")
    return design


def _learning_calls(formula: Formula) -> Iterator[Call]:
    for expr in (*formula.variables, *formula.offsets):
        yield from (part for part in expr.walk() if isinstance(part, Call) and learns(part))


def _state(call: Call, field: Field) -> State:
    if call.function == "as.numeric":
        return {"levels": list(field["levels"].labels())}
    if call.function == "cut":
        return {"breaks": field["breaks"].vector(int(call.option("breaks")[0]) + 1).tolist()}
    if call.function in ("bs", "ns"):
        knots, (low, high) = field["knots"].vector().tolist(), field["boundary"].vector(2).tolist()
        edges = [low, *knots, high]
        if not low < high or edges != sorted(edges) or len(knots) > MOST_SPLINE_COLUMNS:
            field["knots"].refuse("in order and within the boundary")
        return {"knots": knots, "boundary": [low, high]}
    state: State = {"center": field["center"].finite(), "scale": field["scale"].finite()}
    if not state["scale"]:
        field["scale"].refuse("other than 0")
    if call.function == "poly":
        degree = int(call.option("degree", 1))
        state |= {
            "alpha": field["alpha"].vector(degree).tolist(),
            "norm2": field["norm2"].vector(degree + 1).tolist(),
        }
        if min(state["norm2"]) <= 0:
            field["norm2"].refuse("positive")
    return state


def _variable(expr: Expr, levels: Field, learned: Learned) -> Variable:
    """A basis is asked for its columns, so that no file can claim more than it has."""
    while isinstance(expr, Call) and expr.function == "I":
        expr = expr.args[0]
    if isinstance(expr, Call) and expr.function in ("poly", "bs", "ns"):
        trial = replace(expr, args=(Name("x"),))
        basis = evaluate(trial, Piece({"x": np.zeros(1)}, 1), {trial.key: learned.get(expr.key, {})})
        assert isinstance(basis, Basis)
        return Variable(None, basis.suffixes)
    labels = levels.optional(Field.labels)
    return Variable(labels) if labels is None or len(labels) > 1 else levels.refuse("two or more labels")


def family_to_json(family: Family) -> Json:
    """A class of the user's is recorded by name only, and marked so that no built-in one stands in for it."""
    return {
        "name": family.name,
        "custom": type(family) is not FAMILIES.get(family.name),
        "link": family.link.name,
        "custom_link": type(family.link) is not type(LINKS.get(family.link.name)),
        "shape": None if family.shape is None else number(family.shape),
        "shape_estimated": family.shape_estimated,
    }


def family_from_json(field: Field, family: Family | None, link: Link | None) -> Family:
    shape = field["shape"].optional(Field.number)
    if field["custom_link"].flag():
        link = link or (family.link if isinstance(family, Family) else None)
        _check_supplied("link", field["link"].text(), link, Link)
    elif link is not None:
        raise IwlsError("its link is built in. Leave out link=.")
    if field["custom"].flag():
        _check_supplied("family", field["name"].text(), family, Family)
    elif family is not None:
        raise IwlsError("its family is built in. Leave out family=.")
    else:
        kind = FAMILIES[field["name"].choice(FAMILIES)]
        # The constructor checks the value, and derives the support from it. Only an estimate is infinite.
        family = kind(**({kind.shape_name: shape} if kind.shape_name and shape != np.inf else {}))  # type: ignore[arg-type]
    assert family is not None
    if (shape is None) != (family.shape_name is None):
        field["shape"].refuse(family.shape_name or "null")
    family = family.with_link(link or field["link"].choice(LINKS))
    return family if shape is None else family.with_shape(shape, field["shape_estimated"].flag())


def _check_supplied(what: str, name: str, given: Family | Link | None, kind: type[Family | Link]) -> None:
    if not isinstance(given, kind) or given.name != name:
        raise IwlsError(
            f"it has the custom {what} {name!r}, and model files hold no code. In Python, pass an object of "
            f"that class: iwls.load(path, {what}=...)."
        )
