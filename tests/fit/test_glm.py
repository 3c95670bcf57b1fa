"""What `glm` accepts, and how it refuses the rest."""

import numpy as np
import pandas as pd
import pytest

import iwls


@pytest.fixture
def data():
    return pd.DataFrame(
        {
            "y": [0, 2, 1, 4, 3, 7, 1, 5],
            "x": [1.0, 2, 3, 4, 5, 6, 7, 8],
            "g": list("abababcc"),
            "n": [5, 5, 6, 8, 7, 9, 4, 6],
        },
        index=list("stuvwxyz"),
    )


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ xx", {}, "xx.*'x'"),
        ("y ~ x", {"family": "poison"}, "poison.*poisson"),
        ("y ~ x", {"link": "logg"}, "logg.*log"),
        ("y ~ x", {"weight": "n"}, "weight.*'weights'"),
        ("y ~ x", {"weights": "nn"}, "nn.*weights"),
        ("y ~ x", {"weights": "g"}, "g"),
        ("y ~ x", {"weights": [1, 2]}, "2 values.*8 rows"),
        ("y ~ x", {"weights": [-1] + [1] * 7}, "-1.*negative"),
        ("y ~ x", {"weights": [0] * 8}, "weight"),
        ("y ~ x", {"weights": [np.inf] * 8}, "infinite"),
        ("y ~ x", {"freq_weights": [0.5] * 8}, "0.5.*whole"),
        ("y ~ x", {"exposure": "y", "family": "poisson"}, "y.*0.*infinite"),
        ("y ~ x", {"method": "ols"}, "ols.*firth"),
        ("y ~ x", {"max_iter": 0}, "max_iter"),
        ("y ~ x", {"family": "binomial"}, "y.*2.*between 0 and 1.*cbind"),
        ("y ~ x", {"family": "gamma"}, "y.*0.*above 0"),
        ("g ~ x", {"family": "binomial"}, "g.*3 levels"),
        ("g ~ x", {}, "g.*labels"),
        ("cbind(y, n) ~ x", {"family": "poisson"}, "cbind.*binomial"),
        ("cbind(n, y - n) ~ x", {"family": "binomial"}, "y - n.*-5"),
        ("poly(x, 2) ~ y", {}, "poly"),
        ("n ~ log(y)", {}, r"log\(y\).*infinite"),
        ("n ~ I(x * 1e200)", {}, "Rescale"),
        ("n ~ g + sqrt(-x)", {}, r"No complete rows.*sqrt\(-x\)"),
        ("n ~ sqrt(-x)", {}, r"No complete rows.*sqrt\(-x\)"),
    ],
)
def test_bad_input_is_named(data, formula, options, words):
    with pytest.raises(iwls.IwlsError, match=words):
        iwls.glm(formula, data, **options)


def test_no_rows(data):
    with pytest.raises(iwls.IwlsError, match="no rows"):
        iwls.glm("y ~ x + g", data.head(0))


def test_too_wide_an_interaction_is_refused():
    rows = np.arange(600)
    with pytest.raises(iwls.IwlsError, match=r"60,000 coefficients.*of factor\(a\):factor\(b\)"):
        iwls.glm("y ~ factor(a):factor(b) - 1", {"y": rows, "a": rows % 300, "b": rows % 200})


def test_an_identifier_as_a_factor_is_refused():
    data = {"id": [f"p{row}" for row in range(60_000)], "y": np.ones(60_000)}
    with pytest.raises(iwls.IwlsError, match="id has 60,000 levels, and the limit is 50,000 coefficients"):
        iwls.glm("y ~ id", data)


def test_every_form_of_a_binomial_response(data):
    grouped = iwls.glm("cbind(y, n - y) ~ x", data, "binomial")
    shares = iwls.glm("I(y / n) ~ x", data, "binomial", weights="n")
    assert shares.aic == pytest.approx(grouped.aic)
    long = data.loc[data.index.repeat(data.n)]
    event = long.groupby(level=0).cumcount() < long.y
    for response in (
        event,
        event * 1,
        np.where(event, "yes", "no"),
        pd.Categorical(np.where(event, "a", "b"), ["b", "a"]),
    ):
        fit = iwls.glm("r ~ x", long.assign(r=response), "binomial")
        np.testing.assert_allclose([fit.params, fit.bse], [grouped.params, grouped.bse], rtol=1e-8)


