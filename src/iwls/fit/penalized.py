"""Lasso, ridge and elastic net paths."""

import html
import os
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Never

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.design.layout import check_size
from iwls.design.spec import Design, Roles
from iwls.engine.threads import computing
from iwls.errors import IwlsError, choose, flag, suggestion
from iwls.families import Family, get_family
from iwls.fit.fit import Fit
from iwls.fit.glm import read_request
from iwls.inference.findings import announce
from iwls.inference.predict import predict
from iwls.links import Link
from iwls.model import Model, Sample, encode, fit_model, prepare
from iwls.progress import Task
from iwls.selection.penalties import DEFAULT_COUNT, Mix, cross_validate, trace, with_fixed_shape
from iwls.selection.resampling import Resampler
from iwls.solver.solution import Solution

_OPTIONS = ("family", "l1_ratio", "penalties", "link", *Roles._fields, "folds", "groups", "seed", "grouped")
_GLMNET_NAMES = {"alpha": "l1_ratio", "lambda": "penalties", "lambdas": "penalties", "nfolds": "folds"}
_FORMATS = {"penalty": ".4g", "explained": ".4f"}
_SHOWN_ROWS = 12


@dataclass(frozen=True, eq=False, repr=False)
class PenalizedPath:
    """Elastic net estimates at a sequence of penalties.

    Where a method takes a `penalty`, it is a number within the path's range, or after cross-validation
    `"min"` or `"1se"`. Left out, it is `"1se"`, or the path's only penalty. Between two of the path's
    penalties the coefficients are interpolated.

    Attributes:
        design: The formula, with what was learned from the data.
        family: The family, with the theta or power that was used.
        l1_ratio: The lasso's share of the penalty.
        grouped: Whether each term's columns were penalized together.
        penalties: In the order given; by default falling.
        estimates: `coefs` as an array.
        deviances: The deviance at each penalty.
        null_deviance: That of the intercept and offset alone.
        nobs: The number of observations.
        cv: After cross-validation, for each `penalty` the held-out `deviance` per unit of weight, and
            its `std_error`. Otherwise None.
        held: The rows, unless the path was loaded from a file.
    """

    design: Design
    family: Family
    l1_ratio: float
    grouped: bool
    penalties: Floats
    estimates: Floats
    deviances: Floats
    null_deviance: float
    nobs: float
    cv: pd.DataFrame | None = None
    held: Sample | None = None

    @property
    def formula(self) -> str:
        """The formula, with any `.` spelled out."""
        return self.design.formula.text

    @property
    def coefs(self) -> pd.DataFrame:
        """A row for each penalty and a column for each coefficient, in the data's units."""
        return pd.DataFrame(
            self.estimates, pd.Index(self.penalties, name="penalty"), self.design.names, copy=True
        )

    @property
    def table(self) -> pd.DataFrame:
        """For each `penalty`: `nonzero` slopes, `deviance`, its share `explained`, and any `cv_` columns."""
        slopes = self.estimates[:, int(self.design.formula.intercept) :]
        table = pd.DataFrame(
            {
                "penalty": self.penalties,
                "nonzero": np.count_nonzero(slopes, axis=1),
                "deviance": self.deviances,
                "explained": 1 - self.deviances / (self.null_deviance or np.nan),
            }
        )
        return table if self.cv is None else table.join(self.cv[["deviance", "std_error"]].add_prefix("cv_"))

    @property
    def penalty_min(self) -> float:
        """The penalty with the least cross-validated deviance."""
        return self._largest_within(0)

    @property
    def penalty_1se(self) -> float:
        """The largest penalty whose cross-validated deviance is within one standard error of the least."""
        return self._largest_within(1)

    def _largest_within(self, errors: int) -> float:
        if self.cv is None:
            raise IwlsError(
                "This path was not cross-validated, so no penalty was chosen. Call elastic_net with "
                "folds=10, or give the penalty as a number."
            )
        deviance, error = self.cv["deviance"].to_numpy(), np.nan_to_num(self.cv["std_error"].to_numpy())
        best = deviance.argmin()
        return float(self.penalties[deviance <= deviance[best] + errors * error[best]].max())

    def _level(self, penalty: float | str | None) -> float:
        if penalty is None and len(self.penalties) == 1:
            return float(self.penalties[0])
        if penalty is None or isinstance(penalty, str):
            name = choose("penalty", "1se" if penalty is None else penalty, ("min", "1se"))
            return self.penalty_min if name == "min" else self.penalty_1se
        low, high = self.penalties.min(), self.penalties.max()
        empty = not self.estimates[self.penalties.argmax(), int(self.design.formula.intercept) :].any()
        if not (
            isinstance(penalty, Real)
            and low * (1 - 1e-5) <= penalty <= (np.inf if empty else high * (1 + 1e-5))
        ):
            raise IwlsError(
                f"The penalty {penalty!r} is not within the path, which runs from {low:.6g} to {high:.6g}. "
                "Call elastic_net with it among the penalties."
            )
        return float(penalty)

    def _coef(self, penalty: float | str | None) -> Floats:
        levels, rows = np.unique(self.penalties, return_index=True)
        place = float(np.interp(self._level(penalty), levels, np.arange(len(levels))))
        below, above = self.estimates[rows[[int(place), int(np.ceil(place))]]]
        return np.asarray(below + place % 1 * (above - below))

    def _model(self, penalty: float | str | None) -> Model:
        coef = self._coef(penalty)
        solution = Solution(self.family, coef, np.nan, int(np.count_nonzero(coef)), 0)
        return Model(self.design, solution, self.nobs, 0, "ml", self.held)

    def params(self, penalty: float | str | None = None) -> "pd.Series[float]":
        """The coefficients at one penalty."""
        return pd.Series(self._coef(penalty), self.design.names)

    def terms(self, penalty: float | str | None = None) -> list[str]:
        """The terms that have a coefficient other than zero."""
        coef = self._coef(penalty)
        return [label for label, span in self.design.spans.items() if coef[span.start : span.stop].any()]

    @computing()
    def predict(
        self,
        data: Any = None,
        penalty: float | str | None = None,
        which: str = "mean",
        *,
        offset: Any = None,
        exposure: Any = None,
    ) -> "pd.Series[float]":
        """As `Fit.predict`, at one penalty."""
        return predict(self._model(penalty), data, which, {"offset": offset, "exposure": exposure})

    @computing()
    def refit(self, penalty: float | str | None = None) -> Fit:
        """An unpenalized fit of `terms(penalty)` to the same rows. Its p-values ignore the selection."""
        formula, kept, sample = self.design.formula, set(self.terms(penalty)), self._model(penalty).sample
        design = self.design.with_formula(formula.with_terms([t for t in formula.terms if t.label in kept]))
        check_size(design.coded, [term.label for term in design.formula.terms], whole=True)
        with Task("Fitting"):
            return Fit(announce(fit_model(design, encode(*sample[:3], design, design.coded))))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the path as JSON, without any rows. `iwls.load` reads it."""
        from iwls.saved import save_path

        save_path(self, path)

    def __repr__(self) -> str:
        kinds = {1.0: "lasso", 0.0: "ridge"}
        kind = kinds.get(self.l1_ratio, f"elastic net (l1_ratio {self.l1_ratio:g})")
        return (
            f"<{'Grouped ' + kind if self.grouped else kind.capitalize()} path {self.formula}: "
            f"{self.family.name}, {self.family.link.name} link, {round(self.nobs):,} observations>"
        )

    def __str__(self) -> str:
        from iwls.display.tables import text_table

        title, table, note = self._overview()
        return f"{title}\n\n{text_table(table, _FORMATS)}\n{note}".rstrip()

    def _repr_html_(self) -> str:
        from iwls.display.tables import html_table

        title, table, note = self._overview()
        heading = f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(title)}</p>'
        return f"{heading}\n{html_table(table, _FORMATS)}\n<p>{note}</p>"

    def _overview(self) -> tuple[str, pd.DataFrame, str]:
        table, count = self.table, len(self.penalties)
        shown = np.isin(np.arange(count), np.linspace(0, count - 1, _SHOWN_ROWS).round())
        if self.cv is not None:
            chosen = {"min": self.penalty_min, "1se": self.penalty_1se}
            table["choice"] = [
                ", ".join(name for name in chosen if chosen[name] == at) for at in self.penalties
            ]
            shown |= np.isin(self.penalties, list(chosen.values()))
        note = "" if shown.all() else f"{shown.sum()} of {count} penalties are shown."
        return repr(self)[1:-1], table[shown], note


@computing()
def elastic_net(
    formula: str,
    data: Any,
    family: str | Family = "gaussian",
    *,
    l1_ratio: float = 1.0,
    penalties: Any = None,
    link: str | Link | None = None,
    weights: Any = None,
    freq_weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    folds: int | None = None,
    groups: Any = None,
    seed: int = 0,
    grouped: bool = False,
    **unknown: Never,
) -> PenalizedPath:
    """Fit a path of penalized models, with glmnet's objective and standardization.

    Args:
        formula: As in `glm`, like `data`, `family`, `link` and the weights, offset and exposure.
        data: The rows.
        family: A theta or power that is left out is estimated once, without the penalty.
        l1_ratio: From 0, ridge, to 1, the lasso.
        penalties: glmnet's lambdas. By default 100, falling from the one at which the first column enters.
        link: The link.
        weights: Prior weights.
        freq_weights: How many times each row counts.
        offset: Added to the linear predictor.
        exposure: Its logarithm is added to the linear predictor.
        folds: Cross-validate with this many folds.
        groups: A column whose equal values stay in one fold. It implies 10 folds.
        seed: Decides the folds.
        grouped: Penalize each term's columns together, so that they enter and leave as one.
        **unknown: Refused, with the nearest option's name.

    Raises:
        IwlsError: On bad input.
    """
    for name in unknown:
        hint = suggestion(_GLMNET_NAMES.get(name.rstrip("_"), name), _OPTIONS)
        raise IwlsError(f"elastic_net has no option {name!r}. {hint}")
    if not (isinstance(l1_ratio, Real) and 0 <= l1_ratio <= 1):
        raise IwlsError(f"l1_ratio must lie between 0 (ridge) and 1 (lasso), not {l1_ratio!r}.")
    folds = 10 if folds is None and groups is not None else folds
    if folds is not None and not (isinstance(folds, Integral) and folds >= 2):
        raise IwlsError(f"folds must be a whole number of 2 or more, not {folds!r}.")
    levels, order = (None, slice(None)) if penalties is None else _falling(penalties)
    given = {"weights": weights, "freq_weights": freq_weights, "offset": offset, "exposure": exposure}
    with Task(
        "Fitting the path", (DEFAULT_COUNT if levels is None else len(levels)) * (1 + (folds or 0))
    ) as task:
        request, parsed = read_request(formula, data, get_family(family, link), given)
        if not (parsed.terms or parsed.intercept):
            raise IwlsError(f"{parsed.text} has no coefficients to penalize. Add terms, or use iwls.glm.")
        design, sample = prepare(request._replace(method="elastic_net"), parsed)
        sample = sample._replace(request=request, problem=replace(sample.problem, method=request.method))
        problem = with_fixed_shape(sample.problem)
        mix, cv = Mix(design, float(l1_ratio), flag("grouped", grouped)), None
        if folds is not None:
            resampler = Resampler(design, sample, groups, seed)
            parts = resampler.folds(folds)
        found = trace(problem, mix, levels, task)
        if folds is not None:
            cv = cross_validate(resampler.numbered(problem), mix, found.penalties, parts, task)
            cv = cv.iloc[order].reset_index(drop=True)
    columns = found.penalties[order], found.coefs[order], found.deviances[order]
    return PenalizedPath(
        design, problem.family, *mix[1:], *columns, found.null_deviance, problem.totals.nobs, cv, sample
    )


def _falling(penalties: Any) -> tuple[Floats, Any]:
    """The distinct penalties in falling order, and where each given one is among them."""
    values = np.atleast_1d(np.asarray(penalties, object))
    bad = [value for value in values.tolist() if not (isinstance(value, Real) and 0 <= float(value) < np.inf)]
    if bad or not len(values):
        raise IwlsError(
            f"penalties must be one or more finite numbers of 0 or more, not {bad[0] if bad else []!r}."
        )
    levels, order = np.unique(-values.astype(float), return_inverse=True)
    return -levels, order
