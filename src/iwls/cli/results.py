"""What `iwls fit` found, part by part, as text and as JSON."""

import json
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from iwls.cli.messages import reworded
from iwls.display.tables import text_table
from iwls.fit import Fit
from iwls.fitted import model_of

_STATISTICS = (
    "formula terms nobs df_model df_resid deviance null_deviance pearson_chi2 scale llf aic bic n_iter "
    "converged separated boundary cov_type"
)


class Result(NamedTuple):
    """One part of the output. Only the form that was asked for is computed."""

    text: Callable[[], str]
    fields: Callable[[], dict[str, Any]]


def write_text(results: Iterable[Result]) -> None:
    print("\n\n".join(result.text() for result in results))


def write_json(results: Iterable[Result]) -> None:
    fields = {name: value for result in results for name, value in result.fields().items()}
    print(json.dumps(_plain(fields), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN or infinity: they become null, and the strings `inf` and `-inf`."""
    if isinstance(value, pd.DataFrame):
        value = (value if isinstance(value.index, pd.RangeIndex) else value.reset_index()).to_dict("records")
    if isinstance(value, dict | pd.Series):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def table_result(key: str, title: str, table: pd.DataFrame) -> Result:
    shown = text_table(table, index=not isinstance(table.index, pd.RangeIndex))
    return Result(lambda: f"{title}\n{shown}", lambda: {key: table})


def summary_result(fit: Fit, alpha: float) -> Result:
    def text() -> str:
        summary = fit.summary(alpha)
        summary.notes[:] = map(reworded, summary.notes)
        return str(summary)

    def fields() -> dict[str, Any]:
        model = model_of(fit)
        found = {name: getattr(fit, name) for name in _STATISTICS.split()} | _family(fit)
        if model.solution.shape_error is not None:
            found[f"{model.family.shape_name}_se"] = model.solution.shape_error
        return found | {
            "method": model.method,
            "event": model.design.outcomes and model.design.outcomes[1],
            "dropped": model.dropped,
            "coefficients": fit.tidy(alpha=alpha),
            "findings": [{"topic": topic, "message": reworded(message)} for topic, message in model.findings],
        }

    return Result(text, fields)


def _family(fitted: Any) -> dict[str, Any]:
    family = fitted.family
    shape = {} if family.shape_name is None else {family.shape_name: family.shape}
    return {"family": family.name, "link": family.link.name, **shape}


def search_result(fit: Fit) -> Result:
    search = fit.search
    path = search.path.rename(columns={"value": search.criterion})
    formats = {"df": ".0f", "deviance": ".5f", search.criterion: ".3g" if search.criterion == "p" else ".5f"}
    return Result(
        lambda: f"{search}\n\nPath\n{text_table(path, formats)}",
        lambda: {"search": {"criterion": search.criterion, "path": search.path, "tables": search.tables}},
    )


def printed_result(key: str, found: object, *members: str) -> Result:
    """An object that prints itself, with these members as its JSON."""

    def member(name: str) -> Any:
        value = getattr(found, name)
        return summary_result(value, 0.05).fields() if isinstance(value, Fit) else value

    return Result(lambda: reworded(str(found)), lambda: {key: {name: member(name) for name in members}})


def penalized_result(path: Any, penalty: float | str) -> Result:
    """A path's coefficients at one penalty. They have no errors, and the model has no AIC."""
    level = getattr(path, f"penalty_{penalty}") if isinstance(penalty, str) else penalty
    table = path.params(level).rename_axis("term").reset_index(name="estimate")
    deviance = path.deviances[np.abs(path.penalties - level).argmin()]
    fields = {
        "formula": path.formula,
        **_family(path),
        "nobs": round(path.nobs),
        "deviance": deviance,
        "aic": None,
    }
    title = f"Coefficients at penalty {level:.6g}"
    return Result(
        lambda: f"{title}\n{text_table(table)}", lambda: fields | {"penalty": level, "coefficients": table}
    )
