"""A network gyroid of 30 % in a framed part, by scikit-image and two manifold3d booleans.

Usage: implant_script.py CORE.stl FRAME.stl CELL_MM

The field is sampled 14 times a cell, as gyropt does at 1.5 mm. Marching cubes is masked to the
samples near the core, so that the booleans get no more triangles than they need.
"""

import sys

import numpy as np
import trimesh
from manifold3d import CrossSection, Manifold, Mesh
from skimage.draw import polygon
from skimage.measure import marching_cubes

RESOLUTION, LEVEL = 14, -0.615
MASK_STRIDE = 4  # the mask is drawn on every fourth sample

core, frame = (
    Manifold(Mesh(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32)))
    for mesh in map(trimesh.load_mesh, sys.argv[1:3])
)
cell_mm = float(sys.argv[3])
spacing_mm, coarse_mm = cell_mm / RESOLUTION, MASK_STRIDE * cell_mm / RESOLUTION
low, high = np.reshape(core.bounding_box(), (2, 3)) + coarse_mm * np.array([[-2.37], [2]])

mask = np.zeros(np.ceil((high - low) / coarse_mm).astype(int), bool)
for k in range(mask.shape[2]):
    z = low[2] + k * coarse_mm
    sections = [core.slice(z + offset * coarse_mm) for offset in (-0.3, 0.5, 1.3)]
    section = sum(sections, CrossSection()).offset(coarse_mm).simplify(coarse_mm / 10)
    for loop in section.to_polygons():
        rows, columns = polygon(*((loop - low[:2]) / coarse_mm - 0.5).T, mask.shape[:2])
        mask[rows, columns, k] ^= True
for axis in range(3):
    mask = mask.repeat(MASK_STRIDE, axis)

X, Y, Z = np.ix_(*(2 * np.pi / RESOLUTION * np.arange(n, dtype=np.float32) for n in mask.shape))
field = np.sin(X) * np.cos(Y) + np.sin(Y) * np.cos(Z) + np.sin(Z) * np.cos(X) - LEVEL
field[~mask] = 1
vertices, faces, _, _ = marching_cubes(np.pad(field, 1, constant_values=1), 0)
vertices = (low + (vertices - 1) * spacing_mm).astype(np.float32, order="C")
lattice = Manifold(Mesh(vertices, faces.astype(np.uint32, order="C")))
mesh = ((lattice ^ core) + frame).to_mesh()
result = trimesh.Trimesh(mesh.vert_properties, mesh.tri_verts, process=False)
result.export("lattice.stl")
print(len(mesh.tri_verts))
