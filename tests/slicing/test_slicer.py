import threading
import weakref
from concurrent.futures import CancelledError

import numpy as np
import pytest
import shapely
from hypothesis import given, settings, strategies as st
from manifold3d import CrossSection, Manifold
from scipy import ndimage

import gyropt
from gyropt import InputError, Slicer
from gyropt.core.progress import cancel_on_event
from gyropt.core.surface import SURFACES
from gyropt.geometry.part_factory import build_part
from gyropt.geometry.shape import Shape
from gyropt.slicing.lattice_sections import LatticeSections
from gyropt.slicing.sections import PartSections
from gyropt.unit_cell.lattice_type import LatticeType


def evaluate_field(part, x, y, z):
    """Return the value to compare with the level, from the surface's formula."""
    g = part.infill.lattice_type.surface.field(
        *(2 * np.pi * mm / part.infill.cell_mm for mm in (x, y, z))
    )
    return np.abs(g) if part.infill.lattice_type.is_sheet else g


def measure_surface_error_mm(part, layer_mm):
    """Return the largest distance from the contours in a box's first nine layers to the surface."""
    layout, region = PartSections(part, layer_mm).compute_sections(range(9))
    errors_mm, step = [], 1e-6
    for index, rings in enumerate(layout.split_lines(region.rings)):
        points = shapely.get_coordinates(shapely.MultiLineString(rings.to_list()).segmentize(0.01))
        x, y = points[((points > 0.005) & (points < part.bounds_mm[1, :2] - 0.005)).all(axis=1)].T
        z = np.array([(index + 0.5) * layer_mm])
        # The level is evaluated on grids, so take the diagonal of a few points' grid at a time.
        chunks = (slice(i, i + 50) for i in range(0, len(x), 50))
        grids = [(part.infill.evaluate_level(x[c], y[c], z)[..., 0], len(x[c])) for c in chunks]
        levels = np.concatenate([np.broadcast_to(grid, (n, n)).diagonal() for grid, n in grids])
        values = evaluate_field(part, x, y, z)
        differences = [
            evaluate_field(part, x + a, y + b, z + c) - values for a, b, c in step * np.eye(3)
        ]
        errors_mm += [*abs(values - levels) / np.linalg.norm(differences, axis=0) * step]
    return max(errors_mm)


@settings(max_examples=12)
@given(
    st.sampled_from(list(SURFACES)),
    st.sampled_from(["sheet", "network"]),
    st.floats(23, 50),
    st.sampled_from([0.6, 1, 2, 5]),
)
def test_sections_lie_within_5_um_of_surface(surface, architecture, density_pct, cell_mm):
    part = build_part(
        LatticeType.from_names(architecture, surface),
        density_pct,
        cell_mm=cell_mm,
        shape=Shape(cell_mm),
    )
    assert measure_surface_error_mm(part, layer_mm=cell_mm / 9) < 0.005


@pytest.mark.parametrize(
    ("architecture", "grade"), [("sheet", "z"), ("sheet", "x"), ("network", "radius")]
)
def test_graded_sections_lie_within_5_um_of_surface(architecture, grade):
    shape = Shape((7, 3.3, 2))
    part = build_part(LatticeType(architecture), (20, 50), cell_mm=1.7, shape=shape, grade=grade)
    assert measure_surface_error_mm(part, layer_mm=0.2) < 0.005


def test_frame_corners_and_edges_are_as_drawn(save_stl, to_geometry):
    angles = np.arange(14) * np.pi / 7
    star = np.tile([3.1, 1.2], 7)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    core = save_stl(Manifold.cube((1.5, 1.5, 4)).translate((-0.75, -0.75, 0)))
    frame = CrossSection([star]) - CrossSection.square((1.5, 1.5), center=True)
    shape = Shape(fill=core, frame=save_stl(frame.extrude(4)), fill_unit="mm")
    layer = Slicer(build_part(LatticeType("sheet"), 30, cell_mm=1.5, shape=shape), 0.1).slice_layer(
        2
    )
    outline = max(shapely.get_parts(to_geometry(layer.toolpaths.contours)), key=shapely.area)
    assert outline.exterior.hausdorff_distance(shapely.LinearRing(star)) < 0.0015


