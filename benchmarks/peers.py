"""How each peer fits a model, from a data frame to coefficients and standard errors.

Each gets its quickest route that we know of, its own kind of frame, and all cores.
"""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.models import TWEEDIE_POWER, Model
from benchmarks.race import Peer
from benchmarks.registry import Skip
from benchmarks.rscript import time_r
from benchmarks.timing import Trial, time_apart

# With more levels than this, scikit-learn gets a sparse matrix and fixest absorbs the factor.
MANY_LEVELS = 50


def fit_peers(model: Model) -> dict[str, Peer]:
    """Every peer, the likely winners first, so that the hopeless are cut off early."""
    peers: dict[str, Peer] = {
        "glum": partial(time_apart, glum, model),
        "scikit-learn": partial(time_apart, scikit_learn, model),
        "fastglm": fastglm(model),
        "fixest": fixest(model),
        "rustystats": partial(time_apart, rustystats, model),
        "R glm": r_glm(model),
        "statsmodels": partial(time_apart, statsmodels, model),
    }
    return peers if model.levels else {"scikit-learn": peers["scikit-learn"]} | peers


def glum_estimator(model: Model) -> tuple[Any, Any, dict[str, Any]]:
    """The unfitted estimator, its frame, and the other arguments of its `fit`."""
    import glum

    if model.family == "negative_binomial" or model.link == "probit":
        raise Skip("has no probit link, and does not estimate theta")
    family = glum.TweedieDistribution(TWEEDIE_POWER) if model.family == "tweedie" else model.family
    # Its formulas are slower than a frame of numbers and categoricals.
    direct = model.plain and all(model.data[name].dtype == "category" for name in model.levels)
    estimator = glum.GeneralizedLinearRegressor(
        family=family,
        link=model.link,
        alpha=0,
        drop_first=True,
        gradient_tol=1e-6,
        formula=None if direct else " + ".join(model.terms),
    )
    given = {"y": model.data[model.response].to_numpy(float), "offset": _offset(model)}
    return estimator, model.data[model.terms] if direct else model.data, given


def glum(model: Model) -> Trial:
    estimator, frame, given = glum_estimator(model)

    def run() -> Any:
        estimator.fit(frame, **given)
        return estimator.std_errors(frame, **given, robust=False, expected_information=True)

    def deviance(_: Any) -> float:
        mean = estimator.predict(frame, offset=given["offset"])
        return float(estimator.family_instance.deviance(given["y"], mean))

    return Trial(run, deviance)


def scikit_learn(model: Model) -> Trial:
    """It has no standard errors, so it does less than the others."""
    import formulaic
    from sklearn import linear_model, metrics

    newton = {"solver": "newton-cholesky", "tol": 1e-7}
    power = {"gaussian": 0, "poisson": 1, "tweedie": TWEEDIE_POWER, "gamma": 2}.get(model.family)
    if model.link == "logit":
        estimator = linear_model.LogisticRegression(C=np.inf, **newton)
    elif power is None:
        raise Skip("has no probit link or negative binomial")
    elif power == 0:
        estimator = linear_model.Ridge(alpha=0, solver="cholesky")
    else:
        estimator = linear_model.TweedieRegressor(power=power, link="log", alpha=0, **newton)
    # A Poisson offset is the same as a rate weighted by exposure.
    weights = None if model.offset is None else np.exp(_offset(model))
    y = model.data[model.response].to_numpy(float) / (1 if weights is None else weights)
    numeric = model.plain and not model.levels
    output = "sparse" if sum(model.levels.values()) > MANY_LEVELS and power != 0 else "numpy"

    def run() -> Any:
        if numeric:
            x = model.data[model.terms].to_numpy()
        else:
            x = formulaic.model_matrix(" + ".join(model.terms), model.data, output=output)[:, 1:]
        estimator.fit(x, y, sample_weight=weights)
        return x

    def deviance(x: Any) -> float:
        if power is None:
            return float(2 * metrics.log_loss(y, estimator.predict_proba(x), normalize=False))
        mean = metrics.mean_tweedie_deviance(y, estimator.predict(x), sample_weight=weights, power=power)
        return float(mean * (len(y) if weights is None else weights.sum()))

    return Trial(run, deviance)


