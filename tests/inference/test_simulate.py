"""Quantile residuals, prediction intervals and simulation, against SciPy and NumPy's draws."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import iwls
from iwls.engine.threads import computing
from iwls.families import Family, NegativeBinomial, Tweedie, get_family
from iwls.families.distributions import Distribution
from iwls.inference.simulate import expected_frequencies


def compound(random, mean, weights):
    counts = random.poisson(2 * weights * mean**0.5)
    return random.gamma(counts, 0.5 * mean**0.5 / weights)


DRAWS = {
    "gaussian": lambda random, mean, weights: random.normal(mean, weights**-0.5),
    "gamma": lambda random, mean, weights: random.gamma(3 * weights, mean / (3 * weights)),
    "inverse_gaussian": lambda random, mean, weights: random.wald(mean, 9 * weights),
    "poisson": lambda random, mean, weights: random.poisson(mean),
    "negative_binomial": lambda random, mean, weights: random.negative_binomial(2, 2 / (2 + mean)),
    "binomial": lambda random, mean, weights: (
        random.binomial(weights.astype(int), mean / (3 + mean)) / weights
    ),
    "tweedie": compound,
}


def sample(name, rows, seed=0, reach=1.0, level=1.0):
    random = np.random.default_rng(seed)
    x = random.uniform(-reach, reach, rows)
    weights = np.ones(rows) if name in ("poisson", "negative_binomial") else random.integers(1, 5, rows) * 1.0
    return pd.DataFrame({"x": x, "w": weights, "y": DRAWS[name](random, np.exp(level + 0.5 * x), weights)})


def fitted(name, data):
    return iwls.glm("y ~ x", data, name, link=None if name == "binomial" else "log", weights="w")


@pytest.mark.parametrize(
    ("family", "frozen", "unit"),
    [
        ("gaussian", lambda m: stats.norm(m, 0.1**0.5), 1),
        ("gamma", lambda m: stats.gamma(10, scale=m / 10), 1),
        ("inverse_gaussian", lambda m: stats.invgauss(m / 10, scale=10), 1),
        ("poisson", lambda m: stats.poisson(40 * m), 40),
        (NegativeBinomial(0.05), lambda m: stats.nbinom(2, 0.05 / (0.05 + m)), 40),
        ("binomial", lambda m: stats.binom(40, m), 40),
    ],
)
@computing()
def test_tails_and_quantiles(family, frozen, unit):
    levels = np.array([1e-9, 0.01, 0.3, 0.6, 0.99, 1 - 1e-6])
    mean = np.linspace(0.2, 0.45, 6)
    ours, theirs = get_family(family).distribution(mean, np.full(6, 40.0), 4.0), frozen(mean)
    y = theirs.ppf(levels)
    np.testing.assert_allclose(ours.quantile(levels) * unit, y, rtol=1e-7)
    for values in (y, 4 * y):
        np.testing.assert_allclose(
            ours.tails(values / unit), [theirs.cdf(values), theirs.sf(values)], rtol=1e-8
        )


@pytest.mark.parametrize("power", [1.02, 1.5, 1.97, 2.3, 5])
@computing()
def test_tweedie_quantiles_invert_the_cdf(power):
    random = np.random.default_rng(0)
    levels = random.uniform(size=60)
    law = Tweedie(power).distribution(np.exp(random.normal(size=60)), 10 ** random.uniform(-1, 4, 60), 1.0)
    y = law.quantile(levels)
    np.testing.assert_allclose(law.cdf(y)[y > 0], levels[y > 0], atol=1e-7)
    assert (law.cdf(y) >= levels)[y == 0].all()


@computing()
def test_tweedie_tails_keep_their_digits():
    # At power 1.5 the amounts are exponential, which makes the sum a noncentral chi-square on 0 df.
    y = np.array([0.02, 1, 4, 7])
    lower, upper = Tweedie(1.5).distribution(np.ones(4), np.ones(4), 0.05).tails(y)
    np.testing.assert_allclose(lower, stats.ncx2.sf(80, 2, 80 * y), rtol=1e-8)
    np.testing.assert_allclose(upper, stats.ncx2.cdf(80, 2, 80 * y), rtol=1e-8)


@pytest.mark.parametrize("name", DRAWS)
def test_residuals_of_a_true_model_are_normal(name):
    fit = fitted(name, sample(name, 4000))
    assert stats.kstest(fit.resid_quantile(), "norm").pvalue > 0.01


@pytest.mark.parametrize("name", DRAWS)
def test_draws_have_the_models_mean_and_variance(name):
    data = sample(name, 300)
    fit, new = fitted(name, data), data.head(4)
    draws, mean = fit.simulate(6000, new), fit.predict(new).to_numpy()
    variance = fit.scale * fit.family.variance(mean) / new.w
    assert (np.abs(draws.mean(axis=1) - mean) < 4 * np.sqrt(variance / 6000)).all()
    np.testing.assert_allclose(draws.var(axis=1), variance, rtol=0.13)


def test_seeds_and_missing_rows():
    data = sample("tweedie", 50).set_axis(range(100, 150))
    data.loc[103, "x"] = np.nan
    fit = iwls.glm("y ~ x", data, Tweedie(1.5), weights=data.w.to_numpy())
    draws = fit.simulate(3, seed=4)
    assert list(draws) == ["sim_1", "sim_2", "sim_3"]
    assert list(draws.index[draws.isna().any(axis=1)]) == [103]
    pd.testing.assert_frame_equal(draws.iloc[:, :2], fit.simulate(2, data, 4, weights="w"))
    assert not draws.equals(fit.simulate(3, seed=5))
    assert ((fit.resid_quantile(1) != fit.resid_quantile(2)) == (data.y.drop(103) == 0)).all()


def test_residuals_in_the_far_tails():
    y = np.r_[np.full(5000, 200.0), 20, 500, 5000]
    fit = iwls.glm("y ~ 1", {"y": y}, "poisson")
    low, high, beyond = fit.resid_quantile().iloc[-3:]
    law = stats.poisson(y.mean())
    assert stats.norm.ppf(law.cdf(19)) < low < stats.norm.ppf(law.cdf(20))
    assert stats.norm.isf(law.sf(499)) < high < stats.norm.isf(law.sf(500))
    assert beyond == pytest.approx(fit.resid_deviance.iloc[-1])


def test_least_squares_intervals_are_exact():
    data, new = sample("gaussian", 12), sample("gaussian", 5, 1, reach=6)
    fit = iwls.glm("y ~ x", data, weights="w")
    mean = fit.predictions(new)
    reach = stats.t.ppf(0.95, 10) * np.sqrt(mean.std_error**2 + fit.scale / new.w)
    want = np.array([mean.estimate, mean.estimate - reach, mean.estimate + reach]).T
    np.testing.assert_allclose(fit.prediction_intervals(new, 0.1), want, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::iwls.IwlsWarning")
@pytest.mark.parametrize("name", DRAWS)
def test_intervals_cover_when_extrapolating(name):
    level, inside = (4.0 if name in ("poisson", "negative_binomial") else 1.0), []
    for seed in range(60):
        new = sample(name, 60, 1000 + seed, reach=3, level=level)
        data = sample(name, 40, seed, level=level)
        fit = iwls.glm("y ~ x", data, Tweedie(1.5), weights="w") if name == "tweedie" else fitted(name, data)
        ends = fit.prediction_intervals(new, 0.1)
        inside.append(new.y.between(ends.pred_low, ends.pred_high).mean())
    # Exact zeros and few trials can only make an interval cover more.
    assert 0.865 < np.mean(inside) < {"binomial": 0.995, "tweedie": 0.96}.get(name, 0.935)


def test_trials_of_new_rows():
    data = sample("binomial", 200).assign(s=lambda d: d.y * d.w, f=lambda d: d.w - d.s)
    paired, shares = iwls.glm("cbind(s, f) ~ x", data, "binomial"), fitted("binomial", data)
    pd.testing.assert_frame_equal(paired.simulate(2), shares.simulate(2))
    pd.testing.assert_series_equal(paired.resid_quantile(), shares.resid_quantile())
    assert set(paired.simulate(50, data[["x"]], weights=2).to_numpy().ravel()) == {0, 0.5, 1}
    with pytest.raises(iwls.IwlsError, match="number of trials"):
        paired.prediction_intervals(data[["x"]])
    with pytest.raises(iwls.IwlsError, match=r"whole.*2\.5"):
        paired.simulate(weights=2.5)


def test_rates_with_weights_are_counts_with_exposure():
    data = sample("poisson", 200).assign(years=np.linspace(0.3, 3, 200))
    counts = iwls.glm("y ~ x", data, "poisson", exposure="years")
    with pytest.warns(iwls.IwlsWarning, match="integer"):
        rates = iwls.glm("I(y / years) ~ x", data, "poisson", weights="years")
    np.testing.assert_allclose(rates.resid_quantile(), counts.resid_quantile(), atol=1e-6)
    np.testing.assert_allclose(rates.simulate().sim_1 * data.years, counts.simulate().sim_1)
    by_array = iwls.glm("y ~ x", data, "poisson", exposure=data.years.to_numpy())
    pd.testing.assert_frame_equal(by_array.simulate(), counts.simulate())
    pd.testing.assert_frame_equal(counts.simulate(exposure=2), counts.simulate(1, data.assign(years=2)))


def test_separated_rows_are_certain():
    data = pd.DataFrame({"g": list("aaaabbb"), "y": [1, 3, 0, 2, 0, 0, 0]})
    with pytest.warns(iwls.IwlsWarning, match="Separation"):
        fit = iwls.glm("y ~ g", data, "poisson")
    assert np.isfinite(fit.resid_quantile()).all()
    assert not fit.simulate(5).iloc[4:].to_numpy().any()
    assert list(fit.prediction_intervals().pred_high.isna()) == list(data.g == "b")


def test_expected_frequencies():
    data = sample("poisson", 100).assign(n=np.arange(100) % 3 + 1)
    fit = iwls.glm("y ~ x", data, "poisson", freq_weights="n")
    with computing():
        observed, expected = fit._model.problem.matrix.source.sum(
            expected_frequencies(fit._model, np.arange(4))
        )
    np.testing.assert_array_equal(observed, np.bincount(np.minimum(data.y, 4), data.n))
    want = stats.poisson.pmf(np.arange(4)[:, None], fit.fittedvalues) @ data.n
    np.testing.assert_allclose(expected, [*want, data.n.sum() - want.sum()])


def test_a_users_own_distribution():
    class Exponentials(Distribution):
        def __init__(self, mean):
            self.mean = mean

        def cdf(self, y):
            return -np.expm1(-y / self.mean)

        def quantile(self, level):
            return -self.mean * np.log1p(-level)

    class Exponential(Family):
        default_link, fixed_dispersion, support = "log", True, iwls.families.Interval(0, closed=False)

        def variance(self, mean):
            return mean**2

        def unit_deviance(self, y, mean):
            return 2 * (y / mean - 1 - np.log(y / mean))

        def distribution(self, mean, weights, scale):
            return Exponentials(mean)

    data = sample("gamma", 50)
    fit = iwls.glm("y ~ x", data, Exponential())
    np.testing.assert_allclose(
        fit.resid_quantile(), stats.norm.ppf(stats.expon.cdf(data.y / fit.fittedvalues))
    )


def test_theta_se_is_the_curvature():
    data = sample("negative_binomial", 400)
    fit = fitted("negative_binomial", data)
    thetas = fit.family.theta + np.array([-1e-3, 0, 1e-3])[:, None]
    llfs = stats.nbinom.logpmf(data.y, thetas, thetas / (thetas + fit.fittedvalues.to_numpy())).sum(axis=1)
    assert fit.theta_se == pytest.approx(1e-3 / np.sqrt(-np.diff(llfs, 2)[0]), rel=1e-4)


@pytest.mark.parametrize(
    ("family", "action", "words"),
    [
        ("quasipoisson", lambda fit: fit.simulate(), "only a mean and a variance"),
        (Tweedie(1), lambda fit: fit.resid_quantile(), "only a mean and a variance"),
        ("poisson", lambda fit: fit.theta_se, "did not estimate a theta"),
        ("poisson", lambda fit: fit.simulate(0), "n must be"),
        ("poisson", lambda fit: fit.simulate(seed=-1), "seed"),
        ("poisson", lambda fit: fit.prediction_intervals(alpha=95), "alpha"),
        ("poisson", lambda fit: fit.prediction_intervals(weights=2), "exposure"),
        ("gaussian", lambda fit: fit.prediction_intervals(weights="x"), "not negative"),
    ],
)
def test_refusals(family, action, words):
    with pytest.raises(iwls.IwlsError, match=words):
        action(iwls.glm("y ~ x", sample("poisson", 30), family))
