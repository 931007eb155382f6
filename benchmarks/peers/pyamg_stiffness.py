"""A voxel part's stiffness by SciPy assembly and PyAMG: python pyamg_stiffness.py VOXELS.npz

Frictionless platens press the part with 1 kN. If the file has a `resultant`, it acts instead on a
rigid block that is bonded to the top, and the bottom is fixed. Prints the compliance in N·mm, and
the CPU seconds spent after the imports.
"""

import sys
import time
from itertools import product

import numpy as np
import pyamg
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

TOLERANCE = 1e-2  # of the residual: the loosest power of ten that gives the stiffness to 0.1 %
# Between blocks, CG stops at this residual. It is timed until it is within 0.1 % of its result.
BLOCK_TOLERANCE, BLOCK_ERROR = 1e-2, 1e-3
PENALTY = 1000  # a spring to a block is this many times as stiff as its node

start = time.process_time()
job = np.load(sys.argv[1])
fill, spacing, E, nu = job["fill"], job["spacing_mm"], job["modulus_mpa"], job["poisson"]
lame, shear = E * nu / (1 + nu) / (1 - 2 * nu), E / 2 / (1 + nu)

corners = np.array(list(product((0, 1), repeat=3)))
# Wilson's three incompatible modes keep the brick from locking in bending, and are condensed out.
brick = np.zeros((11, 11, 3, 3))
for point in 0.5 + (corners - 0.5) / np.sqrt(3):
    shape_factors = np.where(corners, point, 1 - point)
    grad = (2 * corners - 1) / spacing * shape_factors.prod(axis=1, keepdims=True) / shape_factors
    grad = np.vstack([grad, np.diag((point - 0.5) / spacing)])
    outer = np.einsum("ai,bj->abij", grad, grad)
    laplace = (grad @ grad.T)[..., None, None] * np.eye(3)
    brick += spacing.prod() / 8 * (lame * outer + shear * (outer.swapaxes(2, 3) + laplace))
full = brick.swapaxes(1, 2).reshape(33, 33)
condensed = full[:24, :24] - full[:24, 24:] @ np.linalg.solve(full[24:, 24:], full[24:, :24])
brick = condensed.reshape(8, 3, 8, 3).swapaxes(1, 2)

voxels, grid = np.argwhere(fill), np.add(fill.shape, 1)
grid_indices = np.transpose([np.ravel_multi_index((voxels + corner).T, grid) for corner in corners])
grid_indices, nodes = np.unique(grid_indices, return_inverse=True)
nodes, node_count = nodes.reshape(-1, 8), len(grid_indices)
points = np.transpose(np.unravel_index(grid_indices, grid))

# Each node has 27 neighbours, so the blocks are summed in place and nothing needs sorting.
blocks, columns = np.zeros((node_count, 27, 3, 3)), np.full((node_count, 27), -1, np.int32)
weights = fill[fill > 0].astype(float)[:, None, None]
for a, b in product(range(8), repeat=2):
    neighbor = np.ravel_multi_index(corners[b] - corners[a] + 1, (3, 3, 3))
    blocks[nodes[:, a], neighbor] += weights * brick[a, b]
    columns[nodes[:, a], neighbor] = nodes[:, b]
is_used = columns >= 0
row_starts = np.r_[0, np.cumsum(is_used.sum(axis=1))].astype(np.int32)
K = sparse.bsr_array(
    (blocks[is_used], columns[is_used], row_starts), (3 * node_count, 3 * node_count)
)
del blocks

rotations = [np.cross(axis, points * spacing).ravel() for axis in np.eye(3)]
modes = np.column_stack([np.tile(np.eye(3), (node_count, 1)), *rotations])
diagonal_blocks = np.flatnonzero(K.indices == np.repeat(np.arange(node_count), np.diff(row_starts)))
is_on_end = np.isin(points[:, 2], (0, fill.shape[2]))


def build_solver(A):
    return pyamg.smoothed_aggregation_solver(A, B=modes, improve_candidates=None, max_coarse=100)


def solve_platens():
    is_free = ~np.outer(is_on_end, [False, False, True])
    u = np.outer(points[:, 2] / fill.shape[2], [0, 0, -1]).ravel()
    A = K.copy()
    A.data *= is_free.repeat(np.diff(row_starts), axis=0)[:, :, None] * is_free[A.indices][:, None]
    A.data[diagonal_blocks, 2, 2] += is_on_end * K.data[diagonal_blocks, 2, 2]
    u += build_solver(A).solve(-(K @ u) * is_free.ravel(), tol=TOLERANCE, accel="cg")
    return 1e6 / (u @ (K @ u)), time.process_time()


def solve_blocks():
    """Condense the top block out. AMG sees both ends as fixed, so its six motions are deflated."""
    springs = PENALTY * is_on_end * K.data[diagonal_blocks, 2, 2]
    K.data[diagonal_blocks] += springs[:, None, None] * np.eye(3)
    coupling = (springs * (points[:, 2] > 0)).repeat(3)[:, None] * modes
    block_flexibility = np.linalg.inv(modes.T @ coupling)
    forces = coupling @ block_flexibility @ job["resultant"]

    def apply_stiffness(u):
        return K @ u - coupling @ (block_flexibility @ (coupling.T @ u))

    cycle = build_solver(K).aspreconditioner()
    Z = (points[:, 2] / fill.shape[2]).repeat(3)[:, None] * modes
    coarse_flexibility = np.linalg.inv(Z.T @ apply_stiffness(Z))
    M = LinearOperator(
        K.shape, lambda r: cycle @ r + Z @ (coarse_flexibility @ (Z.T @ r)), dtype=float
    )
    history = []
    cg(
        LinearOperator(K.shape, apply_stiffness, dtype=float),
        forces,
        rtol=BLOCK_TOLERANCE,
        M=M,
        callback=lambda u: history.append((forces @ u, time.process_time())),
    )
    compliances, times = np.transpose(history)
    return compliances[-1], times[np.argmax(compliances >= (1 - BLOCK_ERROR) * compliances[-1])]


compliance_n_mm, end = solve_blocks() if "resultant" in job else solve_platens()
print(compliance_n_mm, end - start)
