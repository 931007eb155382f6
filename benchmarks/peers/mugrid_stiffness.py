"""C11, C12 and C44 of voxels by muGrid's six load cases: `mugrid_stiffness.py VOXELS.npy NU`."""

import json
import sys

import muGrid
import numpy as np
from muGrid.Preconditioners import make_reference_stiffness_preconditioner
from muGrid.Solvers import conjugate_gradients

voxels, poisson = np.load(sys.argv[1]), float(sys.argv[2])
lame, shear = poisson / ((1 + poisson) * (1 - 2 * poisson)), 1 / (2 * (1 + poisson))
spacing = [1 / len(voxels)] * 3

communicator = muGrid.Communicator()
engine = muGrid.FFTEngine(
    voxels.shape, communicator, nb_ghosts_left=(1,) * 3, nb_ghosts_right=(1,) * 3
)
operator = muGrid.IsotropicStiffnessOperator(3, spacing)
material = [engine.real_space_field(name) for name in ("lame", "shear")]
for field, value in zip(material, (lame, shear), strict=True):
    field.p[...] = value * voxels
    engine.communicate_ghosts(field)
displacement, load = (engine.real_space_field(name, (3,)) for name in ("displacement", "load"))
preconditioner = make_reference_stiffness_preconditioner(
    engine,
    nb_components=3,
    element=muGrid.FEMElement.q1,
    grid_spacing=spacing,
    lambda_ref=lame,
    mu_ref=shear,
)


def apply_stiffness(displacements, forces):
    engine.communicate_ghosts(displacements)
    operator.apply(displacements, *material, forces)


stresses = []
for i, j in (0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1):
    strain = np.zeros((3, 3))
    strain[i, j] = strain[j, i] = 1 if i == j else 0.5
    operator.apply_macro_rhs(*material, strain.ravel().tolist(), load)
    load.p[...] *= -1
    displacement.p[...] = 0
    fields = engine.real_space_collection
    conjugate_gradients(
        communicator, fields, load, displacement, apply_stiffness, preconditioner, rtol=1e-3
    )
    engine.communicate_ghosts(displacement)
    stresses.append(operator.average_stress(displacement, *material, strain.ravel().tolist()))
print(json.dumps([stresses[0][0], stresses[0][4], stresses[3][5]]))
