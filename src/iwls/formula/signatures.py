"""The functions that a formula may call: their spellings, arguments and valid options."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from iwls.formula.expressions import Constant
from iwls.formula.limits import MOST_DEGREE, MOST_SPLINE_COLUMNS, MOST_VALUES


class Option(NamedTuple):
    """What a constant argument must be."""

    wanted: str
    accepts: Callable[[Any], bool]
    is_list: bool = False
    """Whether a single value stands for a list of one."""


@dataclass(frozen=True)
class Signature:
    """Data arguments, all required, and then options, in R's order."""

    data: tuple[str, ...] = ("x",)
    options: Mapping[str, Option] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    variadic: bool = False


def _finite(value: Constant) -> bool:
    return isinstance(value, float) and math.isfinite(value)


def _whole(least: int, most: int) -> Option:
    return Option(
        f"a whole number from {least} to {most}",
        lambda value: _finite(value) and value.is_integer() and least <= value <= most,
    )


def _are_breaks(values: tuple[Constant, ...]) -> bool:
    if len(values) == 1:
        return _whole(2, MOST_VALUES).accepts(values[0])
    return _are_distinct(values) and all(isinstance(value, float) for value in values)


def _are_distinct(values: tuple[Constant, ...]) -> bool:
    return 0 < len(values) == len({value for value in values if value == value})


_FLAG = Option("TRUE or FALSE", lambda value: isinstance(value, bool))
_LEVEL = Option("one level", lambda value: not isinstance(value, tuple))
_LABELS = Option('a list such as c("low", "high")', bool, is_list=True)
_SPLINE_DF = _whole(1, MOST_SPLINE_COLUMNS)
_KNOTS = Option(
    f"a list of at most {MOST_SPLINE_COLUMNS} finite numbers, such as c(30, 50)",
    lambda values: len(values) <= MOST_SPLINE_COLUMNS and all(map(_finite, values)),
    is_list=True,
)
_BOUNDARY = Option(
    "two different finite numbers, such as c(0, 100)",
    lambda values: len(values) == 2 and _are_distinct(values) and all(map(_finite, values)),
    is_list=True,
)
_ONE_ARGUMENT = (
    "I offset log1p log2 log10 exp expm1 sqrt abs sign sin cos tan tanh floor ceiling trunc as.numeric is.na"
)

SIGNATURES: dict[str, Signature] = {
    **dict.fromkeys(_ONE_ARGUMENT.split(), Signature()),
    "log": Signature(
        options={"base": Option("a positive number other than 1", lambda b: _finite(b) and 0 < b != 1)}
    ),
    "round": Signature(options={"digits": _whole(-15, 15)}),
    "pmin": Signature(variadic=True),
    "pmax": Signature(variadic=True),
    "ifelse": Signature(("test", "yes", "no")),
    "cbind": Signature(("successes", "failures")),
    "factor": Signature(
        options={
            "levels": Option('a list of different levels, such as c("a", "b")', _are_distinct, is_list=True),
            "labels": _LABELS,
            "ordered": _FLAG,
        }
    ),
    "relevel": Signature(options={"ref": _LEVEL}, required=("ref",)),
    "cut": Signature(
        options={
            "breaks": Option("a number of intervals, or a list of different numbers", _are_breaks, True),
            "labels": _LABELS,
            "include.lowest": _FLAG,
            "right": _FLAG,
            "dig.lab": _whole(1, 17),
            "ordered_result": _FLAG,
        },
        required=("breaks",),
    ),
    "scale": Signature(
        options={
            "center": Option("TRUE, FALSE or a number", lambda c: isinstance(c, bool) or _finite(c)),
            "scale": Option(
                "TRUE, FALSE or a number other than 0",
                lambda s: isinstance(s, bool) or (_finite(s) and s != 0),
            ),
        }
    ),
    "poly": Signature(options={"degree": _whole(1, MOST_DEGREE), "raw": _FLAG}),
    "bs": Signature(
        options={
            "df": _SPLINE_DF,
            "knots": _KNOTS,
            "degree": _whole(1, 10),
            "intercept": _FLAG,
            "Boundary.knots": _BOUNDARY,
        }
    ),
    "ns": Signature(
        options={"df": _SPLINE_DF, "knots": _KNOTS, "intercept": _FLAG, "Boundary.knots": _BOUNDARY}
    ),
}

PATSY_FACTOR = Signature(options={"contrast": _LEVEL, "levels": SIGNATURES["factor"].options["levels"]})
"""`C(x, Treatment("a"), levels=...)`, whose contrast is read as its reference level."""

OPERATOR_FUNCTIONS = {"power": "^", "mod": "%%", "floor_divide": "%/%"}
_FUNCTION_SPELLINGS = {
    "C": "factor",
    "as.factor": "factor",
    "ordered": "factor",
    "as.double": "as.numeric",
    "absolute": "abs",
    "fabs": "abs",
    "ceil": "ceiling",
    "minimum": "pmin",
    "maximum": "pmax",
    "where": "ifelse",
    "isnan": "is.na",
}
OPTION_SPELLINGS = {
    "include_intercept": "intercept",
    "include_lowest": "include.lowest",
    "decimals": "digits",
    "bins": "breaks",
}


def r_name(written: str) -> str:
    """R's name for a function, given R's or Python's."""
    module, _, rest = written.partition(".")
    name = rest if module in ("np", "numpy", "math") else written
    return _FUNCTION_SPELLINGS.get(name, name)


def least_spline_df(function: str, options: Mapping[str, Any]) -> int:
    """How many columns `bs` or `ns` makes without any inner knot."""
    return int(options.get("degree", 3 if function == "bs" else 1) + options.get("intercept", False))


def conflict(function: str, options: Mapping[str, Any]) -> str | None:
    """What is wrong with a call's options taken together, if anything."""
    labels = options.get("labels")
    if function == "factor" and labels and len(labels) != len(options.get("levels", ())):
        return "factor() needs levels=, with one level for each of its labels."
    if function == "cut" and labels not in (None, (False,)):
        breaks = options["breaks"]
        intervals = len(breaks) - 1 or int(breaks[0])
        if len(labels) != intervals:
            return f"cut() makes {intervals} intervals here, so it needs {intervals} labels."
    if function in ("bs", "ns") and "df" in options and "knots" not in options:
        least = least_spline_df(function, options)
        if options["df"] < least:
            return f"{function}() needs df of {least} or more here."
    return None
