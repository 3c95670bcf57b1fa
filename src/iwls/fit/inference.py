"""A fit's tests, intervals and diagnostics."""

import numpy as np
import pandas as pd

from iwls.errors import choose
from iwls.fit.estimates import Estimates
from iwls.inference import wald


class Inference(Estimates):
    """Tests, intervals and diagnostics."""

    def conf_int(self, alpha: float = 0.05, method: str = "wald") -> pd.DataFrame:
        """Confidence intervals at level 1 - `alpha`."""
        choose("method", method, ("wald",))
        lower, upper = wald.wald_intervals(self._model, alpha)
        return pd.DataFrame({"lower": lower, "upper": upper}, self._model.index.view())

    def tidy(self, exponentiate: bool = False, *, alpha: float = 0.05, method: str = "wald") -> pd.DataFrame:
        """The coefficient table. `exponentiate` turns estimates and intervals into ratios."""
        scale, ends = np.exp if exponentiate else np.asarray, self.conf_int(alpha, method)
        with np.errstate(over="ignore"):
            columns = {
                "term": self._model.design.names,
                "estimate": scale(self.params.to_numpy()),
                "std_error": self.bse.to_numpy(),
                "statistic": self.tvalues.to_numpy(),
                "p_value": self.pvalues.to_numpy(),
                "conf_low": scale(ends["lower"].to_numpy()),
                "conf_high": scale(ends["upper"].to_numpy()),
            }
        return pd.DataFrame(columns)
