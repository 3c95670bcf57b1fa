"""`iwls fit`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import click
import numpy as np

import iwls
from iwls.cli import results
from iwls.cli.fit_options import check_options, family_of, fit_options
from iwls.cli.messages import say
from iwls.cli.results import Result
from iwls.cli.shared import file_options
from iwls.data.columns import Source
from iwls.data.files import options as reading
from iwls.data.files.large import open_file
from iwls.design.spec import Roles
from iwls.families import Family
from iwls.fit import Fit
from iwls.formula import mentioned_names, resolve_column

Options = Mapping[str, Any]


@click.command(short_help="Fit a formula to a file; select, test and report.")
@click.argument("file")
@click.argument("formula")
@fit_options
@click.pass_context
def fit(context: click.Context, /, **options: Any) -> None:
    """Fit FORMULA, such as "y ~ x + group", to the data in FILE.

    FILE is a text, Parquet, Feather, Excel, R, Stata, SPSS or SAS file, or a folder of Parquet files.
    """
    check_options(context)
    family = family_of(options)
    if options["memory"] is not None:
        iwls.set_memory_budget(options["memory"])
    with _open(options) as data:
        for name in ("cluster", "groups"):
            if options[name] is not None:
                options[name] = resolve_column(options[name], data.names, f"--{name}")
        found: list[Result] = []
        fitted = (_penalized if options["elastic_net"] else _searched)(data, family, options, found)
        if isinstance(fitted, Fit):
            if options["robust"] or options["cluster"]:
                fitted = fitted.robust(
                    None if options["robust"] == "auto" else options["robust"], options["cluster"]
                )
            found += [results.summary_result(fitted, options["alpha"]), *_analyses(fitted, options)]
        # Files come first, so that a reader who closes the pipe early does not lose them.
        if options["save"] is not None:
            fitted.save(options["save"])
            say(f"Saved the model to {options['save']}.")
        if options["report"] is not None:
            fitted.report(options["report"])
            say(f"Wrote the report to {options['report']}.")
        (results.write_json if options["json"] else results.write_text)(found)


@contextmanager
def _open(options: Options) -> Iterator[Source]:
    """The data as a source, which reads a large file in pieces."""
    formulas = filter(None, (options[name] for name in ("formula", "lower", "upper")))
    hints = [name for text in formulas for name in mentioned_names(text)]
    hints += filter(None, (options[name] for name in (*Roles._fields, "cluster", "groups")))
    how = reading.Options(**file_options(options), hints=hints)
    if options["scheduler"] is None:
        yield open_file(options["file"], how)
        return
    from iwls.data.cluster import open_on_cluster

    with open_on_cluster(options["file"], options["scheduler"], how) as data:
        yield data


def _picked(options: Options, *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if options[name] is not None}


def _searched(data: Any, family: Family, options: Options, found: list[Result]) -> Any:
    fitted = iwls.glm(
        options["formula"], data, family, **_picked(options, *Roles._fields, "method", "max_iter")
    )
    search = _picked(options, "criterion", "lower", "upper")
    if options["step"]:
        levels = {name[2:]: value for name, value in _picked(options, "p_enter", "p_remove").items()}
        if levels:
            search |= levels | {"criterion": "p"}
        fitted = fitted.step(options["direction"], **search)
        found.append(results.search_result(fitted))
    elif options["best_subsets"]:
        subsets = fitted.best_subsets(**search, **_picked(options, "top", "time_limit"))
        members = "criterion table optimal gap n_fitted importance stepwise_terms stepwise_shortfall"
        found.append(results.printed_result("best_subsets", subsets, *members.split()))
        fitted = subsets.best
    return fitted


def _penalized(data: Any, family: Family, options: Options, found: list[Result]) -> Any:
    penalty = options["penalty"]
    choice = (
        _picked(options, "folds", "groups", "seed") if isinstance(penalty, str) else {"penalties": [penalty]}
    )
    shared = _picked(options, *Roles._fields, "l1_ratio", "grouped")
    path = iwls.elastic_net(options["formula"], data, family, **shared, **choice)
    found.append(results.printed_result("elastic_net", path, "l1_ratio", "grouped", "table"))
    if options["refit"]:
        return path.refit(penalty)
    found.append(results.penalized_result(path, penalty))
    return path if penalty != "min" else _only(path, path.penalty_min)


def _only(path: Any, penalty: float) -> Any:
    """The path at one penalty, so that a saved model predicts with the coefficients that were printed."""
    at = path.penalties == penalty
    return replace(
        path,
        penalties=path.penalties[at],
        estimates=path.estimates[at],
        deviances=path.deviances[at],
        cv=None,
    )


def _analyses(fitted: Fit, options: Options) -> Iterator[Result]:
    alpha, method = options["alpha"], "profile" if options["profile"] else "wald"
    if options["ratios"] or options["profile"]:
        table = fitted.tidy(alpha=alpha, method=method)[["term", "estimate", "conf_low", "conf_high"]]
        intervals = (
            f"{100 * (1 - alpha):g}% {'profile likelihood' if options['profile'] else 'Wald'} intervals"
        )
        if options["profile"]:
            yield results.table_result("profile", f"Coefficients, with {intervals}", table)
        if options["ratios"]:
            yield results.table_result(
                "ratios", f"Ratios, exp(coefficient), with {intervals}", _exponentiated(table)
            )
    if options["anova"]:
        title = f"Analysis of deviance, type {options['anova']}"
        yield results.table_result("anova", title, fitted.anova(int(options["anova"])))
    if options["drop1"]:
        yield results.table_result("drop1", "Dropping single terms", fitted.drop1())
    if options["margins"]:
        yield results.table_result("margins", "Average marginal effects", fitted.margins(alpha=alpha))
    if options["validate"]:
        validation = fitted.validate(**_picked(options, "bootstrap", "folds", "groups", "split", "seed"))
        yield results.printed_result("validation", validation, "inclusion", "cross_validation", "split")


def _exponentiated(table: Any) -> Any:
    with np.errstate(over="ignore"):
        return table.set_index("term").apply(np.exp).reset_index()
