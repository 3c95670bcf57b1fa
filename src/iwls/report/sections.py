"""The report's sections. Each is bounded, however many terms and levels the model has."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from iwls import plot
from iwls.display import cells
from iwls.errors import IwlsError
from iwls.fitted import Fitted, model_of, search_of
from iwls.formula import columns_of, droppable
from iwls.inference import goodness
from iwls.inference.findings import response_name
from iwls.inference.significance.deviance_tests import anova
from iwls.inference.significance.hypotheses import wald_test
from iwls.model import Model
from iwls.plot.diagnostics import has_quantiles
from iwls.plot.rows import has_exposure
from iwls.plot.searches import MOST_ROWS
from iwls.report.coefficients import coefficients
from iwls.report.layout import MOST_TABLE_ROWS, Section, cut_note, table_of
from iwls.report.pictures import Picture, picture

_MOST_EFFECTS = 10
_MOST_REFITS = 40


Sketch = tuple[str, str, Callable[..., object]]
"""A picture's title, its caption, and the plot that draws it."""


_DIAGNOSTICS: tuple[Sketch, ...] = (
    ("Residuals", "Group means should stay near zero. A curve suggests a missing term.", plot.residuals),
    ("Distribution", "Points follow the line if the family suits the response.", plot.quantiles),
    ("Spread", "The line stays near 1 if the variance is as the family assumes.", plot.spread),
    ("Influence", "The numbered rows, counted from 0, move the estimates most.", plot.leverage),
    ("Counts", "Bars hang from the expected frequencies, and should end near zero.", plot.rootogram),
    ("Calibration", "Observed means should follow the diagonal.", plot.calibration),
    ("ROC curve", "AUC is the chance that an event is ranked above a non-event.", plot.roc),
    ("Lift", "The steeper the rise, the better the model tells high from low.", plot.lift),
)


def default_title(model: Model) -> str:
    family = model.family.name.replace("_", " ").replace("quasi", "quasi-").capitalize()
    return f"{family} model of {response_name(model)}"


def headlines(model: Model) -> dict[str, str]:
    found = {"Observations": f"{round(model.nobs):,}", "Coefficients": f"{model.solution.rank:,}"}
    if math.isfinite(explained := goodness.pseudo_rsquared(model, "deviance")):
        found["Deviance explained"] = f"{round(explained, 3) + 0.0:.1%}"
    if math.isfinite(aic := goodness.aic(model)):
        found["AIC"] = f"{aic:,.1f}"
    return found


def search(fit: Fitted) -> Section | None:
    if (found := search_of(fit)) is None:
        return None
    stepwise = found.kind == "stepwise"
    frame, name = found.path if stepwise else found.tables[0], found.criterion
    value = "p-value" if name == "p" else name
    shown = frame.rename(columns={"move": "Move", "deviance": "Deviance", "value": value})
    table = table_of(shown, Deviance=".2f", **({} if name == "p" else {name: ".2f"}))
    by = "p-values" if name == "p" else f"{name}, for which lower is better"
    lead = (
        f"A stepwise search chose this model by {by}. Each move drops (-) or adds (+) one term."
        if stepwise
        else f"A search of subsets chose this model by {by}. Each rival drops (-) or adds (+) some terms."
    )
    notes = cut_note(len(table[0].cells), len(frame), "rows")
    if stepwise:
        notes.append(f"It began at {found.stages[0].formula[:1000]}.")
    notes.append("P-values and intervals in this report ignore the search, and so overstate the evidence.")
    moves = len(found.stages)
    rows = moves + 1 if moves <= MOST_ROWS else 0
    pictures = [picture("Path", "", partial(plot.search_path, found), rows)] if moves > 1 else []
    return Section("search", "Search", lead, table, notes, pictures)


def tests(fit: Fitted) -> Section | None:
    """Likelihood ratio tests where they apply and are few enough, and else Wald tests."""
    model, notes = model_of(fit), []
    terms = model.design.formula.terms
    if not terms:
        return None
    if model.held is not None and model.robust is None and len(terms) <= _MOST_REFITS:
        try:
            frame = anova(model, 2)
        except IwlsError as error:
            notes.append(str(error))
        else:
            lead = (
                "Each term is tested by the deviance that it removes, after all terms that do not contain it."
            )
            return _tests(model, frame, lead, notes)
    labels = [term.label for term in droppable(terms)]
    notes += cut_note(MOST_TABLE_ROWS, len(labels), "terms")
    found = {label: _wald(model, label) for label in labels[:MOST_TABLE_ROWS]}
    frame = pd.DataFrame(found.values(), list(found), ["df", "statistic", "p_value"])
    lead = "Each term that no other contains has a Wald test of all its coefficients."
    return _tests(
        model, frame, lead if model.robust is None else f"{lead} It uses the robust covariance.", notes
    )


