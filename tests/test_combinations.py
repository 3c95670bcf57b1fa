"""Each feature with each kind of fit gives the answer of an equivalent fit, or else an IwlsError."""

import inspect
import pickle
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import iwls
from iwls import IwlsError, plot
from iwls.families import Family, Interval, Tweedie

pytestmark = pytest.mark.filterwarnings("ignore::iwls.IwlsWarning")
FORMULA = "y ~ x + g"


class Exponential(Family):
    name, default_link, fixed_dispersion = "exponential", "log", True
    support = Interval(0, closed=False)

    def variance(self, mean):
        return mean**2

    def unit_deviance(self, y, mean):
        return 2 * (y / mean - 1 - np.log(y / mean))


def simulated(response="counts", size=90):
    random = np.random.default_rng(1)
    data = pd.DataFrame({"x": random.normal(size=size), "u": random.normal(size=size)}).assign(
        g=random.choice(list("abc"), size),
        site=random.integers(0, 12, size),
        years=random.uniform(0.5, 2, size),
        times=random.integers(0, 4, size),
    )
    mean = np.exp(0.3 + 0.5 * data.x + 0.5 * (data.g == "b"))
    responses = {
        "counts": random.poisson(random.gamma(1.5, mean / 1.5)),
        "events": random.binomial(1, mean / (1 + mean)),
        "sizes": random.gamma(3, mean / 3),
    }
    return data.assign(y=responses[response])


NEW = simulated().head(4)
FAMILIES = {
    "gaussian": ("sizes", {}),
    "poisson": ("counts", {"family": "poisson"}),
    "quasipoisson": ("counts", {"family": "quasipoisson"}),
    "theta": ("counts", {"family": "negative_binomial"}),
    "tweedie": ("counts", {"family": Tweedie(power=1.5)}),
    "probit": ("events", {"family": "binomial", "link": "probit"}),
    "firth": ("events", {"family": "binomial", "method": "firth"}),
    "gamma": ("sizes", {"family": "gamma", "link": "log"}),
    "custom": ("sizes", {"family": Exponential()}),
}


def drawn(function, *args):
    return lambda fit: [line.get_xydata() for line in function(fit, *args, ax=Figure().subplots()).lines]


def validated(fit):
    found = fit.step(criterion="p").validate(1, 2, "site")
    return [found.inclusion, found.cross_validation, found.split.tidy()]


WITHOUT_DATA = {
    "statistics": lambda fit: [*attrgetter("deviance", "null_deviance", "scale", "aic", "bic", "nobs")(fit)],
    "summary": lambda fit: fit.summary().coefficients,
    "predictions": lambda fit: fit.predictions(NEW),
    "prediction_intervals": lambda fit: fit.prediction_intervals(NEW),
    "simulate": lambda fit: fit.simulate(2, NEW),
    "wald_test": lambda fit: fit.wald_test("g"),
    "vif": lambda fit: fit.vif(),
    "pickle": lambda fit: pickle.loads(pickle.dumps(fit)).tidy(),
    "to_sql": lambda fit: fit.to_sql().count("WHEN"),
}
FEATURES = WITHOUT_DATA | {
    "profile": lambda fit: fit.conf_int(method="profile", terms="x"),
    "step": lambda fit: fit.step(criterion="bic", upper=". + u").search.path,
    "best_subsets": lambda fit: fit.best_subsets("aicc").predict(NEW),
    "validate": validated,
    "anova": lambda fit: [fit.anova(), fit.anova(2), fit.drop1(), fit.add1(". + u")],
    "comparison": lambda fit: iwls.anova(fit, fit.update(". ~ . + u")),
    "count tests": lambda fit: [fit.dispersion_test(), fit.zero_test()],
    "robust": lambda fit: [fit.robust().bse, fit.robust("HC2", "site").bse],
    "margins": lambda fit: [fit.margins(), fit.margins("x", by="g", at={"x": [0, 1]})],
    "adjusted": lambda fit: [fit.adjusted_predictions("x"), fit.adjusted_predictions("g", average=True)],
    "threshold": lambda fit: fit.threshold("x"),
    "relativities": lambda fit: fit.relativities(),
}
BY_ROW = {
    "residuals": lambda fit: [fit.resid_pearson, fit.resid_deviance, fit.resid_working, fit.predictions()],
    "influence": lambda fit: fit.influence(),
    "resid_quantile": lambda fit: fit.resid_quantile(),
}
PLOTS = {
    "effect": drawn(plot.effect, "x", "g"),
    "actual_expected": drawn(plot.actual_expected, "g"),
    **{name: drawn(getattr(plot, name)) for name in ("forest", "leverage", "lift", "quantiles", "rootogram")},
}


