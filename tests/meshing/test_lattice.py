import pytest

from gyropt import Surface, lattice, lattice_png
from gyropt.core.surface import evaluate_gyroid
from gyropt.unit_cell import sizes

MESH_STATISTICS = ["surface_area_mm2", "resolution", "triangles", "specks_removed", "voids_filled"]
# Its cells are cut, so the field's volume and size differ from the mesh's.
CYLINDER = {
    "architecture": "network",
    "density_pct": 30,
    "cell_mm": 2,
    "cylinder_mm": (4.5, 2.3),
    "resolution": 8,
}


@pytest.mark.parametrize("meshed", [False, True])
def test_reading_attributes_and_saving_do_not_change_result(meshed):
    result = lattice(**CYLINDER, meshed=meshed)
    expected, expected_mass_g = result.to_dict(), result.mass_g
    for name in dir(result):
        getattr(result, name)
    result.to_bytes("stl")
    lattice_png(result, pixels=60)
    assert result.to_dict() == expected
    assert (result.is_meshed, result.mass_g) == (meshed, expected_mass_g)


def test_to_meshed_returns_new_result_that_shares_mesh():
    unmeshed = lattice(**CYLINDER, meshed=False)
    meshed = unmeshed.to_meshed()
    assert meshed.to_dict() == lattice(**CYLINDER).to_dict()
    assert meshed.mesh is unmeshed.mesh and meshed.volume_mm3 != unmeshed.volume_mm3
    for key in MESH_STATISTICS:
        assert unmeshed.to_dict()[key] is None
        assert meshed.to_dict()[key] == pytest.approx(getattr(unmeshed, key))


def test_mass_uses_alloy_density():
    result = lattice("sheet", 50, cell_mm=2, size_mm=2, material="316L")
    assert result.material == "316L" and result.mass_g == pytest.approx(4e-3 * 8.0, rel=0.02)


def test_printability_lists_thin_walls_and_narrow_throats():
    assert lattice("sheet", 35, cell_mm=2, meshed=False).printability == []
    assert lattice("sheet", 13, cell_mm=2, meshed=False).printability == ["thin-wall"]
    assert lattice("sheet", 13, cell_mm=2, min_wall_mm=0.05, meshed=False).printability == []
    assert lattice("sheet", 85, cell_mm=1, meshed=False).printability == ["trapped-powder"]


def test_custom_surface_is_measured_and_meshed(read_valid_mesh, monkeypatch):
    monkeypatch.setattr(sizes, "_ON_DEMAND_ROW_COUNT", 3)
    mirrored = Surface("mirrored", lambda X, Y, Z: evaluate_gyroid(Y, X, Z), pinch_level=2**0.5)
    custom, builtin = (
        lattice("sheet", 49, cell_mm=2, size_mm=4, surface=s) for s in (mirrored, "gyroid")
    )
    assert read_valid_mesh(custom.to_bytes("stl")).volume == pytest.approx(0.49 * 64, rel=1e-3)
    assert custom.surface == "mirrored" and custom.to_bytes("stl") != builtin.to_bytes("stl")
    assert custom.wall_thickness_mm == pytest.approx(builtin.wall_thickness_mm, rel=0.02)
    assert custom.pore_size_mm == pytest.approx(builtin.pore_size_mm, rel=0.02)
