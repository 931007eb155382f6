"""Minimal sheet gyroid mesher: sample the whole field, run marching cubes, export an STL.

Usage: gyroid_script.py scikit-image|pyscaffolder cube|graded|cylinder|PART.stl
"""

import sys
from pathlib import Path

import numpy as np

CELL_MM, SIZE_MM, RESOLUTION = 2, 16, 32
LEVELS = {30: 0.464, 62: 0.943}
SPACING_MM = CELL_MM / RESOLUTION

mesher, job = sys.argv[1:]
if job.endswith(".stl"):
    import trimesh

    inside = trimesh.load_mesh(job).voxelized(SPACING_MM).fill().matrix
    shape = inside.shape
else:
    shape = [SIZE_MM * RESOLUTION // CELL_MM] * 3

x, y, z = np.ix_(*(SPACING_MM * (np.arange(n, dtype=np.float32) + 0.5) for n in shape))
X, Y, Z = (2 * np.pi / CELL_MM * coordinate for coordinate in (x, y, z))
g = np.sin(X) * np.cos(Y) + np.sin(Y) * np.cos(Z) + np.sin(Z) * np.cos(X)
level = LEVELS[30] + (LEVELS[62] - LEVELS[30]) * z / SIZE_MM if job == "graded" else LEVELS[62]
field = np.abs(g) - level
if job == "cylinder":
    field = np.maximum(field, np.hypot(x - SIZE_MM / 2, y - SIZE_MM / 2) - SIZE_MM / 2)
if job.endswith(".stl"):
    field[~inside] = 1
field = np.pad(field, 1, constant_values=1)

if mesher == "pyscaffolder":
    from PyScaffolder import marching_cubes

    vertices, faces = marching_cubes(field.ravel("F"), grid_size=field.shape, delta=SPACING_MM)
    facets = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")])
    facets["corners"] = vertices.astype(np.float32)[faces]
    Path("lattice.stl").write_bytes(bytes(80) + len(faces).to_bytes(4, "little") + facets.tobytes())
else:
    import trimesh
    from skimage.measure import marching_cubes

    vertices, faces, _, _ = marching_cubes(field, 0, spacing=[SPACING_MM] * 3)
    trimesh.Trimesh(vertices, faces, process=False).export("lattice.stl")
