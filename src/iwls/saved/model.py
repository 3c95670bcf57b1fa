"""A solved model and its search, to JSON and back."""

from dataclasses import replace

from iwls.design.spec import Design
from iwls.families import Family
from iwls.model import Finding, Model, Robust
from iwls.saved.document import Field, Json, matrix, number, numbers
from iwls.selection.search import Move, Search, Stage
from iwls.solver.algebra import Covariance
from iwls.solver.solution import Gaps, Limit, Solution

_KNOWN = ("llf", "null_llf", "null_deviance", "pearson")


def without_rows(model: Model) -> Model:
    """The model as a file holds it: with the statistics that need rows computed, and the rows let go."""
    robust = model.robust and model.robust._replace(options=None)
    return replace(model, held=None, robust=robust, known={name: getattr(model, name) for name in _KNOWN})


def without_plan(search: Search | None) -> Search | None:
    """The record of a search, without the rows that repeating it would need."""
    return search and replace(search, plan=None)


def model_to_json(model: Model) -> Json:
    robust = model.robust
    return {
        "method": model.method,
        "nobs": number(model.nobs),
        "dropped": int(model.dropped),
        "statistics": {name: number(getattr(model, name)) for name in _KNOWN},
        "findings": [finding._asdict() for finding in model.findings],
        "solution": _solution_to_json(model.solution),
        "robust": robust and {"label": robust.label, "covariance": _covariance_to_json(robust.covariance)},
    }


def model_from_json(file: Field, design: Design, family: Family) -> Model:
    width, nobs = len(design.names), file["nobs"].finite()
    return Model(
        design,
        _solution(file["solution"], width, family),
        nobs if nobs > 0 else file["nobs"].refuse("positive"),
        file["dropped"].whole(),
        file["method"].choice(("ml", "firth")),
        held=None,
        robust=file["robust"].optional(
            lambda it: Robust(it["label"].text(), _covariance(it["covariance"], width))
        ),
        findings=tuple(Finding(it["topic"].text(), it["message"].text()) for it in file["findings"].items()),
        known={name: file["statistics"][name].number() for name in _KNOWN},
    )


def _solution_to_json(solution: Solution) -> Json:
    assert solution.covariance is not None
    limit = solution.limit
    return {
        "coef": numbers(solution.coef),
        "deviance": number(solution.deviance),
        "rank": int(solution.rank),
        "iterations": int(solution.iterations),
        "converged": bool(solution.converged),
        "shape_error": None if solution.shape_error is None else number(solution.shape_error),
        "edge_rows": int(solution.edge_rows),
        "edge_width": number(solution.edge_width),
        "aliased": solution.aliased and _gaps_to_json(solution.aliased),
        "limit": limit
        and {
            "rows": number(limit.rows),
            "gaps": _gaps_to_json(limit.gaps),
            "directions": matrix(limit.directions),
        },
        "covariance": _covariance_to_json(solution.covariance),
    }


def _solution(field: Field, width: int, family: Family) -> Solution:
    return Solution(
        family,
        field["coef"].vector(width),
        field["deviance"].number(),
        field["rank"].whole(width + 1),
        field["iterations"].whole(),
        converged=field["converged"].flag(),
        covariance=_covariance(field["covariance"], width),
        aliased=field["aliased"].optional(lambda it: _gaps(it, width)),
        limit=field["limit"].optional(
            lambda it: Limit(
                it["directions"].matrix(None, width), it["rows"].finite(), _gaps(it["gaps"], width)
            )
        ),
        edge_rows=field["edge_rows"].whole(),
        edge_width=field["edge_width"].finite(),
        shape_error=field["shape_error"].optional(Field.number),
    )


def _covariance_to_json(covariance: Covariance) -> Json:
    return {"diagonal": numbers(covariance.diagonal), "root": matrix(covariance.root)}


def _covariance(field: Field, width: int) -> Covariance:
    diagonal = field["diagonal"].vector(width, finite=False)
    if (diagonal < 0).any():
        field["diagonal"].refuse("0 or more")
    return Covariance(diagonal, field["root"].matrix(width, None))


def _gaps_to_json(gaps: Gaps) -> Json:
    partners = [list(map(int, columns)) for columns in gaps.partners]
    return {"columns": gaps.columns.tolist(), "partners": partners, "probe": numbers(gaps.probe)}


def _gaps(field: Field, width: int) -> Gaps:
    columns = field["columns"].indices(width)
    partners = tuple(tuple(it.indices(width).tolist()) for it in field["partners"].items(len(columns)))
    return Gaps(columns, partners, field["probe"].vector(width))


def search_to_json(search: Search) -> Json:
    stages = [
        {
            "formula": stage.formula,
            "reached": _move_to_json(stage.reached),
            "candidates": list(map(_move_to_json, stage.candidates)),
        }
        for stage in search.stages
    ]
    return {"criterion": search.criterion, "dropped": int(search.dropped), "stages": stages}


def search_from_json(field: Field) -> Search:
    stages = [
        Stage(it["formula"].text(), _move(it["reached"]), list(map(_move, it["candidates"].items())))
        for it in field["stages"].items()
    ]
    return Search(
        field["criterion"].text(), stages or field["stages"].refuse("filled"), field["dropped"].whole()
    )


def _move_to_json(move: Move) -> list[object]:
    return [move.move, *(value if type(value) is int else number(value) for value in move[1:])]


def _move(field: Field) -> Move:
    name, *values = field.items(len(Move._fields))
    return Move(name.text(), *(it.value if type(it.value) is int else it.number() for it in values))
