"""A fit's summary, and its face for table packages."""

import math
from typing import TYPE_CHECKING

import pandas as pd

from iwls.design.levels import label_text
from iwls.display.cells import number, statistic
from iwls.engine.threads import computing
from iwls.fit.estimates import Estimates
from iwls.inference import wald
from iwls.inference.predict import array_name
from iwls.model import Model

if TYPE_CHECKING:
    from iwls.display.summary import Summary

_STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}
_SEARCH_NOTE = "These p-values ignore the search that chose the model; validate() gives honest ones."


class Output(Estimates):
    """Ways to show a fit."""

    @computing()
    def summary(self, alpha: float = 0.05) -> "Summary":
        """The model, its statistics, and its coefficients with Wald intervals at level 1 - `alpha`."""
        from iwls.display.summary import Summary

        model, p_values = self._model, self.pvalues.to_numpy()
        lower, upper = wald.wald_intervals(model, alpha)
        stars = [next((mark for level, mark in _STARS.items() if p < level), "") for p in p_values]
        coefficients = {
            "term": model.design.names,
            "estimate": model.solution.estimates,
            "std_error": model.errors,
            "z" if math.isinf(model.test_df) else "t": self.tvalues.to_numpy().round(4),
            "p_value": p_values,
            f"{50 * alpha:g}%": lower,
            f"{100 - 50 * alpha:g}%": upper,
            "": stars,
        }
        legend = "Significance: " + ", ".join(f"{mark} p < {level}" for level, mark in _STARS.items())
        notes = [legend] if any(stars) else []
        notes += [finding.message for finding in model.findings]
        notes += [] if self._search is None else [_SEARCH_NOTE]
        return Summary(self.formula, _setup(model), self._statistics(), pd.DataFrame(coefficients), notes)

    def _statistics(self) -> dict[str, str]:
        model = self._model
        found = {
            "Null deviance": f"{statistic(self.null_deviance)} on {round(model.df_null)} df",
            "Residual deviance": f"{statistic(self.deviance)} on {self.df_resid} df",
            "Pearson chi-square": statistic(self.pearson_chi2),
            "Dispersion": "1 (fixed)"
            if model.family.fixed_dispersion
            else f"{number(self.scale)} (estimated)",
        }
        if not model.family.has_likelihood:
            return found | {"Pseudo R2 (deviance)": number(self.pseudo_rsquared("deviance"), 4)}
        return found | {
            "Log-likelihood": statistic(self.llf),
            "AIC": statistic(self.aic),
            "BIC": statistic(self.bic),
            "Pseudo R2 (Cox-Snell)": number(self.pseudo_rsquared("cs"), 4),
        }

    @property
    def endog_names(self) -> str:
        """The response, as the formula writes it."""
        return _response(self._model)

    @property
    def cov_type(self) -> str:
        """The kind of covariance behind the standard errors."""
        return _covariance(self._model)

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        lower, upper = wald.wald_intervals(self._model, 0.05)
        columns = {"b": self.params, "se": self.bse, "t": self.tvalues, "p": self.pvalues}
        return pd.DataFrame(columns).assign(ci95l=lower, ci95u=upper).rename_axis("Coefficient")

    def __maketables_stat__(self, key: str) -> float | str | None:
        if key == "pseudo_r2":
            return self.pseudo_rsquared("mcfadden")
        shared = ("aic", "bic", "deviance", "null_deviance", "df_model", "df_resid")
        name = {"N": "nobs", "ll": "llf", "se_type": "cov_type"}.get(key, key if key in shared else None)
        return None if name is None else getattr(self, name)

    @property
    def __maketables_depvar__(self) -> str:
        return self.endog_names

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", "deviance", "aic"] if self._model.family.has_likelihood else ["N", "deviance"]


def _response(model: Model) -> str:
    assert model.design.formula.response is not None
    return model.design.formula.response.text


def _covariance(model: Model) -> str:
    return "model-based" if model.robust is None else model.robust.label


def _setup(model: Model) -> dict[str, str]:
    design, family, solution = model.design, model.family, model.solution
    found = {"Response": _response(model)}
    if design.outcomes is not None:
        other, event = map(label_text, design.outcomes)
        found["Event"] = f"{event} (against {other})"
    found |= {"Family": family.name, "Link": family.link.name}
    if family.shape is not None:
        error = solution.shape_error
        known = error is not None and math.isfinite(error)
        how = (
            f"std. error {number(error or 0, 4)}"
            if known
            else "estimated"
            if family.shape_estimated
            else "fixed"
        )
        found[str(family.shape_name).capitalize()] = f"{number(family.shape)} ({how})"
    for role, name in design.roles._asdict().items():
        if name is not None:
            title = "Frequency weights" if role == "freq_weights" else role.capitalize()
            found[title] = "an array" if name == array_name(role) else name
    return found | {
        "Observations": str(round(model.nobs)),
        "Model df": str(round(model.df_null - model.df_resid)),
        "Method": "Firth's bias reduction"
        if model.method == "firth"
        else "maximum likelihood"
        if family.has_likelihood
        else "quasi-likelihood",
        "Iterations": f"{solution.iterations}{'' if solution.converged else ' (not converged)'}",
        "Covariance": _covariance(model),
    }
