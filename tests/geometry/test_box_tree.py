import numpy as np
import pytest
from manifold3d import Manifold

from gyropt.geometry.polyhedron import Polyhedron

SOLIDS = {
    "tetrahedron": Manifold.tetrahedron(),
    "nested shells": sum(
        (Manifold.sphere(radius, 12) - Manifold.sphere(radius - 0.2, 8) for radius in (1, 2, 3)),
        Manifold(),
    ),
}


@pytest.mark.parametrize("name", SOLIDS)
def test_segment_hits_match_manifold3d(name):
    starts, ends = np.random.default_rng(0).uniform(-2, 2, (2, 200, 3))
    hits = Polyhedron(SOLIDS[name]).intersect_segments(starts, ends)
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        fractions = np.sort(hits.fraction[hits.segment == index])
        expected = [hit.position for hit in SOLIDS[name].ray_cast(start, end)]
        assert start + np.outer(fractions, end - start) == pytest.approx(
            np.reshape(expected, (-1, 3))
        )
