"""The report's coefficients, on a scale that a reader can use."""

import math
from functools import partial

import numpy as np
import pandas as pd

from iwls import plot
from iwls.basics import Floats, Ints
from iwls.display import cells
from iwls.fitted import Fitted, model_of
from iwls.inference.coefficients import tidy
from iwls.model import Model
from iwls.plot.coefficients import estimate_text, ratio_name, strongest
from iwls.report.layout import ABSENT, MOST_TABLE_ROWS, Section, table_of
from iwls.report.pictures import picture

_MOST_LEVEL_ROWS = 40
_FOREST_ROWS = 24


def coefficients(fit: Fitted) -> Section | None:
    model = model_of(fit)
    ratio = ratio_name(model)
    count, intercept = len(model.design.names), int(model.design.formula.intercept)
    if not count:
        return None
    rows = _coefficient_rows(model)
    plain, shown = tidy(model).iloc[rows], tidy(model, ratio is not None).iloc[rows]
    estimates, lows, highs = zip(
        *map(_row_texts, shown[["estimate", "conf_low", "conf_high"]].to_numpy()), strict=True
    )
    intervals = [
        ABSENT if low == ABSENT else f"{low} to {high}" for low, high in zip(lows, highs, strict=True)
    ]
    rest = plain.rename(columns={"p_value": "p-value", "estimate": "Coefficient", "std_error": "Std. error"})
    digits = partial(estimate_text, ratio=False, digits=4)
    table = [
        *table_of(pd.DataFrame({"Term": plain["term"]})),
        cells.Column(ratio or "Estimate", list(estimates), True),
        cells.Column("95% interval", intervals, True),
        *table_of(
            rest[["p-value", *["Coefficient"] * bool(ratio), "Std. error"]],
            Coefficient=digits,
            **{"Std. error": digits},
        ),
    ]
    notes = [f"Of {count:,} coefficients, {len(rows)} are shown, the clearest."] if len(rows) < count else []
    if any(len(term.variables) > 1 for term in model.design.formula.terms):
        notes.append(
            "A term that is part of an interaction is read with its partners at 0, or at their first level."
        )
    draw = partial(plot.forest, fit, top=_FOREST_ROWS)
    pictures = (
        [picture("Estimates and intervals", "", draw, min(count - intercept, _FOREST_ROWS))]
        if count > 1
        else []
    )
    return Section("coefficients", "Coefficients", _reading(model, ratio), table, notes, pictures)


def _coefficient_rows(model: Model) -> Ints:
    """The levels of a large factor come last in line, and get only a few rows."""
    wide = np.zeros(len(model.design.names), bool)
    for span in model.design.spans.values():
        wide[span.start : span.stop] = len(span) > _MOST_LEVEL_ROWS
    rows = strongest(model, np.flatnonzero(~wide), MOST_TABLE_ROWS - _MOST_LEVEL_ROWS)
    return np.union1d(rows, strongest(model, np.flatnonzero(wide), _MOST_LEVEL_ROWS))


def _row_texts(values: Floats) -> list[str]:
    """An estimate and its interval, with the decimals that the interval's width calls for."""
    sizes, width = np.abs(values), values[2] - values[1]
    if 1e-6 < width < 1e6 and sizes.max() < 1e9 and sizes.min() > width / 1000:
        return [f"{value:.{max(2 - math.floor(math.log10(width)), 0)}f}" for value in values]
    return [ABSENT if math.isnan(value) else estimate_text(value, False, 4) for value in values]


def _reading(model: Model, ratio: str | None) -> str:
    step = (
        "for one more unit of a number, or for a level against the factor's first, with the rest held fixed."
    )
    if ratio is None:
        link = model.family.link.name
        scale = "" if link == "identity" else f", on the {link} scale,"
        return f"Each estimate is the change in the mean{scale} {step}"
    subject = {"Odds ratio": "odds", "Ratio of means": "mean"}.get(ratio, ratio.split()[0].lower())
    return f"Each ratio multiplies the {subject} {step} A ratio of 1 is no effect."