def _wald(model: Model, label: str) -> list[float]:
    try:
        return wald_test(model, label)[["df", "statistic", "p_value"]].tolist()
    except IwlsError:  # the term is aliased or infinite, as the findings say
        return [math.nan] * 3


def _tests(model: Model, frame: pd.DataFrame, lead: str, notes: list[str]) -> Section:
    statistic = "Chi-square" if math.isinf(model.test_df) else "F"
    if statistic != "F":
        frame = frame.drop(columns="deviance", errors="ignore")
    names = {"deviance": "Deviance", "statistic": statistic, "p_value": "p-value"}
    frame = frame.rename(columns=names).rename_axis("Term").reset_index()
    table = table_of(frame, Deviance=partial(cells.number, digits=4), **{statistic: ".2f"})
    return Section(
        "tests", "Tests by term", f"{lead} A small p-value says that the term matters.", table, notes
    )


def effects(fit: Fitted) -> Section | None:
    model = model_of(fit)
    if model.held is None or not (views := _views(model)):
        return None
    sketches: list[Sketch] = [
        (name if by is None else f"{name}, by {by}", "", partial(plot.effect, fit, name, by))
        for name, by in views[:_MOST_EFFECTS]
    ]
    lead = (
        "What the model predicts as one variable changes, averaged over the others, with 95% intervals. "
        "Hollow marks are the observed means. They are not adjusted for the other variables, so they may lie "
        "off the curve."
    )
    pictures, notes = _draw(sketches)
    return Section(
        "effects", "Effects", lead, (), notes + cut_note(len(sketches), len(views), "effects"), pictures
    )


def _views(model: Model) -> list[tuple[str, str | None]]:
    """A plot for each pair of interacting columns and for each other column, the clearest first."""
    design, strength = model.design, np.nan_to_num((model.solution.estimates / model.errors) ** 2)
    levels = {
        name: len(design.variables[expr.key].levels or ()) or math.inf
        for expr in design.formula.variables
        for name in columns_of(expr)
    }
    views: dict[tuple[str, ...], float] = {}
    for term in design.formula.terms:
        span = design.spans[term.label]
        # The column with the fewest levels splits the curves.
        names = tuple(sorted(columns_of(*term.variables), key=lambda name: -levels[name]))
        names = (names[0], names[-1]) if len(names) > 1 else names
        views[names] = views.get(names, 0) + strength[span.start : span.stop].sum()
    paired = {name for names in views if len(names) > 1 for name in names}
    ranked = {
        names: value + (len(names) > 1) * views.get(names[:1], 0)
        for names, value in views.items()
        if len(names) > 1 or (names and names[0] not in paired)
    }
    return [
        (names[0], names[1] if len(names) > 1 else None) for names in sorted(ranked, key=lambda k: -ranked[k])
    ]


def diagnostics(fit: Fitted) -> Section | None:
    model = model_of(fit)
    family = model.family
    if model.held is None:
        return None
    exact, shares = has_quantiles(model), family.proportion
    suited: dict[object, bool] = {
        plot.quantiles: exact,
        plot.spread: not shares,
        plot.rootogram: exact and family.discrete and not shares,
        plot.roc: shares,
        plot.lift: not shares and (has_exposure(model) or family.support.low >= 0),
    }
    pictures, notes = _draw(
        [
            (name, caption, partial(draw, fit))
            for name, caption, draw in _DIAGNOSTICS
            if suited.get(draw, True)
        ]
    )
    lead = (
        "How well the model's assumptions hold. Of many rows, dots show a sample; means and curves use all."
    )
    return Section("diagnostics", "Diagnostics", lead, (), notes, pictures)


def _draw(sketches: list[Sketch]) -> tuple[list[Picture], list[str]]:
    """The pictures, and the reason for each that this model cannot have."""
    pictures, notes = [], []
    for name, caption, draw in sketches:
        try:
            pictures.append(picture(name, caption, draw))
        except IwlsError as error:
            notes.append(f"Not drawn: {name}. {error}")
    return pictures, notes


BUILDERS = (coefficients, search, tests, effects, diagnostics)
