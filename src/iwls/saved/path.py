"""An elastic net path, to JSON and back."""

import pandas as pd

from iwls.design.spec import Design
from iwls.families import Family
from iwls.saved.document import Field, Json, matrix, number, numbers
from iwls.selection.path import PathEstimates

_CV_COLUMNS = ("penalty", "deviance", "std_error")


def path_to_json(path: PathEstimates) -> Json:
    return {
        "l1_ratio": number(path.l1_ratio),
        "grouped": path.grouped,
        "nobs": number(path.nobs),
        "null_deviance": number(path.null_deviance),
        "penalties": numbers(path.penalties),
        "deviances": numbers(path.deviances),
        "estimates": matrix(path.estimates),
        "cv": None if path.cv is None else {name: numbers(path.cv[name]) for name in _CV_COLUMNS},
    }


def path_from_json(file: Field, design: Design, family: Family) -> PathEstimates:
    penalties = file["penalties"].vector()
    count = len(penalties) or file["penalties"].refuse("one or more numbers")
    return PathEstimates(
        design,
        family,
        file["l1_ratio"].finite(),
        file["grouped"].flag(),
        penalties,
        file["estimates"].matrix(count, len(design.names)),
        file["deviances"].vector(count, finite=False),
        file["null_deviance"].number(),
        file["nobs"].finite(),
        file["cv"].optional(
            lambda cv: pd.DataFrame({name: cv[name].vector(count, finite=False) for name in _CV_COLUMNS})
        ),
    )
