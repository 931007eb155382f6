"""Slice an STL with a peer: `manifold3d FILE LAYER`, or `pyslm FILE LAYER HATCH COUNT`.

Nothing is written. PySLM slices COUNT evenly spaced layers, and prints the estimated seconds for
the layers that it skipped.
"""

import sys
import time

import numpy as np

peer, path, layer_mm = sys.argv[1], sys.argv[2], float(sys.argv[3])

if peer == "manifold3d":
    import manifold3d
    import trimesh

    mesh = trimesh.load_mesh(path)
    vertices, faces = np.array(mesh.vertices, np.float32), np.array(mesh.faces, np.uint32)
    solid = manifold3d.Manifold(manifold3d.Mesh(vertices, faces))
    heights_mm = np.arange(mesh.bounds[0, 2] + layer_mm / 2, mesh.bounds[1, 2], layer_mm)
    assert sum(len(solid.slice(z_mm).to_polygons()) for z_mm in heights_mm)
    print(0)
else:
    import pyslm
    from pyslm import hatching

    hatch_mm, sample_count = float(sys.argv[4]), int(sys.argv[5])
    part = pyslm.Part("part")
    part.setGeometry(path)
    hatcher = hatching.Hatcher()
    hatcher.hatchDistance, hatcher.spotCompensation, hatcher.volumeOffsetHatch = (
        hatch_mm,
        0.05,
        0.05,
    )
    hatcher.numOuterContours, hatcher.numInnerContours = 1, 0
    heights_mm = np.arange(part.boundingBox[2] + layer_mm / 2, part.boundingBox[5], layer_mm)
    sample_indices = ((np.arange(sample_count) + 0.5) * len(heights_mm) / sample_count).astype(int)
    seconds = []
    for z_mm in heights_mm[[len(heights_mm) // 2, *sample_indices]]:  # the first fills its caches
        start = time.perf_counter()
        hatcher.hatchAngle += 67
        assert hatcher.hatch(part.getVectorSlice(z_mm)).geometry
        seconds.append(time.perf_counter() - start)
    print(np.mean(seconds[1:]) * (len(heights_mm) - len(seconds)))
