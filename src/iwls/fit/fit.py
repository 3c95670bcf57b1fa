"""The result of `glm`."""

from iwls.fit.inference import Inference
from iwls.fit.output import Output
from iwls.fit.selection import Selection


class Fit(Inference, Selection, Output):
    """A fitted generalized linear model. It never changes: methods return new fits and tables."""

    def __repr__(self) -> str:
        family = self._model.family
        return f"<Fit {self.formula}: {family.name}, {family.link.name} link, {self.nobs:,} observations>"
