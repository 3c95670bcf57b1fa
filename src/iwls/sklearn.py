"""GLMs as scikit-learn estimators."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.data.columns import Source
from iwls.data.table import Table
from iwls.errors import IwlsError, choose, optional, warn
from iwls.families import Family, get_family
from iwls.fit import Fit, glm
from iwls.fitted import model_of, search_of
from iwls.formula.syntax import tokenize
from iwls.links import Link
from iwls.model import Model
from iwls.saved.model import without_plan, without_rows

optional("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_array, check_consistent_length, column_or_1d  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["GLMClassifier", "GLMRegressor"]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What both estimators do with the parameters that their own constructors store."""

    def _table(self, X: Any, reset: bool) -> Table:
        """A frame with names keeps its column types. Other columns are numbers, called x0, x1 and so on."""
        X = X if hasattr(X, "columns") else check_array(X, dtype=float, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if hasattr(self, "feature_names_in_") and hasattr(X, "columns"):
            return Table(X)
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)])
        return Table(pd.DataFrame(check_array(X, dtype=float, estimator=self), columns=names))

    def _target(self, y: Any, dtype: Any) -> Any:
        if y is None:
            raise IwlsError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)

    def _fit(self, table: Table, y: Floats, sample_weight: Any) -> Self:
        check_consistent_length(range(table.size), y, sample_weight)
        selection = self.selection and choose("selection", self.selection, ("step", "best_subsets"))
        response = "y"
        while response in table.names:
            response += "_"
        table = table.with_column(response, y)
        table.names = (*table.names, response)
        weights = None if sample_weight is None else check_array(sample_weight, ensure_2d=False, dtype=float)
        formula = f"{response} ~ {_right_side(self.formula)}"
        # To scikit-learn a whole weight means a repeated row, which matters to knots and searches.
        role = "freq_weights" if weights is not None and not (weights % 1).any() else "weights"
        roles = {role: weights, "offset": self.offset, "exposure": self.exposure}
        fit = glm(formula, table, self.family, link=self.link, method=self.method, **roles)
        counts = np.ones(len(y))
        if weights is not None:
            counts = weights if role == "freq_weights" else weights > 0
        if absent := round(counts.sum()) - fit.nobs:
            raise _incomplete(absent)
        if selection:
            fit = (
                fit.step(criterion=self.criterion)
                if selection == "step"
                else fit.best_subsets(self.criterion, 1).best
            )
        model = model_of(fit)
        self.fit_ = Fit(without_rows(model), without_plan(search_of(fit)))
        params, first = fit.params, int(model.design.formula.intercept)
        self.intercept_, self.coef_ = float(params.iloc[0]) if first else 0.0, params.to_numpy()[first:]
        return self

    def _mean(self, X: Any) -> Floats:
        check_is_fitted(self)
        table = self._table(X, reset=False)
        mean = np.array(self.fit_.predict(table), float)
        if (open_ := np.isnan(mean)).any():
            mean[open_] = _settled(model_of(self.fit_), table)[open_]
            if np.isnan(mean).any():
                raise _incomplete(int(np.isnan(mean).sum()))
            warn(
                f"The training data do not determine the predictions of {open_.sum():,} rows. As in R, "
                "coefficients that could not be estimated count as 0. Use fewer columns or more rows."
            )
        return mean


class GLMRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A generalized linear model that predicts the mean.

    Args:
        formula: The terms, such as `age * region + ns(income, 3)`; by default all columns. Anything
            before a `~` is ignored. The columns of an array are `x0`, `x1` and so on.
        family: As in `iwls.glm`, like `link` and `method`.
        link: The link.
        offset: The column of `X` that is the offset.
        exposure: The column of `X` that is the exposure.
        method: `ml` or `firth`.
        selection: `step` or `best_subsets`, to choose among the terms in each `fit`.
        criterion: What that search minimizes.

    Attributes:
        fit_: The `Fit`, without its rows, for `summary()`, `save()` or `to_sql()`.
        coef_: The coefficients of `fit_.params` other than the intercept.
        intercept_: The intercept, or 0.
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str | Family = "gaussian",
        link: str | Link | None = None,
        offset: str | None = None,
        exposure: str | None = None,
        method: str = "ml",
        selection: str | None = None,
        criterion: str | float = "aic",
    ) -> None:
        self.formula, self.family, self.link = formula, family, link
        self.offset, self.exposure, self.method = offset, exposure, method
        self.selection, self.criterion = selection, criterion

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Whole `sample_weight`s are `glm`'s `freq_weights`, and others its `weights`."""
        return self._fit(self._table(X, reset=True), self._target(y, float), sample_weight)

    def predict(self, X: Any) -> Floats:
        """The mean for each row."""
        return self._mean(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(IwlsError):  # `fit` is where scikit-learn expects to hear of a bad parameter
            tags.target_tags.positive_only = get_family(self.family).support.low >= 0
        return tags


class GLMClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A binomial model of two classes, by default logistic regression without a penalty.

    The arguments and attributes are those of `GLMRegressor`. The second of `classes_` is the event.
    """

    family, exposure = "binomial", None

    def __init__(
        self,
        formula: str | None = None,
        *,
        link: str | Link | None = None,
        offset: str | None = None,
        method: str = "ml",
        selection: str | None = None,
        criterion: str | float = "aic",
    ) -> None:
        self.formula, self.link, self.offset, self.method = formula, link, offset, method
        self.selection, self.criterion = selection, criterion

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Whole `sample_weight`s are `glm`'s `freq_weights`, and others its `weights`."""
        table, y = self._table(X, reset=True), self._target(y, None)
        check_classification_targets(y)
        self.classes_, events = np.unique(y, return_inverse=True)
        if (count := len(self.classes_)) != 2:
            raise IwlsError(
                f"Only binary classification is supported, and y has {count} class{'es' * (count > 1)}. "
                "For more than two, wrap this in OneVsRestClassifier."
            )
        return self._fit(table, events.astype(float), sample_weight)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, for each row."""
        event = np.clip(self._mean(X), 0, 1)
        return np.column_stack([1 - event, event])

    def predict(self, X: Any) -> Any:
        """The likelier class for each row."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _right_side(formula: str | None) -> str:
    if formula is None:
        return "."
    if not isinstance(formula, str):
        raise IwlsError(f'formula must be text, such as "x0 + x1"; got a {type(formula).__name__}.')
    tilde = next(
        (token for token in tokenize(formula) if token.kind == "symbol" and token.value == "~"), None
    )
    return formula if tilde is None else formula[tilde.end :].lstrip()


def _settled(model: Model, data: Source) -> Floats:
    """Predictions that are never left open, since scorers cannot work with NaN."""
    solution, limit = model.solution, model.solution.limit
    if limit is not None:
        limit = limit._replace(gaps=limit.gaps._replace(probe=np.zeros(len(solution.coef))))
    model = replace(model, solution=replace(solution, aliased=None, limit=limit))
    return np.asarray(Fit(model).predict(data), float)


def _incomplete(rows: int) -> IwlsError:
    return IwlsError(
        f"X has a missing value (NaN) in {rows:,} rows. Impute it, as with SimpleImputer, or drop them."
    )
