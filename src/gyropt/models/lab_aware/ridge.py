"""Ridge regression with nested groups, by block elimination.

Builds are coupled only through their lab's weights, and labs only through the shared ones. So each
group is solved separately, and the time is linear in the rows.
"""

import numpy as np


class BlockElimination:
    """Eliminates each group's local unknowns from a least-squares system with noise N(0, 1).

    Parameters
    ----------
    system : ndarray, shape (equations, columns)
        The first `local_count` columns multiply the local unknowns, whose prior is N(0, 1). The
        last column is the right-hand side.
    groups : ndarray, shape (equations,)
        The group of each equation.
    local_count : int

    Attributes
    ----------
    covariance : ndarray, shape (groups, local_count, local_count)
        Of each group's unknowns, conditional on the other unknowns.
    coefficients : ndarray, shape (groups, local_count, columns - local_count)
        The ridge regression of each other column on a group's local columns.
    reduced : ndarray, shape (equations + groups × local_count, columns - local_count)
        The system for the other unknowns. Each eliminated unknown adds its prior as an equation.
    leverage : ndarray, shape (len(reduced),)
        The fraction of each of those equations that the eliminated unknowns fit.
    """

    def __init__(self, system: np.ndarray, groups: np.ndarray, local_count: int) -> None:
        sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
        starts, other_count = np.cumsum(sizes) - sizes, system.shape[1] - local_count
        self.covariance = np.empty((len(sizes), local_count, local_count))
        self.coefficients = np.empty((len(sizes), local_count, other_count))
        residuals, leverage = np.empty((len(system), other_count)), np.empty(len(system))
        for size in np.unique(sizes):  # groups of one size are solved as one batch
            batch = np.flatnonzero(sizes == size)
            rows = order[starts[batch, None] + np.arange(size)]
            A, B = system[rows, :local_count], system[rows, local_count:]
            if size < local_count:  # Woodbury's identity leaves the smaller matrix to invert
                gain = np.linalg.inv(A @ A.mT + np.eye(size)) @ A
                self.covariance[batch] = np.eye(local_count) - A.mT @ gain
            else:
                self.covariance[batch] = np.linalg.inv(A.mT @ A + np.eye(local_count))
                gain = A @ self.covariance[batch]
            self.coefficients[batch] = coefficients = gain.mT @ B
            residuals[rows], leverage[rows] = B - A @ coefficients, (gain * A).sum(axis=2)

        self.reduced = np.vstack([residuals, -self.coefficients.reshape(-1, other_count)])
        self.leverage = np.r_[leverage, self.covariance.diagonal(axis1=1, axis2=2).ravel()]


class NestedRidge:
    """The posterior of build effects, lab weights and shared weights, all with the prior N(0, 1).

    Parameters
    ----------
    system : ndarray, shape (equations, effect_count + lab_weight_count + shared weights + 1)
        The last column is the right-hand side.
    equation_builds : ndarray, shape (equations,)
    build_labs : ndarray, shape (builds,)
    effect_count, lab_weight_count : int

    Attributes
    ----------
    builds, labs, shared : BlockElimination
        The three levels, in the order of elimination.
    effects, effect_variances : ndarray, shape (builds, effect_count)
    lab_weights, lab_weight_variances : ndarray, shape (labs, lab_weight_count)
    shared_weights : ndarray, shape (shared weights,)
    leverage : ndarray, shape (equations,)
    """

    def __init__(
        self,
        system: np.ndarray,
        equation_builds: np.ndarray,
        build_labs: np.ndarray,
        effect_count: int,
        lab_weight_count: int,
    ) -> None:
        self.builds = BlockElimination(system, equation_builds, effect_count)
        equation_labs = np.r_[build_labs[equation_builds], build_labs.repeat(effect_count)]
        self.labs = BlockElimination(self.builds.reduced, equation_labs, lab_weight_count)
        equation_count, column_count = self.labs.reduced.shape
        one_group = np.zeros(equation_count, int)
        self.shared = BlockElimination(self.labs.reduced, one_group, column_count - 1)

        leverage = self.shared.leverage.copy()
        for level in (self.labs, self.builds):
            leverage[: len(level.leverage)] += level.leverage
        ends = [len(system), len(self.builds.reduced), len(self.labs.reduced)]
        # The residual of a prior's equation is minus its unknown, and its leverage is its variance.
        _, effects, lab_weights, self.shared_weights = np.split(-self.shared.reduced.ravel(), ends)
        self.leverage, effect_variances, lab_weight_variances, _ = np.split(leverage, ends)
        self.effects = effects.reshape(-1, effect_count)
        self.effect_variances = effect_variances.reshape(-1, effect_count)
        self.lab_weights = lab_weights.reshape(-1, lab_weight_count)
        self.lab_weight_variances = lab_weight_variances.reshape(-1, lab_weight_count)

    def compute_covariance(self, lab: int) -> np.ndarray:
        """Return the joint covariance of one lab's weights and then the shared ones."""
        coefficients, shared = self.labs.coefficients[lab, :, :-1], self.shared.covariance[0]
        local = self.labs.covariance[lab] + coefficients @ shared @ coefficients.T
        cross = -coefficients @ shared
        return np.block([[local, cross], [cross.T, shared]])