def numbers(result):
    if isinstance(result, list):
        return np.concatenate([[], *map(numbers, result)])
    result = result.compute() if hasattr(result, "compute") else result
    return np.asarray(result.select_dtypes("number") if hasattr(result, "columns") else result, float).ravel()


def answers(fit, features):
    """The numbers from each feature that does not refuse."""
    found = {}
    for name, feature in features.items():
        try:
            found[name] = numbers(feature(fit))
        except IwlsError:
            continue
    assert len(found) > len(features) / 2
    return found


def assert_same(fit, twin, features=FEATURES):
    found, expected = answers(fit, features), answers(twin, features)
    assert found.keys() == expected.keys()
    for name in found:
        np.testing.assert_allclose(found[name], expected[name], 2e-5, 1e-7, err_msg=name)


@pytest.mark.parametrize("family", FAMILIES)
def test_frequency_weights_repeat_rows(family):
    response, options = FAMILIES[family]
    data = simulated(response)
    repeated = data.loc[data.index.repeat(data.times)]
    assert_same(
        iwls.glm(FORMULA, data, freq_weights="times", exposure="years", **options),
        iwls.glm(FORMULA, repeated, exposure="years", **options),
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_rows_of_zero_weight_count_as_little_as_incomplete_ones(family):
    response, options = FAMILIES[family]
    data = simulated(response)
    holed = data.assign(x=data.x.where(data.times > 0))
    assert_same(*(iwls.glm(FORMULA, rows, weights="times", **options) for rows in (data, holed)))


def test_an_exposure_is_an_offset_and_cbind_a_weighted_proportion():
    data = simulated().assign(share=lambda data: data.y / (data.y + data.times + 1))
    data["trials"] = data.y + data.times + 1
    assert_same(
        iwls.glm(FORMULA, data, "poisson", exposure="years"),
        iwls.glm(f"{FORMULA} + offset(log(years))", data, "poisson"),
        FEATURES | BY_ROW,
    )
    features = {name: FEATURES[name] for name in FEATURES.keys() - {"prediction_intervals", "simulate"}}
    assert_same(
        iwls.glm("cbind(y, times + 1) ~ x + g", data, "binomial"),
        iwls.glm("share ~ x + g", data, "binomial", weights="trials"),
        features | BY_ROW,
    )


def test_a_loaded_model_answers_as_the_original_or_asks_for_data(tmp_path):
    fit = iwls.glm(FORMULA, simulated(), "negative_binomial", exposure="years").step().robust(cluster="site")
    fit.save(tmp_path / "model.json")
    loaded = iwls.load(tmp_path / "model.json")
    assert_same(loaded, fit, WITHOUT_DATA)
    for name in (FEATURES | BY_ROW).keys() - {*WITHOUT_DATA, "relativities", "threshold"}:
        with pytest.raises(IwlsError, match="needs the data"):
            (FEATURES | BY_ROW)[name](loaded)


@pytest.fixture
def no_memory():
    iwls.set_memory_budget(0)
    yield
    iwls.set_memory_budget(None)


@pytest.mark.parametrize("kind", ["stream", "dask"])
def test_large_data_give_the_answers_of_memory(kind, tmp_path, no_memory):
    data = simulated().assign(y=lambda data: data.y * (data.g != "c")).sort_values("g", ignore_index=True)
    data.to_parquet(large := tmp_path / "rows.parquet", row_group_size=45)
    if kind == "dask":
        large = pytest.importorskip("dask.dataframe").from_pandas(data, 2)
    fits = [
        iwls.glm(FORMULA, rows, "poisson", freq_weights="times", exposure="years") for rows in (large, data)
    ]
    rates = {"rates": lambda fit: [fit.predict(exposure=1), fits[1].predict(large, exposure=2)]}
    assert_same(*fits, FEATURES | BY_ROW | rates)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {}),
        ("y ~ 0", {"exposure": "years"}),
        ("y ~ 0 + g + x", {}),
        ("y ~ x + I(2 * x) + g", {}),
        ("I(y * (g != 'c')) ~ x + g", {}),
        ("I(0 * y) ~ x + g", {}),
        ("I(y * (x > -0.5)) ~ x + g", {"link": "identity"}),
        (FORMULA, {"max_iter": 1}),
    ],
)
def test_odd_fits_answer_or_refuse(formula, options):
    fit = iwls.glm(formula, simulated(), "poisson", **options)
    found = answers(fit, FEATURES | BY_ROW | PLOTS)
    assert np.isfinite([*found["statistics"], *found.get("count tests", [])]).all()


