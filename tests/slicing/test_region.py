import numpy as np
import pytest
import shapely

from gyropt.slicing.region import EXTERIOR, find_overlaps


def generate_metal(rng):
    """Return nested and touching polygons: the symmetric difference of discs and squares."""
    discs = shapely.buffer(shapely.points(rng.uniform(0, 3, (5, 2))), rng.uniform(0.1, 1.5, 5))
    squares = [shapely.box(x, y, x + 1, y + 1) for x, y in rng.integers(3, size=(2, 2))]
    metal = shapely.Polygon()
    for polygon in [*discs, *squares]:
        metal = metal ^ polygon if rng.random() < 0.5 else metal | polygon
    return metal


def build_faces(region):
    """Return a Shapely polygon for each face, from the region's own nesting."""
    shells = [np.rint(1000 * ring) for ring in region.rings.to_list()]
    shells.append(shapely.box(-9000, -9000, 9000, 9000).exterior.coords)
    faces = [*range(len(region.rings)), EXTERIOR]
    holes = [[shells[i] for i in np.flatnonzero(region.parents == face)] for face in faces]
    return np.array([shapely.Polygon(*rings) for rings in zip(shells, holes, strict=True)])


@pytest.mark.parametrize("seed", range(12))
def test_faces_and_overlaps_match_shapely(to_region, seed):
    rng = np.random.default_rng(seed)
    metal = generate_metal(rng)
    upper, lower = to_region(metal), to_region(generate_metal(rng))
    upper_faces, lower_faces = build_faces(upper), build_faces(lower)
    assert upper.face_areas_mm2[upper.is_metal].sum() == pytest.approx(metal.area, rel=1e-3)
    for face in np.flatnonzero(upper.is_metal):
        assert upper_faces[face].contains(shapely.Point(upper.find_chord_um(face).mean(axis=0)))

    is_found = np.zeros((len(upper_faces), len(lower_faces)), bool)
    is_found[find_overlaps(upper, lower)] = True
    is_alike = upper.is_metal[:, None] == lower.is_metal
    assert (is_found == is_alike & shapely.intersects(upper_faces[:, None], lower_faces)).all()
