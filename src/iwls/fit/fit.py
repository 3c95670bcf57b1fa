"""The result of `glm`."""

from iwls.fit.effects import Effects
from iwls.fit.export import Export
from iwls.fit.inference import Inference
from iwls.fit.output import Output
from iwls.fit.reporting import Reporting
from iwls.fit.selection import Selection
from iwls.fit.simulation import Simulation


class Fit(Inference, Effects, Simulation, Selection, Output, Export, Reporting):
    """A fitted generalized linear model. It never changes: methods return new fits and tables."""

    def __repr__(self) -> str:
        family = self._model.family
        return f"<Fit {self.formula}: {family.name}, {family.link.name} link, {self.nobs:,} observations>"
