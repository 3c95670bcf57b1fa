"""What a reader should know before trusting the model, in plain words and with remedies."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from iwls.display import cells
from iwls.errors import IwlsError, listing
from iwls.inference.significance import dispersion
from iwls.model import Finding, Model
from iwls.plot.diagnostics import influential_rows, is_weighted_binary

_LEVEL = 0.01
_NOTICEABLE = 1.05
"""On many rows, an excess smaller than this is significant and yet changes no conclusion."""
_LARGE_COOKS = 0.5


class Review(NamedTuple):
    findings: list[Finding]
    cleared: list[str]
    """The faults that were looked for and not found."""


def review(model: Model) -> Review:
    findings, topics = list(model.findings), {finding.topic for finding in model.findings}
    cleared = [topic for topic in ("dropped rows", "aliasing", "separation") if topic not in topics]
    if model.held is None:
        message = (
            "This model was loaded from a file, which holds no rows. For effects, diagnostics and checks "
            "of the distribution, fit it again and write the report from that fit."
        )
        return Review([*findings, Finding("saved model", message)], cleared)
    for topic, check in _checks(model).items():
        try:
            message = check(model)
        except IwlsError:  # it has no meaning for this model, and so is listed neither way
            continue
        if message:
            findings.append(Finding(topic, message))
        else:
            cleared.append(topic)
    return Review(findings, cleared)


def _checks(model: Model) -> dict[str, Callable[[Model], str]]:
    checks = {"overdispersion": _overdispersion, "excess zeros": _excess_zeros}
    if is_weighted_binary(model):
        checks.clear()
    elif model.family.name not in ("poisson", "binomial"):
        del checks["overdispersion"]
    return {**checks, "influential rows": _influence}


def _plain(model: Model) -> Model:
    """These tests are about the distribution, on which a robust covariance has no bearing."""
    return replace(model, robust=None)


def _overdispersion(model: Model) -> str:
    test = dispersion.dispersion_test(_plain(model))
    ratio = test["dispersion"]
    if not (test["p_value"] < _LEVEL and ratio > _NOTICEABLE):
        return ""
    others = '"quasibinomial"' if model.family.proportion else '"negative_binomial" or "quasipoisson"'
    effect = (
        f"Standard errors should be about {ratio**0.5 - 1:.0%} larger, and p-values are too small. "
        f"Refit with family={others}, or use robust()."
        if model.robust is None
        else f"The robust standard errors allow for that, but AIC does not. Consider family={others}."
    )
    return (
        f"The variance is {ratio:.2f} times what the {model.family.name} family assumes "
        f"(p-value {cells.p_value(test['p_value'])}). {effect}"
    )


def _excess_zeros(model: Model) -> str:
    test = dispersion.zero_test(_plain(model))
    observed, expected = test["observed"], test["expected"]
    # Where nearly all rows are zeros, an excess shows as a shortage of the others.
    if not (
        test["p_value"] < _LEVEL
        and observed - expected > (_NOTICEABLE - 1) * min(expected, model.nobs - expected)
    ):
        return ""
    first = 'Try family="negative_binomial", or model' if model.family.name == "poisson" else "Model"
    return (
        f"There are {observed:,.0f} zeros where the model expects {expected:,.0f} "
        f"(p-value {cells.p_value(test['p_value'])}). {first} zero against more as a step of its own."
    )


def _influence(model: Model) -> str:
    found = [row for row in influential_rows(model, 6) if row.cooks > _LARGE_COOKS]
    if not found:
        return ""
    rows = listing(f"row {row.position:,} ({row.cooks:.3g})" for row in found[:5])
    return (
        f"Cook's distance is above {_LARGE_COOKS} for {rows}{' and more' * (len(found) > 5)}, counting "
        "the data's rows from 0. Such a row moves the estimates noticeably on its own. Check it for errors, "
        "and compare a fit without it."
    )
