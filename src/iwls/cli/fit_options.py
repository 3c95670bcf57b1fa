"""The options of `iwls fit`, and the checks that need no data."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import click
from click.core import ParameterSource

from iwls.cli.shared import ALPHA, Command, check_outputs, number_or_word, reads_a_file
from iwls.errors import IwlsError, choose, optional
from iwls.families import FAMILIES, Family, get_family
from iwls.formula.syntax import parse_sides
from iwls.inference.coefficients import RATIO_LINKS
from iwls.links import LINKS

_SEARCHES = ("step", "best_subsets")
_SHARE = click.FloatRange(0, 1)
_NEEDS = {
    **dict.fromkeys(("direction", "p_enter", "p_remove"), ("step",)),
    **dict.fromkeys(("criterion", "lower", "upper", "validate"), _SEARCHES),
    **dict.fromkeys(("top", "time_limit"), ("best_subsets",)),
    **dict.fromkeys(("bootstrap", "split"), ("validate",)),
    **dict.fromkeys(("l1_ratio", "penalty", "grouped", "refit"), ("elastic_net",)),
    **dict.fromkeys(("folds", "groups", "seed"), ("validate", "elastic_net")),
}
"""An option, and those of which one must be given for it to have any effect."""
_NEED_A_FIT = ("anova", "drop1", "robust", "cluster", "ratios", "profile", "margins", "report", "alpha")
_CLASHES = {
    "step": ("best_subsets", "elastic_net"),
    "best_subsets": ("elastic_net",),
    "elastic_net": ("method", "max_iter"),
}


def _flag(name: str, text: str) -> Any:
    return click.option(name, is_flag=True, help=text)


def _value(name: str, metavar: str | None, text: str, kind: Any = str, **more: Any) -> Any:
    return click.option(name, metavar=metavar, help=text, type=kind, show_default="default" in more, **more)


def _one_of(*words: str) -> Any:
    return click.Choice(words, case_sensitive=False)


_OPTIONS = [
    _value("--family", "NAME", f"One of {', '.join(FAMILIES)}.", default="gaussian"),
    _value("--link", "NAME", f"One of {', '.join(LINKS)}. Default: R's for the family."),
    _value("--theta", "X", "The negative binomial's theta. Default: estimated.", float),
    _value("--power", "X", "The Tweedie power. Default: estimated.", float),
    _value("--weights", "COL", "Prior weights: precisions, or the trials of a proportion."),
    _value("--freq-weights", "COL", "How many times each row counts."),
    _value("--offset", "COL", "Added to the linear predictor."),
    _value("--exposure", "COL", "Its logarithm is added to the linear predictor."),
    _value(
        "--method",
        None,
        "Maximum likelihood, or Firth's bias reduction.",
        _one_of("ml", "firth"),
        default="ml",
    ),
    _value("--max-iter", "N", "Stop after this many iterations.", click.IntRange(1)),
    _flag("--step", "Choose terms stepwise."),
    _value("--direction", None, "Of the steps.", _one_of("both", "backward", "forward"), default="both"),
    _value(
        "--criterion",
        "C",
        "aic, aicc, bic, qaic, p, or a penalty per parameter. Default: aic.",
        number_or_word,
    ),
    _value("--lower", "TERMS", "Terms that must stay."),
    _value("--upper", "TERMS", "Terms that may enter; '.' stands for the formula's own."),
    _value("--p-enter", "P", "Step by p-values: a term enters below this.", _SHARE),
    _value("--p-remove", "P", "Step by p-values: a term leaves above this.", _SHARE),
    _flag("--best-subsets", "Find the provably best terms."),
    _value("--top", "N", "How many models to list.", click.IntRange(1), default=10),
    _value("--time-limit", "SECONDS", "Then settle for the best so far.", click.FloatRange(0)),
    _flag("--validate", "Repeat the search on bootstrap samples, folds and a split."),
    _value("--bootstrap", "N", "Bootstrap samples; 0 for none.", click.IntRange(0), default=200),
    _value(
        "--split",
        "SHARE",
        "The share of rows to select on; 0 for no split.",
        click.FloatRange(0, 1, max_open=True),
        default=0.5,
    ),
    _value("--folds", "N", "Cross-validation folds; 0 for none.", click.IntRange(0), default=10),
    _value("--groups", "COL", "Rows with one value of this column stay together."),
    _value("--seed", "N", "For samples and folds.", click.IntRange(0), default=0),
    _flag("--elastic-net", "Fit a penalized path; by default the lasso."),
    _value("--l1-ratio", "X", "From 0, ridge, to 1, the lasso.", _SHARE, default=1.0),
    _value("--penalty", "P", "min or 1se, by cross-validation, or a number.", number_or_word, default="1se"),
    _flag("--grouped", "Penalize each term's columns together."),
    _flag("--refit", "Go on with an unpenalized fit of the terms that the penalty keeps."),
    _value(
        "--anova",
        None,
        "Test terms in order (1, the default) or each after the others (2).",
        _one_of("1", "2"),
        is_flag=False,
        flag_value="1",
    ),
    _flag("--drop1", "Test dropping each term."),
    _value(
        "--robust",
        None,
        "Sandwich errors. Default: hc3, or hc0 with --cluster.",
        _one_of("HC0", "HC1", "HC2", "HC3", "auto"),
        is_flag=False,
        flag_value="auto",
    ),
    _value("--cluster", "COL", "Cluster-robust errors."),
    _flag("--ratios", "Odds, risk or rate ratios."),
    _flag("--profile", "Profile likelihood intervals."),
    _flag("--margins", "Average marginal effects."),
    ALPHA,
    _flag("--json", "Print one JSON object instead of text."),
    _value("--report", "OUT.html", "Write an HTML report."),
    _value("--save", "MODEL.json", "Save the model for `iwls predict`."),
    reads_a_file,
    _value("--memory", "SIZE", "The most data to hold in memory, such as 500MB."),
    _value("--scheduler", "ADDRESS", "Fit on this Dask cluster, whose workers read FILE."),
]


def fit_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def _spelled(*names: str) -> str:
    return " or ".join("--" + name.replace("_", "-") for name in names)


def check_options(context: click.Context) -> None:
    """Refuse now what would otherwise be ignored, or fail only after the fit."""
    options = context.params
    given = {name for name in options if context.get_parameter_source(name) is ParameterSource.COMMANDLINE}
    for name, needed in _NEEDS.items():
        if name in given and given.isdisjoint(needed):
            raise IwlsError(f"{_spelled(name)} applies only with {_spelled(*needed)}.")
    for name, others in _CLASHES.items():
        for other in given.intersection(others) if name in given else ():
            raise IwlsError(f"{_spelled(name)} and {_spelled(other)} do not go together. Leave out one.")
    if options["elastic_net"] and not options["refit"]:
        for name in given.intersection(_NEED_A_FIT):
            raise IwlsError(f"{_spelled(name)} needs an unpenalized fit. Add --refit.")
    _check_selection(options, given)
    for text in filter(None, (options["formula"], options["lower"], options["upper"])):
        parse_sides(text)
    check_outputs({"--save": options["save"], "--report": options["report"]}, options["file"])
    for package in ("jinja2", "matplotlib") if options["report"] else ():
        if find_spec(package) is None:
            optional(package, "plot")


def _check_selection(options: Mapping[str, Any], given: set[str]) -> None:
    criterion, penalty = options["criterion"], options["penalty"]
    if isinstance(criterion, str):
        choose("criterion", criterion, ["aic", "aicc", "bic", "qaic", *["p"] * options["step"]])
    if given & {"p_enter", "p_remove"} and criterion not in (None, "p"):
        raise IwlsError("--p-enter and --p-remove step by p-values. Leave out --criterion.")
    if options["folds"] == 1:
        raise IwlsError("--folds must be 2 or more, or 0 for no cross-validation.")
    if options["elastic_net"] and isinstance(penalty, str):
        choose("penalty", penalty, ("min", "1se"))
        if not options["folds"]:
            raise IwlsError("Without cross-validation no penalty is chosen. Give --penalty a number.")
    elif options["elastic_net"] and options["folds"]:
        for name in given & {"folds", "groups", "seed"}:
            raise IwlsError(f"{_spelled(name)} serves to choose the penalty, which is given. Leave out one.")


def family_of(options: Mapping[str, Any]) -> Family:
    family = get_family(options["family"], options["link"])
    for name, owner in (("theta", "negative_binomial"), ("power", "tweedie")):
        if options[name] is not None:
            if family.shape_name != name:
                raise IwlsError(f"--{name} applies only with --family {owner}.")
            family = type(family)(**{name: options[name]}, link=family.link)
    if options["ratios"] and family.link.name not in RATIO_LINKS:
        raise IwlsError(f"--ratios needs a log, logit or cloglog link, not {family.link.name}.")
    return family