def test_exposure_offset_and_arrays_agree(data):
    fit = iwls.glm("y ~ x + offset(log(n))", data, "poisson")
    by_name, by_array = (iwls.glm("y ~ x", data, "poisson", exposure=n) for n in ("n", data.n.to_numpy()))
    np.testing.assert_allclose(by_name.predict(data), fit.fittedvalues)
    np.testing.assert_allclose(by_array.predict(data, exposure=data.n), fit.fittedvalues)
    np.testing.assert_allclose(by_name.predict(data[["x"]], exposure=1), fit.fittedvalues / data.n)
    with pytest.raises(iwls.IwlsError, match="exposure"):
        by_array.predict(data)


def test_a_dot_leaves_out_the_weights(data):
    assert iwls.glm("y ~ .", data, weights="n").terms == ["x", "g"]


def test_a_model_with_no_coefficients(data):
    fit = iwls.glm("y ~ 0 + offset(x)", data)
    assert fit.params.empty and fit.deviance == fit.null_deviance == ((data.y - data.x) ** 2).sum()


def test_incomplete_rows_leave_and_the_others_keep_their_labels(data):
    data.loc["u", "x"] = np.nan
    fit = iwls.glm("y ~ x", data, "poisson")
    assert fit.nobs == 7 and fit.resid_pearson.index.tolist() == list("stvwxyz")
    assert fit.predict(data).isna().tolist() == (data.index == "u").tolist()


def test_a_fit_is_safe_from_later_changes(data):
    fit = iwls.glm("y ~ x", data, "poisson")
    before = fit.params, fit.update(". ~ . + n").params, fit.resid_response
    data.loc[:, ["y", "x", "n"]] = 0
    mine = fit.params
    mine.iloc[0], mine.index.name = 99, "changed"
    for old, new in zip(
        before, (fit.params, fit.update(". ~ . + n").params, fit.resid_response), strict=True
    ):
        pd.testing.assert_series_equal(old, new)
    assert fit.params.index.name is None
    with pytest.raises(AttributeError):
        fit.deviance = 0


def test_pseudo_rsquared_is_rsquared_for_least_squares(data):
    fit = iwls.glm("y ~ x", data)
    assert fit.pseudo_rsquared() == pytest.approx(data.x.corr(data.y) ** 2)
    assert fit.pseudo_rsquared("deviance") == pytest.approx(data.x.corr(data.y) ** 2)


class Geometric(iwls.families.Family):
    name, default_link, support, fixed_dispersion = "geometric", "log", iwls.families.Interval(0), True

    def variance(self, mean):
        return mean * (1 + mean)

    def unit_deviance(self, y, mean):
        return 2 * (y * np.log(np.maximum(y, 1) / mean) - (y + 1) * np.log((y + 1) / (mean + 1)))

    def log_density(self, y, mean, weights, scale):
        return weights * (y * np.log(np.where(y > 0, mean, 1)) - (y + 1) * np.log1p(mean))


class LogLog(iwls.links.Link):
    name = "loglog"

    def link(self, mean):
        return -np.log(-np.log(mean))

    def inverse(self, eta):
        return np.exp(-np.exp(-eta))

    def slope(self, eta):
        return np.exp(-eta - np.exp(-eta))


def test_a_users_family(data):
    fit, known = (
        iwls.glm("y ~ x + g", data, family) for family in (Geometric(), iwls.families.NegativeBinomial(1))
    )
    np.testing.assert_allclose(
        [*fit.params, *fit.bse, fit.aic], [*known.params, *known.bse, known.aic], rtol=1e-7
    )
    assert fit.step().terms == known.step().terms


def test_a_users_link(data):
    fit = iwls.glm("cbind(y, n - y) ~ x", data, "binomial", link=LogLog())
    mirrored = iwls.glm("cbind(n - y, y) ~ x", data, "binomial", link="cloglog")
    np.testing.assert_allclose([-fit.params, fit.bse], [mirrored.params, mirrored.bse], rtol=1e-7)


def test_a_stray_word_in_an_incomplete_row_does_not_make_numbers_a_factor():
    data = {"y": [None, *range(20)], "amount": ["$", *map(str, range(100, 120))]}
    with pytest.raises(iwls.IwlsError, match=r"amount.*'\$'"):
        iwls.glm("y ~ amount", data)


def test_a_row_that_occurs_zero_times_is_not_called_incomplete():
    fit = iwls.glm("y ~ 1", {"y": [1, 2, 3, None], "n": [1, 0, 2, 1]}, freq_weights="n")
    assert "1 incomplete row was dropped" in str(fit.summary())


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(iwls.IwlsWarning, match="integer") as caught:
        iwls.glm("y ~ 1", {"y": [0.5, 2.0]}, "poisson")
    assert caught[0].filename == __file__
