import pytest
import shapely
import trimesh
from manifold3d import Manifold

import gyropt


def save_framed_part(directory):
    """Save a core and an adjacent bar, rotated about z and away from the origin."""
    rotation = trimesh.transformations.rotation_matrix(0.4, [0, 0, 1], [-9, 0, 0])
    for name, bounds in (("core", [[0, 0, 2], [4, 3, 5]]), ("frame", [[4, -1, 2], [5, 4, 5]])):
        trimesh.creation.box(bounds=bounds).apply_transform(rotation).export(
            directory / f"{name}.stl"
        )
    return {"fill": directory / "core.stl", "frame": [directory / "frame.stl"]}


@pytest.mark.parametrize(
    ("density_pct", "get_shape"),
    [
        ((25, 50), lambda _: {"cylinder_mm": (4, 4), "plate_mm": 0.5}),
        (35, lambda _: {"size_mm": (4, 4.5, 3), "skin_mm": 0.4}),
        (35, save_framed_part),
    ],
    ids=["graded cylinder with plates", "box with a skin", "core and frame"],
)
def test_layers_match_mesh_sections(read_cli, tmp_path, density_pct, get_shape):
    lattice = gyropt.lattice("sheet", density_pct, cell_mm=2, **get_shape(tmp_path))
    lattice.save(tmp_path / "part.stl")
    mesh = trimesh.load_mesh(tmp_path / "part.stl")
    result = gyropt.slices(lattice, 0.05, out=tmp_path / "part.cli")
    assert result.volume_mm3 == pytest.approx(mesh.volume, rel=0.003)
    for layer in read_cli(tmp_path / "part.cli").layers[::7]:
        origin = [0, 0, mesh.bounds[0, 2] + layer.z - 0.02501]  # off the mesh's vertices
        segments = trimesh.intersections.mesh_plane(mesh, [0, 0, 1], origin)[..., :2]
        section = shapely.build_area(
            shapely.union_all(shapely.linestrings(segments), grid_size=1e-5)
        )
        mean_gap_mm = section.symmetric_difference(layer.build_region()).area / section.length
        assert mean_gap_mm < 0.008  # the mesh itself may deviate by 10 µm


def test_corner_void_is_filled_as_in_mesh(save_stl):
    frame = save_stl(Manifold.cube((4, 4, 3)) - Manifold.cube((2.8, 2.8, 3)).translate((0.6,) * 3))
    lattice = gyropt.lattice("sheet", 50, cell_mm=2, size_mm=(4, 4, 3), frame=frame)
    result = gyropt.slices(lattice, 0.05)
    assert result.voids_filled == lattice.voids_filled == 1
    assert result.volume_mm3 == pytest.approx(lattice.volume_mm3, rel=0.0005)
    for layer in list(result.slicer.iter_layers())[::4]:
        single = result.slicer.slice_layer(layer.number)
        assert single.metal.area_mm2 == pytest.approx(layer.metal.area_mm2)


def test_one_sealed_labyrinth_raises_in_slicer_and_mesher(save_stl, tmp_path):
    """The frame's only opening lies over a pore of the other labyrinth."""
    housing = Manifold.cube((5, 5, 5)).translate((-0.5,) * 3) - Manifold.cube((4, 4, 4))
    frame = save_stl(housing - Manifold.cylinder(1, 0.3, quality=8).translate((1.75, 1.5, 3.9)))
    lattice = gyropt.lattice("sheet", 25, cell_mm=2, size_mm=4, frame=frame, meshed=False)
    for export in lambda path: gyropt.slices(lattice, 0.1, out=path), lambda _: lattice.mesh:
        with pytest.raises(gyropt.InputError, match="powder cannot get out"):
            export(tmp_path / "part.cli")
    assert not (tmp_path / "part.cli").exists()


@pytest.mark.parametrize("density_pct", [35, (25, 45)])
def test_volume_matches_mesh_at_fractional_layer_count(density_pct):
    lattice = gyropt.lattice("sheet", density_pct, cell_mm=2, size_mm=(4, 4, 3.023))
    assert gyropt.slices(lattice, 0.05).volume_mm3 == pytest.approx(lattice.volume_mm3, rel=0.003)


@pytest.mark.parametrize("surface", ["primitive", "iwp"])
def test_unmeshed_mass_accounts_for_partial_cells(surface):
    part = {"cell_mm": 3, "size_mm": (4, 4.4, 5), "surface": surface}
    unmeshed = gyropt.lattice("network", 35, **part, meshed=False)
    assert unmeshed.mass_g == pytest.approx(gyropt.lattice("network", 35, **part).mass_g, rel=0.003)
