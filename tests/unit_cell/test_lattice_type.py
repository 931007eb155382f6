import pickle

import numpy as np
import pandas as pd
import pytest

from gyropt import InputError
from gyropt.core.alloy import ALLOYS
from gyropt.core.surface import SURFACES
from gyropt.unit_cell.lattice_type import LatticeType, group_by_lattice_type


def test_names_and_objects_give_equal_types():
    expected = LatticeType("network", SURFACES["iwp"], ALLOYS["316L"])
    from_names = LatticeType.from_names("network", "I-WP", "316l")
    assert {from_names, pickle.loads(pickle.dumps(expected))} == {expected}


def test_alloy_changes_the_properties_but_not_the_cell():
    titanium, steel = LatticeType("sheet"), LatticeType.from_names("sheet", material="316L")
    assert steel != titanium and steel.build_cell(30) == titanium.build_cell(30)
    ratio = steel.compute_ideal_modulus_mpa(30) / titanium.compute_ideal_modulus_mpa(30)
    assert ratio == pytest.approx(193 / 114)


def test_rows_are_grouped_with_defaults_for_missing_values():
    rows = pd.DataFrame(
        {"architecture": ["sheet", "network", "sheet"], "surface": [None, "diamond", None]}
    )
    groups = {key: indices.tolist() for key, indices in group_by_lattice_type(rows)}
    assert groups == {
        LatticeType("sheet"): [0, 2],
        LatticeType.from_names("network", "diamond"): [1],
    }


def test_voxels_keep_the_density_and_the_threefold_axis():
    voxels = LatticeType("network").build_cell(30).voxelize(32)
    assert voxels.mean() == pytest.approx(0.3, abs=0.001)
    assert np.array_equal(voxels, voxels.transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("architecture", "surface", "density_pct", "message"),
    [
        ("network", "gyroid", 1.2, "falls apart at 1.2 % density. Choose 1.7 to"),
        ("sheet", "gyroid", 98, "seals its pores"),
        ("sheet", "primitive", 60, "seals its pores"),
        ("sheet", "gyroid", float("nan"), "Choose 1 to"),
        ("strut", "gyroid", 30, "sheet or network"),
        ("sheet", "neovius", 30, "gyroid, diamond"),
    ],
)
def test_invalid_cell_raises(architecture, surface, density_pct, message):
    with pytest.raises(InputError, match=message):
        LatticeType.from_names(architecture, surface).build_cell(density_pct).validate_open_pores()
