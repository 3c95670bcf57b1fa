"""An elastic net path: fitting it, and reading it at any penalty."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.design.layout import check_size
from iwls.design.spec import Design
from iwls.engine.threads import computing
from iwls.errors import IwlsError, choose, flag, whole
from iwls.families import Family
from iwls.formula import Formula
from iwls.inference.predict import predict
from iwls.model import Model, Request, Sample, fit_model, prepare
from iwls.progress import Task
from iwls.selection.penalties import DEFAULT_COUNT, Mix, cross_validate, trace, with_fixed_shape
from iwls.selection.printing import Printed, Section
from iwls.selection.resampling import Resampler
from iwls.solver.solution import Solution

_FORMATS = {"penalty": ".4g", "explained": ".4f"}
_SHOWN_ROWS = 12


@dataclass(frozen=True, eq=False, repr=False)
class PathEstimates(Printed):
    """The base of `PenalizedPath`, which describes the fields: all of it that needs no `Fit`."""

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
        highest = np.inf if empty else high * (1 + 1e-5)
        if not (isinstance(penalty, Real) and low * (1 - 1e-5) <= penalty <= highest):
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

    def _refitted(self, penalty: float | str | None) -> Model:
        formula, kept, sample = self.design.formula, set(self.terms(penalty)), self._model(penalty).sample
        design = self.design.with_formula(formula.with_terms([t for t in formula.terms if t.label in kept]))
        check_size(design.coded, [term.label for term in design.formula.terms], whole=True)
        return fit_model(design, sample.with_terms(design, design.coded))

    def __repr__(self) -> str:
        kinds = {1.0: "lasso", 0.0: "ridge"}
        kind = kinds.get(self.l1_ratio, f"elastic net (l1_ratio {self.l1_ratio:g})")
        return (
            f"<{'Grouped ' + kind if self.grouped else kind.capitalize()} path {self.formula}: "
            f"{self.family.name}, {self.family.link.name} link, {round(self.nobs):,} observations>"
        )

    def _sections(self) -> list[Section]:
        table, count = self.table, len(self.penalties)
        shown = np.isin(np.arange(count), np.linspace(0, count - 1, _SHOWN_ROWS).round())
        if self.cv is not None:
            chosen = {"min": self.penalty_min, "1se": self.penalty_1se}
            table["choice"] = [
                ", ".join(name for name in chosen if chosen[name] == at) for at in self.penalties
            ]
            shown |= np.isin(self.penalties, list(chosen.values()))
        notes = [] if shown.all() else [Section(f"{shown.sum()} of {count} penalties are shown.")]
        return [Section(repr(self)[1:-1], table[shown], _FORMATS), *notes]


def fit_path(
    request: Request,
    formula: Formula,
    l1_ratio: float,
    grouped: bool,
    penalties: Any,
    folds: int | None,
    groups: Any,
    seed: int,
) -> PathEstimates:
    if not (isinstance(l1_ratio, Real) and 0 <= l1_ratio <= 1):
        raise IwlsError(f"l1_ratio must lie between 0 (ridge) and 1 (lasso), not {l1_ratio!r}.")
    if folds is not None:
        whole("folds", folds, 2)
    elif groups is not None:
        folds = 10
    if not (formula.terms or formula.intercept):
        raise IwlsError(f"{formula.text} has no coefficients to penalize. Add terms, or use iwls.glm.")
    levels, order = (None, slice(None)) if penalties is None else _falling(penalties)
    count = DEFAULT_COUNT if levels is None else len(levels)
    with Task("Fitting the path", count * (1 + (folds or 0))) as task:
        design, sample = prepare(request._replace(method="elastic_net"), formula)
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
    return PathEstimates(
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