@pytest.mark.parametrize(
    ("architecture", "density_pct", "cell_mm", "surface"),
    [("network", 10, 1, "gyroid"), ("sheet", 6, 1, "gyroid"), ("sheet", 30, 2, "diamond")],
)
def test_contours_are_valid_and_enclose_designed_volume(
    read_cli, tmp_path, architecture, density_pct, cell_mm, surface
):
    shape = Shape((4 * cell_mm, 4 * cell_mm, 2 * cell_mm))
    part = build_part(
        LatticeType.from_names(architecture, surface), density_pct, cell_mm=cell_mm, shape=shape
    )
    result = gyropt.slices(part, cell_mm / 40, out=tmp_path / "part.cli")
    layers = read_cli(tmp_path / "part.cli").layers
    for layer in layers:
        for track_type in ("outer", "hole"):
            for points in layer.get_points(track_type):
                assert (points[0] == points[-1]).all() and np.diff(points, axis=0).any(axis=1).all()
                ring = shapely.LinearRing(points)
                assert ring.is_simple and ring.is_ccw == (track_type == "outer")
        # Rings that cross, or nest the wrong way, would not enclose their signed areas.
        region = layer.build_region()
        assert region.is_valid and region.area == pytest.approx(layer.compute_area())
    volume_mm3 = sum(layer.compute_area() for layer in layers) * cell_mm / 40
    assert volume_mm3 == pytest.approx(result.volume_mm3)
    designed_mm3 = shape.volume_mm3 * density_pct / 100
    assert volume_mm3 + result.specks_mm3 == pytest.approx(designed_mm3, rel=0.002)


def test_islands_and_fragments_match_voxel_labeling():
    part = build_part(LatticeType("network"), 25, cell_mm=2, shape=Shape((4.2, 3.2, 4)))
    result = gyropt.slices(part, 0.05)
    x, y, z = np.arange(0.005, 4.2, 0.01), np.arange(0.005, 3.2, 0.01), np.arange(0.025, 4, 0.05)
    metal = evaluate_field(part, *np.ix_(x, y, z)) <= part.infill.cells[0].level
    labels, count = ndimage.label(metal)
    main = labels == 1 + np.bincount(labels.ravel())[1:].argmax()
    expected_layers = []
    for k in range(1, len(z)):
        polygon_labels, n = ndimage.label(main[..., k])
        expected_layers += [k + 1] * (
            n - len(np.unique(polygon_labels[main[..., k] & main[..., k - 1]]))
        )
    assert result.specks_removed == count - 1 > 0
    assert len(expected_layers) > 0
    assert [island.layer for island in result.islands] == pytest.approx(expected_layers, abs=1)
    assert result.volume_mm3 == pytest.approx(main.sum() * 0.01**2 * 0.05, rel=0.003)


def test_single_layer_matches_iterated_layer():
    slicer = Slicer(
        build_part(LatticeType("network"), 25, cell_mm=2, shape=Shape((4.2, 3.2, 4))), 0.1, 0.1
    )
    for layer in slicer.iter_layers():
        single = slicer.slice_layer(layer.number)
        assert single.islands == layer.islands
        assert single.toolpaths.lengths_mm == pytest.approx(layer.toolpaths.lengths_mm, rel=1e-3)
        (x0, y0), (x1, y1) = layer.toolpaths.hatches.to_list()[
            layer.toolpaths.hatches.lengths_um.argmax()
        ]
        angle_error_deg = np.degrees(np.arctan2(y1 - y0, x1 - x0)) - 67 * (layer.number - 1)
        assert np.sin(np.radians(angle_error_deg)) == pytest.approx(0, abs=0.005)


def test_walls_thinner_than_spot_are_covered_by_tracks(read_cli, tmp_path):
    part = build_part(LatticeType("sheet"), 10, cell_mm=1.5, shape=Shape(3))
    gyropt.slices(part, 0.06, out=tmp_path / "outline.cli")
    result = gyropt.slices(part, 0.06, 0.09, out=tmp_path / "tracks.cli")
    assert result.single_track_length_m > result.contour_length_m
    assert result.contour_share_pct > 98
    files = (read_cli(tmp_path / name).layers for name in ("outline.cli", "tracks.cli"))
    for outline, tracks in zip(*files, strict=True):
        metal, lines = (
            outline.build_region(),
            tracks.build_lines("outer", "hole", "open", "hatches"),
        )
        assert metal.buffer(0.004).covers(lines)
        assert metal.difference(lines.buffer(0.06)).area < 0.03 * metal.area
        assert lines.buffer(0.125).covers(metal)  # no beam reaches the tip of a sharp corner


