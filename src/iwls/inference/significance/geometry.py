"""How a model's columns lie to each other, whatever the fit."""

from iwls.solver.algebra import Covariance, invert
from iwls.solver.matrix import Matrix, used
from iwls.solver.rank import find_rank


def unweighted_covariance(matrix: Matrix) -> Covariance:
    """The inverse of X'X over the rows that count, in design coordinates; zero for aliased columns."""
    independent = find_rank(matrix).matrix
    information, _ = independent.products(used)
    return independent.lift_covariance(invert(information, 1e-14).covariance)
