"""Variance inflation by term: Fox and Monette's generalized VIF."""

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.errors import IwlsError, warn
from iwls.model import Model


def vif(model: Model) -> pd.DataFrame:
    """A term's GVIF is det V11 times det P11, for the slopes' covariance V and its inverse P."""
    covariance, design = model.unit_covariance, model.design
    if model.solution.edge_rows:
        raise IwlsError(
            "Variance inflation has no meaning for a fit on the boundary, where some combinations of "
            f"coefficients have no variance. Use a link other than {model.family.link.name}."
        )
    if not design.formula.intercept:
        warn("The model has no intercept, so variance inflation also counts the columns' distance from zero.")
    sizes = np.sqrt(covariance.variances)
    sizes[: design.formula.intercept] = 0
    lead, core = (sizes > 0) & (covariance.diagonal > 0), (sizes > 0) & (covariance.diagonal == 0)
    root = covariance.root / sizes[:, None]
    # The root of the other slopes' covariance given the large factor's, which is never formed itself.
    given = root[core]
    if lead.any():
        ratios = covariance.root[lead] / np.sqrt(covariance.diagonal[lead, None])
        given = given @ np.linalg.inv(np.linalg.qr(np.concatenate([np.eye(root.shape[1]), ratios]), "r"))
    precision = np.zeros((len(root), len(given)))
    precision[core] = np.linalg.inv(np.linalg.qr(given.T, "r"))
    logs, dfs = [], []
    for span in design.spans.values():
        own = np.array(span, int)[sizes[span] > 0]
        dfs.append(len(own))
        if lead[own].any():
            logs.append(_log_det(root[core]) - _log_det(given))
        else:
            logs.append(_log_det(root[own]) + _log_det(precision[own]) if len(own) else np.nan)
    found, df = np.maximum(logs, 0), np.array(dfs, int)
    columns = {"gvif": np.exp(found), "df": df, "adjusted": np.exp(found / (2 * df))}
    return pd.DataFrame(columns, pd.Index(list(design.spans), name="term"))


def _log_det(root: Floats) -> float:
    """Of the matrix root root', without squaring its condition."""
    return 2 * float(np.log(np.abs(np.diagonal(np.linalg.qr(root.T, "r")))).sum())
