"""The public face: `glm` and `Fit`, whose methods only hand work to the layers below."""

from iwls.fit.fit import Fit
from iwls.fit.glm import glm

__all__ = ["Fit", "glm"]
