import numpy as np
import pytest
import trimesh
from manifold3d import CrossSection, Manifold

from gyropt.geometry.polyhedron import build_manifold, extract_mesh_arrays
from gyropt.meshing.intersection import IndexedSurface
from gyropt.meshing.part_surface import PartSurface
from gyropt.meshing.repair import quantize_vertices, split_repeated_edges
from gyropt.meshing.triangulation import triangulate_polygons

SCALE = 10_000


def to_surface(solid, step=1):
    """Return a solid on the integer grid, with its vertices rounded to multiples of `step`."""
    vertices, triangles = extract_mesh_arrays(solid)
    return IndexedSurface.from_arrays(np.rint(SCALE * vertices / step) * step, triangles)


def measure_volume(vertices, triangles):
    return np.linalg.det(vertices[triangles] / SCALE).sum() / 6


def assert_closed_and_manifold(triangles):
    edges = np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=2).reshape(-1, 2).tolist()
    assert len({(a, b) for a, b in edges}) == len(edges)
    assert sorted(edges) == sorted([b, a] for a, b in edges)


def compute_booleans(core, frame):
    """Return the vertices and the triangles of the difference, and of the union."""
    surface = PartSurface.from_bodies(core, frame)
    return [
        split_repeated_edges(surface.vertices, np.vstack([surface.exposed, others]))
        for others in (surface.interface, surface.solid)
    ]


def make_pair(seed):
    """Return two solids: in general position for an odd seed, else with coincident faces."""
    rng = np.random.default_rng(seed)
    if seed % 2:
        torus = CrossSection.circle(0.5, 9).translate((1, 0)).revolve(11)
        return Manifold.cube((3, 3, 0.7), True), torus.rotate(rng.uniform(0, 90, 3))
    boxes = [
        Manifold.cube(rng.integers(1, 4, 3) * 1.0).translate(rng.integers(0, 3, 3) * 1.0)
        for _ in range(2)
    ]
    return boxes[0].refine(2), boxes[1].refine(3)


@pytest.mark.parametrize("seed", range(24))
def test_difference_and_union_match_manifold3d(seed):
    core, frame = map(to_surface, make_pair(seed))
    a, b = (build_manifold(s.vertices / SCALE, s.triangles) for s in (core, frame))
    for (vertices, triangles), expected in zip(
        compute_booleans(core, frame), (a - b, a + b), strict=True
    ):
        assert_closed_and_manifold(triangles)
        assert measure_volume(vertices, triangles) == pytest.approx(expected.volume(), abs=2e-3)
        if seed % 2:  # overlapping or reversed triangles would add area
            area = trimesh.triangles.area(vertices[triangles] / SCALE).sum()
            assert area == pytest.approx(expected.surface_area(), rel=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_degenerate_and_self_intersecting_surfaces_give_closed_results(seed):
    rng = np.random.default_rng(seed)
    core, frame = (
        to_surface(Manifold.sphere(1, 24).translate(rng.uniform(0, 1, 3)), step=SCALE // 3)
        for _ in range(2)
    )
    if seed % 2:
        noise = rng.integers(-SCALE // 4, SCALE // 4, core.vertices.shape)
        core = IndexedSurface.from_arrays(core.vertices + noise, core.triangles)
    difference, union = compute_booleans(core, frame)
    assert_closed_and_manifold(difference[1])
    assert_closed_and_manifold(union[1])
    expected = measure_volume(*difference) + measure_volume(frame.vertices, frame.triangles)
    assert measure_volume(*union) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("seed", range(8))
def test_polygons_with_holes_and_islands_are_covered_once(seed):
    rng = np.random.default_rng(seed)
    section = CrossSection.square((600, 600))
    for center, radius in zip(rng.integers(0, 13, (14, 2)), rng.integers(1, 4, 14), strict=True):
        ring = CrossSection.circle(30 * radius, 8) - CrossSection.circle(15 * radius, 4)
        section -= ring.translate(50.0 * center)
    loops = section.to_polygons()
    points = np.vstack([*loops, [(0, 0), (1, 0), (0, 1)]])
    indices = np.split(np.arange(len(points), dtype=np.int32), np.cumsum([*map(len, loops)]))
    edges = np.vstack([np.stack([loop, np.roll(loop, -1)], axis=1) for loop in indices[:-1]])
    positions = np.pad(points, [(0, 0), (0, 1)])
    triangles = triangulate_polygons(
        positions, indices[-1][None], rng.permutation(edges), np.array([0, len(edges)])
    )
    areas = trimesh.triangles.cross(positions[triangles])[:, 2] / 2
    assert areas.min() > -1e-9  # where loops touch, a triangle has no area
    assert areas.sum() == pytest.approx(section.area())


def test_quantization_leaves_no_duplicate_vertex_or_degenerate_triangle():
    sphere = trimesh.creation.icosphere(2, radius=3)
    vertices, faces = np.array(sphere.vertices), sphere.faces.astype(np.int32)
    quantize_vertices(vertices, faces, fixed_count=12)
    assert np.array_equal(vertices[:12], sphere.vertices[:12])
    assert np.array_equal(vertices[12:], np.rint(vertices[12:]))
    assert len(np.unique(np.rint(sphere.vertices), axis=0)) < 162
    assert len(np.unique(np.rint(vertices), axis=0)) == 162
    assert trimesh.triangles.area(vertices[faces]).min() > 0