def test_live_sections_are_bounded_and_cancellation_stops_slicing(monkeypatch):
    part = build_part(LatticeType("network"), 50, cell_mm=1, shape=Shape((1, 1, 600)))
    references, live_counts, event = [], [], threading.Event()
    compute_sections = PartSections.compute_sections

    def record_sections(self, indices):
        sections = compute_sections(self, indices)
        references.append(weakref.ref(sections.region))
        live_counts.append(sum(reference() is not None for reference in references))
        return sections

    def cancel_at_layer_2000(completed_count, total_count):
        if completed_count > 2000:
            event.set()

    monkeypatch.setattr(PartSections, "compute_sections", record_sections)
    monkeypatch.setattr("gyropt.core.progress.THREAD_COUNT", 2)
    with cancel_on_event(event), pytest.raises(CancelledError):
        gyropt.slices(part, 0.1, progress=cancel_at_layer_2000)
    assert 30 < len(references) < 50  # of 94 batches
    assert max(live_counts) < 20


def test_only_tiles_that_hold_lattice_are_traced(save_stl, monkeypatch):
    """The core is a diagonal bar, which fills a twentieth of its bounding box."""
    bar = save_stl(Manifold.cube((60, 1.5, 2)).rotate((0, 0, 45)))
    part = build_part(LatticeType("sheet"), 40, cell_mm=1, shape=Shape(fill=bar))
    tile_counts, compute_rings = [], LatticeSections.compute_rings

    def count_tiles(self, tiles, layout):
        tile_counts.append(len(tiles))
        return compute_rings(self, tiles, layout)

    monkeypatch.setattr(LatticeSections, "compute_rings", count_tiles)
    PartSections(part, 0.1).compute_sections(range(1))
    assert 90 < sum(tile_counts) < 250  # of 44²


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"layer_mm": 30}, "layer_thickness_mm"),
        ({"layer_mm": 0.4}, "layer_thickness_mm"),
        ({"layer_mm": float("nan")}, "layer_thickness_mm"),
        ({"layer_mm": 0.1, "hatch_mm": 0}, "hatch_spacing_mm"),
        ({"layer_mm": 0.1, "power_w": -1}, "laser_power_w"),
        ({"layer_mm": 0.1, "out": "part.stl"}, "out"),
    ],
)
def test_invalid_setting_raises_with_its_field(options, field):
    with pytest.raises(InputError) as raised:
        gyropt.slices(build_part(LatticeType("sheet"), 35, cell_mm=1, shape=Shape(2)), **options)
    assert raised.value.field == field


@pytest.mark.parametrize(
    ("size_mm", "cell_mm", "layer_mm", "message"),
    [
        (190, 2, 0.005, "342,950,000 cells in all layers"),
        ((400, 400, 4), 2, 0.1, "40,000 cells in a layer"),
        ((1200, 10, 10), 5, 0.1, "1,200 mm along x or y"),
    ],
)
def test_constructor_raises_over_size_limit(size_mm, cell_mm, layer_mm, message):
    part = build_part(LatticeType("sheet"), 35, cell_mm=cell_mm, shape=Shape(size_mm))
    with pytest.raises(InputError, match=message):
        Slicer(part, layer_mm)


def test_disconnected_lattice_raises_and_leaves_no_file(tmp_path):
    part = build_part(LatticeType("network"), 5, cell_mm=2, shape=Shape((8, 1, 4)))
    with pytest.raises(InputError, match="hold together"):
        gyropt.slices(part, 0.1, out=tmp_path / "part.cli")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("surface", "density_pct", "spot_mm"), [("diamond", 8, 0.04), ("iwp", 80, 0.2)]
)
def test_tracks_stay_inside_metal_with_fine_walls_and_pores(
    to_geometry, surface, density_pct, spot_mm
):
    shape = Shape(cylinder_mm=(3, 1), skin_mm=spot_mm)
    part = build_part(LatticeType.from_names("sheet", surface), density_pct, cell_mm=1, shape=shape)
    for layer in Slicer(part, 0.06, 0.08, gyropt.Machine(spot_mm)).iter_layers():
        lines = [*layer.toolpaths.contours.to_list(), *layer.toolpaths.single_tracks.to_list()]
        assert to_geometry(layer.metal.rings).buffer(0.005).covers(shapely.MultiLineString(lines))


def test_slicing_again_does_not_change_result():
    part = build_part(LatticeType("network"), 25, cell_mm=2, shape=Shape((4.2, 3.2, 2)))
    result = gyropt.slices(part, 0.2, 0.1)
    expected = result.to_dict()
    assert expected["islands"] and expected["specks_removed"]
    for name in dir(result):
        getattr(result, name)
    result.slicer.slice_layer(3)
    list(result.slicer.iter_layers())
    assert result.to_dict() == expected