def rustystats(model: Model) -> Trial:
    import polars
    import rustystats

    if model.link == "probit":
        raise Skip("has no probit link")

    def kind(name: str) -> dict[str, str]:
        if name not in model.data:
            raise Skip("has no formulas, and its splines are not R's")
        return {"type": "categorical" if name in model.levels else "linear"}

    frame = polars.from_pandas(model.data)
    terms = {term: kind(term) for term in model.terms if ":" not in term}
    products = [term.split(":") for term in model.terms if ":" in term]
    options: dict[str, Any] = {"family": model.family, "link": model.link, "offset": model.offset}
    options["interactions"] = [
        {**{name: kind(name) for name in names}, "include_main": False} for names in products
    ]
    if model.family == "negative_binomial":
        options |= {"family": "negbinomial", "theta": "estimate"}

    def run() -> Any:
        fit = rustystats.glm_dict(model.response, terms, frame, var_power=TWEEDIE_POWER, **options).fit()
        return fit, fit.bse()

    return Trial(run, lambda result: float(result[0].deviance))


def statsmodels_fit(model: Model) -> Any:
    import statsmodels.api as sm

    if model.family == "negative_binomial":
        return sm.NegativeBinomial.from_formula(model.formula, model.data).fit(method="newton", disp=0)
    families, links = sm.families, sm.families.links
    link = {"identity": links.Identity, "log": links.Log, "logit": links.Logit, "probit": links.Probit}
    extra = {"var_power": TWEEDIE_POWER} if model.family == "tweedie" else {}
    family = getattr(families, model.family.title())(link=link[model.link](), **extra)
    return sm.GLM.from_formula(model.formula, model.data, family=family, offset=_offset(model)).fit()


def statsmodels(model: Model) -> Trial:
    import statsmodels.api as sm

    def run() -> Any:
        fit = statsmodels_fit(model)
        return fit, fit.bse

    def deviance(result: Any) -> float:
        fit = result[0]
        if model.family != "negative_binomial":
            return float(fit.deviance)
        family = sm.families.NegativeBinomial(alpha=fit.params["alpha"])
        return float(family.deviance(fit.model.endog, fit.predict()))

    return Trial(run, deviance)


def r_formula(model: Model) -> str:
    return model.formula + (f" + offset({model.offset})" if model.offset else "")


def r_family(model: Model) -> str:
    if model.family == "tweedie":
        return f"statmod::tweedie({TWEEDIE_POWER}, 0)"
    return f"{model.family.replace('gamma', 'Gamma')}('{model.link}')"


def r_call(model: Model) -> str:
    """R's own call for the model, on the table `d`."""
    if model.family == "negative_binomial":
        return f"MASS::glm.nb({r_formula(model)}, d)"
    return f"glm({r_formula(model)}, {r_family(model)}, d)"


def r_glm(model: Model) -> Peer:
    return _in_r(model, f"fit <- {r_call(model)}; sqrt(diag(vcov(fit)))", [])


def fastglm(model: Model) -> Peer:
    given = f"model.matrix({model.formula}, d), d${model.response}, method = 2"  # Cholesky
    given += f", offset = d${model.offset}" if model.offset else ""
    if model.family == "negative_binomial":
        return _in_r(model, f"fit <- fastglm_nb({given})", ["fastglm"])
    return _in_r(model, f"fit <- fastglmPure({given}, family = {r_family(model)})", ["fastglm"])


def fixest(model: Model) -> Peer:
    """An absorbed factor gets no standard errors, so there it does less than the others."""
    absorbed = [name for name, count in model.levels.items() if count > MANY_LEVELS and model.plain]
    kept = " + ".join(term for term in model.terms if term not in absorbed) or "1"
    given = f"{model.response} ~ {kept}" + (f" | {' + '.join(absorbed)}" if absorbed else "")
    given += ", data = d, vcov = 'iid', notes = FALSE" + (
        f", offset = ~{model.offset}" if model.offset else ""
    )
    answer = "deviance(fit)"
    if model.family == "negative_binomial":
        call = f"fenegbin({given})"
        answer = f"sum(MASS::negative.binomial(fit$theta)$dev.resids(d${model.response}, fitted(fit), 1))"
    elif model.family == "gaussian":
        call, answer = f"feols({given})", "fit$ssr"
    else:
        call = f"feglm({given}, family = {r_family(model)})"
    return _in_r(model, f"fit <- {call}; se(fit)", ["fixest"], answer, "setFixest_nthreads(0)")


def _in_r(model: Model, run: str, packages: list[str], answer: str = "fit$deviance", setup: str = "") -> Peer:
    needs = {"tweedie": ["statmod"], "negative_binomial": ["MASS"]}.get(model.family, [])
    return partial(
        time_r, run, model.data, answer=answer, setup=setup, packages=["splines", *needs, *packages]
    )


def _offset(model: Model) -> Any:
    return model.data[model.offset].to_numpy() if model.offset else None
