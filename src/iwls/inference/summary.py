"""What a model's summary says. `display.summary` lays it out."""

import math

from iwls.design.levels import label_text
from iwls.display.cells import criterion, number
from iwls.display.summary import Summary
from iwls.inference import goodness
from iwls.inference.coefficients import tidy
from iwls.inference.findings import response_name
from iwls.inference.predict import array_name
from iwls.model import Model

_STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}
_LEGEND = "Significance: " + ", ".join(f"{mark} p < {level}" for level, mark in _STARS.items())
_SEARCH_NOTE = "These p-values ignore the search that chose the model; validate() gives honest ones."


def summarize(model: Model, searched: bool, alpha: float = 0.05) -> Summary:
    table = tidy(model, alpha=alpha).round({"statistic": 4})
    stars = [_stars(p_value) for p_value in table["p_value"]]
    table[""] = stars
    titles = {
        "statistic": "z" if math.isinf(model.test_df) else "t",
        "conf_low": f"{50 * alpha:g}%",
        "conf_high": f"{100 - 50 * alpha:g}%",
    }
    notes = [_LEGEND] if any(stars) else []
    notes += [finding.message for finding in model.findings]
    if searched:
        notes.append(_SEARCH_NOTE)
    return Summary(
        model.design.formula.text, _setup(model), _statistics(model), table.rename(columns=titles), notes
    )


def covariance_label(model: Model) -> str:
    return "model-based" if model.robust is None else model.robust.label


def _stars(p_value: float) -> str:
    return next((mark for level, mark in _STARS.items() if p_value < level), "")


def _setup(model: Model) -> dict[str, str]:
    design, family, solution = model.design, model.family, model.solution
    found = {"Response": response_name(model)}
    if design.outcomes is not None:
        other, event = map(label_text, design.outcomes)
        found["Event"] = f"{event} (against {other})"
    found |= {"Family": family.name, "Link": family.link.name}
    if family.shape is not None:
        found[str(family.shape_name).capitalize()] = f"{number(family.shape)} ({_shape_origin(model)})"
    for role, name in design.roles._asdict().items():
        if name is not None:
            title = "Frequency weights" if role == "freq_weights" else role.capitalize()
            found[title] = "an array" if name == array_name(role) else name
    return found | {
        "Observations": str(round(model.nobs)),
        "Model df": str(round(model.df_null - model.df_resid)),
        "Method": _method(model),
        "Iterations": f"{solution.iterations}{'' if solution.converged else ' (not converged)'}",
        "Covariance": covariance_label(model),
    }


def _shape_origin(model: Model) -> str:
    error = model.solution.shape_error
    if error is not None and math.isfinite(error):
        return f"std. error {number(error, 4)}"
    return "estimated" if model.family.shape_estimated else "fixed"


def _method(model: Model) -> str:
    if model.method == "firth":
        return "Firth's bias reduction"
    return "maximum likelihood" if model.family.has_likelihood else "quasi-likelihood"


def _statistics(model: Model) -> dict[str, str]:
    found = {
        "Null deviance": f"{number(model.null_deviance, 5)} on {round(model.df_null)} df",
        "Residual deviance": f"{number(model.solution.deviance, 5)} on {round(model.df_resid)} df",
        "Pearson chi-square": number(model.pearson, 5),
        "Dispersion": "1 (fixed)" if model.family.fixed_dispersion else f"{number(model.scale)} (estimated)",
    }
    if not model.family.has_likelihood:
        return found | {"Pseudo R2 (deviance)": number(goodness.pseudo_rsquared(model, "deviance"), 4)}
    return found | {
        "Log-likelihood": number(model.llf, 5),
        "AIC": criterion(goodness.aic(model)),
        "BIC": criterion(goodness.bic(model)),
        "Pseudo R2 (Cox-Snell)": number(goodness.pseudo_rsquared(model, "cs"), 4),
    }