def test_an_offset_or_exposure_given_without_data_replaces_the_fitted_one():
    data = simulated()
    for years in ("years", data.years.to_numpy()):
        fit = iwls.glm(FORMULA, data, "poisson", exposure=years)
        rates = fit.fittedvalues / data.years
        np.testing.assert_allclose(fit.predict(), fit.fittedvalues)
        np.testing.assert_allclose(fit.predict(exposure=np.int64(1)), rates)
        np.testing.assert_allclose(fit.predictions(exposure=data.site + 1).estimate, rates * (data.site + 1))
        np.testing.assert_allclose(fit.best_subsets(top=1, lower=".").predict(exposure=1), rates)
        with pytest.raises(IwlsError, match="without an offset"):
            fit.predict(offset=0)


def test_refits_of_a_robust_fit_are_robust():
    data = simulated()
    plain = iwls.glm(f"{FORMULA} + u", data, "poisson")
    refits = (
        lambda fit: fit.update(". ~ . - g"),
        lambda fit: fit.step(),
        lambda fit: fit.best_subsets().best,
        lambda fit: fit.step().validate(0, 0).split,
    )
    for refit in refits:
        for options in ((), ("HC1", "site"), (None, data.site.to_numpy())):
            expected, found = refit(plain).robust(*options), refit(plain.robust(*options))
            assert found.cov_type == expected.cov_type
            np.testing.assert_allclose(found.bse, expected.bse)


def test_the_split_takes_arrays_for_the_whole_data():
    data = simulated()
    split = iwls.glm(FORMULA, data, "poisson").step().validate(0, 0).split
    alone = iwls.glm(split.formula, data.loc[split.fittedvalues.index], "poisson")
    np.testing.assert_allclose(split.robust(cluster=data.site).bse, alone.robust(cluster="site").bse)


@pytest.mark.parametrize("link", ["log", "identity", "inverse"])
@pytest.mark.parametrize("formula", [FORMULA, "y ~ x * g + years + offset(u / 50)"])
def test_averages_over_a_grid_of_exposures_are_those_of_predictions(formula, link):
    data = simulated("sizes")
    fit = iwls.glm(formula, data, link=link, exposure="years")
    table = fit.adjusted_predictions({"x": [-1, 0], "years": np.linspace(1, 2, 20)}, average=True)
    for row in table.iloc[::13].itertuples():
        assert row.estimate == pytest.approx(fit.predict(data.assign(x=row.x, years=row.years)).mean())
        alone = fit.adjusted_predictions({"x": row.x, "years": row.years}, average=True)
        assert row.std_error == pytest.approx(alone.std_error[0])


def test_what_has_no_answer_says_why():
    data = simulated().assign(twice=lambda data: 2 * data.x)
    with pytest.warns(iwls.IwlsWarning, match="adjusted predictions are NaN"):
        iwls.glm("y ~ x + twice", data).adjusted_predictions("x")
    with pytest.raises(IwlsError, match="no coefficients"):
        iwls.elastic_net("y ~ 0", data)
    with pytest.raises(IwlsError, match="exponentiate must be True or False"):
        iwls.glm(FORMULA, data).tidy(0.1)


METHODS = [name for name, _ in inspect.getmembers(iwls.Fit, inspect.isfunction) if not name.startswith("_")]


@pytest.mark.parametrize("method", sorted({*METHODS, "effect", "forest"} - {"save", "report"}))
def test_bad_arguments_are_refused(method):
    fit = iwls.glm(FORMULA, simulated("events"), "binomial", offset="u").step(lower=".")
    function = getattr(fit, method, None) or getattr(plot, method)
    good = {"fit": fit, "grid": "x", "scope": ". + u", "formula": ". ~ .", "hypotheses": "x", "variable": "x"}
    parameters = inspect.signature(function).parameters
    required = {name: good[name] for name, it in parameters.items() if it.default is it.empty}
    for name in parameters:
        for bad in ("nope", ["nope", 1], {"nope": 1}, object()):
            with pytest.raises(IwlsError):
                function(**required | {name: bad})
