"""A hash that identifies a part's geometry, whatever its files are called."""

import hashlib

import numpy as np

from gyropt.geometry.part import Part
from gyropt.geometry.polyhedron import Polyhedron

_DECIMALS = 3  # of a millimetre or a per cent; far under what a machine prints
_DENSITY_SAMPLE_COUNT = 9  # along each axis


def compute_part_id(part: Part) -> str:
    """Return a hash of the part's bodies, solid layers, lattice, cell size and density field."""
    shape, lattice_type = part.shape, part.infill.lattice_type
    axes_mm = np.linspace(part.bounds_mm[0], part.bounds_mm[1], _DENSITY_SAMPLE_COUNT).T
    arrays = [
        np.array([shape.skin_mm, shape.plate_mm, part.infill.cell_mm]),
        np.ravel(part.evaluate_density_pct(*axes_mm)),
    ]
    for body in filter(None, [shape.core, shape.frame]):
        arrays.append(np.unique(Polyhedron.from_body(body).vertices.round(_DECIMALS), axis=0))
    digest = hashlib.sha256(f"{lattice_type.architecture} {lattice_type.surface.name}".encode())
    for array in arrays:
        digest.update(np.rint(10**_DECIMALS * array.astype(float)).astype("<i8").tobytes())
    return "p" + digest.hexdigest()[:15]  # the letter stops a spreadsheet parsing it as a number
