import numpy as np

from gyropt.models.lab_aware.ridge import NestedRidge


def test_block_elimination_equals_dense_ridge_regression():
    rng = np.random.default_rng(0)
    effect_count, lab_weight_count, shared_count = 2, 3, 4
    build_labs, builds = np.array([0, 0, 1]), rng.permutation([0] * 3 + [1] * 5 + [2] * 3)
    system = rng.normal(size=(len(builds), effect_count + lab_weight_count + shared_count + 1))
    build_block, lab_block, shared_block, rhs = np.split(
        system, np.cumsum([effect_count, lab_weight_count, shared_count]), axis=1
    )
    dense = np.hstack(
        [
            *(build_block * (builds == index)[:, None] for index in range(3)),
            *(lab_block * (build_labs[builds] == index)[:, None] for index in range(2)),
            shared_block,
        ]
    )
    covariance = np.linalg.inv(dense.T @ dense + np.eye(dense.shape[1]))
    mean = covariance @ dense.T @ rhs.ravel()

    ridge = NestedRidge(system, builds, build_labs, effect_count, lab_weight_count)

    solution = np.r_[ridge.effects.ravel(), ridge.lab_weights.ravel(), ridge.shared_weights]
    variances = np.r_[ridge.effect_variances.ravel(), ridge.lab_weight_variances.ravel()]
    np.testing.assert_allclose(solution, mean, atol=1e-9)
    np.testing.assert_allclose(variances, np.diag(covariance)[:-shared_count])
    np.testing.assert_allclose(ridge.compute_covariance(1), covariance[-7:, -7:], atol=1e-9)
    np.testing.assert_allclose(ridge.leverage, np.diag(dense @ covariance @ dense.T))
