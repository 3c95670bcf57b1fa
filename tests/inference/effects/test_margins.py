"""Effects, grids, thresholds and relativities, against `predict`, exact algebra and simulation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iwls
from iwls import IwlsError, IwlsWarning

NUMBERS = ["estimate", "std_error"]


def simulate(rows=400, levels=3):
    random = np.random.default_rng(levels)
    x, u, g = random.normal(size=rows), random.uniform(0.5, 3, rows), np.arange(rows) % levels
    data = pd.DataFrame(
        {"x": x, "u": u, "g": [f"g{level:03}" for level in g], "k": random.integers(1, 4, rows)}
    )
    data["h"] = random.choice(["no", "yes"], rows, p=[0.3, 0.7])
    data["y"] = random.poisson(u * np.exp(1 + 0.3 * x + 0.2 * np.sin(g)))
    return data.assign(event=random.random(rows) < 1 / (1 + np.exp(-x - 0.3 * np.sin(g))))


DATA = simulate()


def mean_with(fit, data, **changes):
    return fit.predict(data.assign(**changes)).mean(skipna=False)


@pytest.mark.parametrize(
    "terms",
    [
        "log(u, 3) + log1p(u) + x:log2(u)",
        "log10(u) * g + expm1(-u)",
        "sin(u) + cos(2 * u) + tan(u / 3) + tanh(u)",
        "abs(u - 2) + pmax(u - 1, 0) + pmin(u, x, 2)",
        "I(u^x) + I(2^u) + I(1 / u) + I(u %% 1)",
        "ifelse(h == 'yes', u^2, -u) + floor(u) + I(u > 2):u",
        "scale(u) + scale(log(u)):x + as.numeric(u):g",
        "poly(u, 3, raw=TRUE):h + bs(log(u), df=4):x",
        "u:log(u) + ns(u, 2):poly(x, 2) + offset(sqrt(u))",
        "0 + g:u",
    ],
)
def test_slopes_are_those_of_predictions(terms):
    fit, step = iwls.glm(f"y ~ {terms}", DATA, "poisson", exposure="u"), 1e-6
    want = (mean_with(fit, DATA, u=DATA["u"] + step) - mean_with(fit, DATA, u=DATA["u"] - step)) / (2 * step)
    assert_allclose(fit.margins("u")["estimate"], [want], rtol=1e-6)


@pytest.mark.parametrize("link", ["log", "identity", "sqrt"])
@pytest.mark.parametrize(
    "terms", ["g + x", "0 + g + x", "g * h * x", "h / g + poly(u, 2):g", "I(x * (g == 'g001')) + g"]
)
def test_contrasts_are_those_of_predictions(terms, link):
    fit = iwls.glm(f"I(y + 5) ~ {terms}", DATA, "poisson", link=link)
    means = np.array([mean_with(fit, DATA, g=level) for level in ("g000", "g001", "g002")])
    table = fit.margins("g")
    assert list(table["contrast"]) == ["g001 - g000", "g002 - g000"]
    assert_allclose(table["estimate"], means[1:] - means[0], rtol=1e-9)


@pytest.mark.parametrize(("response", "family"), [("y", "poisson"), ("event", "binomial"), ("y", "gaussian")])
def test_a_wide_factor_matches_dense_algebra(response, family):
    data = simulate(17_000, 130)
    fit = iwls.glm(f"{response} ~ g + x + h", data, family)
    table, link = fit.margins(["g", "x"]).set_index("contrast"), fit.family.link
    gradients = []
    for level in (0, 77):
        matrix = np.zeros((len(data), 132))
        matrix[:, [0, level]], matrix[:, -2], matrix[:, -1] = 1, data["x"], data["h"] == "yes"
        gradients.append(link.slope(matrix @ fit.params.to_numpy()) @ matrix / len(data))
    change = gradients[1] - gradients[0]
    want = mean_with(fit, data, g="g077") - mean_with(fit, data, g="g000")
    assert_allclose(
        table.loc["g077 - g000", NUMBERS].astype(float), [want, np.sqrt(change @ fit.cov_params() @ change)]
    )


@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e12, 0), (1e3, 1.7e9)])
@pytest.mark.parametrize("terms", ["u * g", "bs(u, df=5)", "poly(u, 3)"])
def test_units_do_not_matter(terms, unit, origin):
    tables = DATA, DATA.assign(u=DATA["u"] * unit + origin)
    plain, scaled = (iwls.glm(f"y ~ {terms}", table, "poisson").margins("u")[NUMBERS] for table in tables)
    assert_allclose(scaled * unit, plain, rtol=1e-6)


def test_slopes_near_the_edge_of_a_domain():
    data = DATA.assign(u=np.geomspace(1e-12, 1e3, 400))
    fit = iwls.glm("y ~ log(u)", data)
    want = np.array([fit.params.iloc[1], fit.bse.iloc[1]]) * (1 / data["u"]).mean()
    assert_allclose(fit.margins()[NUMBERS].iloc[0], want, rtol=1e-10)
    data = DATA.assign(u=np.arange(400) % 5)
    for power in ("I(u^1.5)", "u:sqrt(u)", "I(u * sqrt(u))"):
        fit = iwls.glm(f"y ~ {power}", data)
        assert_allclose(fit.margins()["estimate"], fit.params.iloc[1] * 1.5 * np.sqrt(data["u"]).mean())
    fit = iwls.glm("y ~ sqrt(u)", data)
    with pytest.warns(IwlsWarning, match="infinite"):
        assert_allclose(fit.margins()[NUMBERS].iloc[0], [np.inf * fit.params.iloc[1], np.nan])
    assert_allclose(fit.margins(at={"u": 4})["estimate"], fit.params.iloc[1] / 4)


def test_numbers_that_act_by_jumps_get_contrasts():
    fit = iwls.glm("y ~ cut(u, c(0, 1, 2, 3)) + I(x > 0) + relevel(factor(k), ref='2')", DATA)
    table = fit.margins()
    assert list(table["variable"]) == ["u", "u", "I(x > 0)", "k", "k"]
    assert list(table["contrast"]) == ["(1,2] - (0,1]", "(2,3] - (0,1]", "True - False", "1 - 2", "3 - 2"]
    assert_allclose(table[NUMBERS], np.column_stack([fit.params, fit.bse])[1:])


def test_a_slope_of_zero_between_jumps_is_pointed_out():
    with pytest.warns(IwlsWarning, match="only by jumps"):
        assert iwls.glm("y ~ floor(u)", DATA).margins()["estimate"].item() == 0


def test_only_observations_count():
    formula, counts = "y ~ g + x * u + h", np.arange(400) % 4
    repeated = iwls.glm(formula, DATA.loc[DATA.index.repeat(counts)], "poisson", exposure="u")
    idle = DATA.head(40).assign(x=[50, np.nan] * 20, w=[0, 1] * 20, n=1)
    messy = pd.concat([idle, DATA.assign(w=1, n=counts)])
    weighted = iwls.glm(formula, messy, "poisson", exposure="u", weights="w", freq_weights="n")
    for result in (
        lambda fit: fit.margins(by="k"),
        lambda fit: fit.adjusted_predictions("x"),
        lambda fit: fit.adjusted_predictions("g", average=True),
        lambda fit: fit.relativities(),
    ):
        pd.testing.assert_frame_equal(result(weighted), result(repeated), rtol=1e-6)


def test_groups_average_to_the_whole():
    data = simulate(17_000).sort_values("h", ascending=False)
    data["k"] = data["k"].where(data["k"] < 3)
    fit = iwls.glm("event ~ g * x", data, "binomial")
    table, sizes = fit.margins("x", by=["h", "k"]), data.groupby(["h", "k"], dropna=False).size()
    pd.testing.assert_frame_equal(table[["h", "k"]], sizes.index.to_frame(index=False))
    assert_allclose(np.average(table["estimate"], weights=sizes), fit.margins("x")["estimate"])


def test_effects_that_the_fit_leaves_open_are_nan():
    data = DATA[(DATA["g"] != "g002") | (DATA["h"] == "no")].assign(twice=DATA["x"] * 2)
    with pytest.warns(IwlsWarning, match="NaN"):
        table = iwls.glm("y ~ g * h + x + twice + u", data, "poisson").margins()
    assert list(table["estimate"].isna()) == [False, True, True, True, True, False]
    assert table["std_error"].isna().equals(table["estimate"].isna())


def test_a_separated_level_has_its_limit():
    data = DATA.assign(y=DATA["y"] * (DATA["g"] != "g002"))
    with pytest.warns(IwlsWarning, match="Separation"):
        fit = iwls.glm("y ~ g + x", data, "poisson")
    base = mean_with(fit, data, g="g000")
    want = [mean_with(fit, data, g="g001") - base, -base, fit.params["x"] * data["y"].mean()]
    assert_allclose(fit.margins()["estimate"], want)
    assert (fit.margins()["std_error"] > 0).all()
    assert_allclose(fit.relativities().loc[2, ["relativity", "conf_high"]].astype(float), [0, np.nan])


def test_a_grid_holds_the_rest_at_typical_values():
    data = DATA.rename(columns={"x": "estimate"})
    fit = iwls.glm("y ~ g * estimate + h + factor(k)", data, "poisson", exposure=data["u"].to_numpy())
    table = fit.adjusted_predictions(["g", "estimate"], alpha=0.1)
    assert len(table) == 150 and table["estimate_"].max() == data["estimate"].max()
    rows = pd.DataFrame(
        {"g": table["g"], "estimate": table["estimate_"], "h": "yes", "k": data["k"].mode()[0]}
    )
    assert_allclose(table.iloc[:, 2:], fit.predictions(rows, alpha=0.1, exposure=data["u"].mean()))


def test_a_grid_makes_no_new_level():
    data = DATA.assign(k=DATA["k"] ** 3 * 10)
    fit = iwls.glm("y ~ x + factor(k %/% 10)", data, "poisson")
    assert list(fit.adjusted_predictions("k")["k"]) == [10, 80, 270]
    assert fit.adjusted_predictions("x")["estimate"].notna().all()


@pytest.mark.parametrize("which", ["mean", "linear"])
def test_averaging_over_nothing_is_prediction(which):
    fit, grid = iwls.glm("event ~ g * bs(x, df=4)", DATA, "binomial"), {"g": None, "x": [-1, 0.5]}
    pd.testing.assert_frame_equal(
        fit.adjusted_predictions(grid, which, average=True), fit.adjusted_predictions(grid, which)
    )


@pytest.mark.parametrize(("link", "draw"), [("probit", "normal"), ("logit", "logistic")])
def test_thresholds_are_recovered(link, draw):
    random, data = np.random.default_rng(5), simulate(20_000)
    own = 0.3 + 0.2 * (data["h"] == "no") + 0.4 * getattr(random, draw)(size=len(data))
    fit = iwls.glm("event ~ log(u) * h", data.assign(event=np.log(data["u"]) > own), "binomial", link=link)
    for at, mean in ((None, 0.3), ({"h": "no"}, 0.5)):
        table = fit.threshold("u", at)
        assert table.index.name == "log(u)"
        assert (abs(table["estimate"] - [mean, 0.4]) < 3 * table["std_error"]).all()
    slope, error = fit.params["log(u)"], fit.bse["log(u)"]
    assert_allclose(table.loc["spread", NUMBERS], [1 / slope, error / slope**2])
    assert_allclose(table.loc["spread", ["conf_high", "conf_low"]], 1 / fit.conf_int().loc["log(u)"])


def test_half_respond_at_the_mean_threshold():
    fit = iwls.glm("event ~ I(-x) * u + offset(k / 5)", DATA, "binomial")
    mean, spread = fit.threshold("x", {"k": 2})["estimate"]
    assert spread > 0
    assert_allclose(fit.predict({"x": -mean, "u": DATA["u"].mean(), "k": 2}), 0.5)


@pytest.mark.parametrize(
    ("terms", "options"),
    [("g + x + h", {"exposure": "u"}), ("0 + g + x + h + offset(log(u))", {})],
)
def test_relativities(terms, options):
    table = iwls.glm(f"y ~ {terms}", DATA, "poisson", **options).relativities().set_index("level")
    ratios = iwls.glm("y ~ g + h + x", DATA, "poisson", exposure="u").tidy(exponentiate=True)[1:4]
    columns = ["relativity", "conf_low", "conf_high"]
    assert_allclose(table.loc[["g000", "no"], columns], 1)
    assert_allclose(table.drop(["g000", "no"])[columns], ratios[["estimate", *columns[1:]]], rtol=1e-6)
    sizes = pd.concat([DATA.groupby(name)["u"].agg(["sum", "size"]) for name in "gh"])
    assert_allclose(table[["exposure", "nobs"]], sizes)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("margins", {"variables": "k"}, "'k' is not a data column"),
        ("margins", {"variables": 3}, "list of names"),
        ("margins", {"by": "nowhere"}, "no column 'nowhere'"),
        ("margins", {"by": "g", "at": {"g": "g000"}}, "both by and at"),
        ("margins", {"at": [1]}, "maps columns to values"),
        ("margins", {"at": {"x": []}}, "one or more values"),
        ("margins", {"at": {"x": None}}, "none missing"),
        ("margins", {"at": {"x": "high"}}, "numbers are needed"),
        ("margins", {"at": {"g": "other"}}, "not fitted on"),
        ("margins", {"at": {"u": -1}}, r"log\(u\) is undefined"),
        ("margins", {"alpha": 95}, "alpha"),
        ("adjusted_predictions", {"grid": "X"}, "Did you mean 'x'"),
        ("adjusted_predictions", {"grid": "x", "which": "odds"}, "Choose from"),
        ("threshold", {"variable": "k"}, "not among"),
        ("threshold", {"variable": "g"}, "is a factor"),
        ("threshold", {"variable": "x"}, "straight line"),
        ("threshold", {"variable": "u", "at": {"x": [1, 2]}}, "one value"),
    ],
)
def test_bad_arguments(method, arguments, message):
    fit = iwls.glm("event ~ g + x + I(x^2) + log(u)", DATA, "binomial")
    with pytest.raises(IwlsError, match=message):
        getattr(fit, method)(**arguments)


def test_relativities_of_an_interacting_factor_carry_a_warning():
    with pytest.warns(IwlsWarning, match="relativities of g hold only"):
        iwls.glm("y ~ g * x + h", DATA, "poisson").relativities()


def test_models_without_the_needed_form():
    fit = iwls.glm("y ~ g + x", DATA)
    with pytest.raises(IwlsError, match="probit or logit"):
        fit.threshold("x")
    with pytest.raises(IwlsError, match="ratios"):
        fit.relativities()
    assert iwls.glm("y ~ 1", DATA).margins().empty
