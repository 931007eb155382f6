import pytest

from gyropt import lattice


def test_unmeshed_lattice_is_meshed_on_export():
    result = lattice("sheet", 30, cell_mm=2, size_mm=4, plate_mm=0.5, meshed=False)
    document = result.to_dict()
    assert not result.is_meshed and document["triangles"] is None
    assert document["relative_density_pct"] == pytest.approx(47.5, abs=0.05)
    assert len(result.to_bytes("stl")) == 84 + 50 * result.triangles
