import maketables
import numpy as np
import pandas as pd
import pytest

import iwls

CLUB = iwls.datasets.book_club()


def test_least_squares_by_hand():
    summary = iwls.glm("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 2, 2, 5]}).summary()
    assert summary.statistics["Null deviance"] == "9 on 3 df"
    assert summary.statistics["Residual deviance"] == "1.8 on 2 df"
    assert summary.statistics["Dispersion"] == "0.9 (estimated)"
    assert summary.statistics["Pseudo R2 (Cox-Snell)"] == "0.8"
    assert str(summary).splitlines()[-2].split()[:4] == ["x", "1.2000", "0.4243", "2.8284"]
    assert "t" in summary.coefficients


def test_it_names_the_event_the_covariance_and_the_findings():
    data = CLUB.assign(twice=2 * CLUB.amount, last=CLUB["last"].mask(CLUB.index < 3))
    text = str(iwls.glm("choice ~ amount + twice + last", data, "binomial").robust("HC1").summary())
    for words in ("yes (against no)", "HC1", "3 incomplete rows", "twice duplicates amount"):
        assert words in text
    assert "validate()" not in text


def test_a_chosen_fit_says_that_its_p_values_ignore_the_search():
    assert "validate()" in str(iwls.glm("child ~ last + freq", CLUB, "poisson").step().summary())


def test_theta_and_quasi_families():
    data = {"y": np.random.default_rng(0).negative_binomial(2, 0.3, 300)}
    assert "std. error" in iwls.glm("y ~ 1", data, "negative_binomial").summary().setup["Theta"]
    assert iwls.glm("y ~ 1", data, iwls.families.NegativeBinomial(2)).summary().setup["Theta"] == "2 (fixed)"
    assert "AIC" not in str(iwls.glm("y ~ 1", data, "quasipoisson").summary())


@pytest.mark.parametrize("form", ["_repr_html_", "to_markdown", "to_latex"])
def test_names_stay_text(form):
    data = pd.DataFrame({"<b>": CLUB.child, "g": CLUB.gender.astype(str) + "<i>", "h": CLUB.gender})
    text = getattr(iwls.glm("`<b>` ~ h + g", data, "poisson").summary(), form)()
    assert "Intercept" in text
    assert "<b>" not in text
    assert "<i>" not in text


def test_maketables():
    fit = iwls.glm("child ~ last", CLUB, "poisson").robust()
    text = maketables.ETable([fit], model_stats=["N", "aic", "se_type"]).make(type="tex")
    for words in ("child", f"{fit.params['last']:.3f}", f"({fit.bse['last']:.3f})", "HC3"):
        assert words in text
    # Its reader for statsmodels takes any object with `params` first, so the protocol is tried alone too.
    protocol = maketables.extractors.PluginExtractor()
    assert protocol.coef_table(fit).loc["last", "ci95l"] == fit.conf_int().loc["last", "lower"]
    assert (protocol.depvar(fit), protocol.stat(fit, "N"), protocol.stat(fit, "r2")) == (
        "child",
        len(CLUB),
        None,
    )
