import pytest

import gyropt
from gyropt import Target
from gyropt.core.columns import CELL, DENSITY, LATTICE_MODULUS, SETTINGS, YIELD


@pytest.fixture(scope="module")
def candidates(new_lab):
    return gyropt.design(None, Target(8000), using=new_lab, top=8).candidates


def test_first_candidate_is_independent_of_the_candidate_count(new_lab, candidates):
    first = gyropt.design(None, Target(8000), using=new_lab, top=1).best
    assert (first["why"], list(first[SETTINGS])) == ("safest", list(candidates[SETTINGS].iloc[0]))


def test_each_alternative_is_best_in_its_criterion(candidates):
    for reason, column, sign in [
        ("fastest to print", "build_time_s", -1),
        ("most open", "pore_size_mm", 1),
        ("finest cells", CELL, -1),
        ("least laser time", "laser_time_s", -1),
    ]:
        [value] = candidates[column][candidates["why"].str.contains(reason)]
        assert value == sign * (sign * candidates[column]).max()
    assert set(candidates["architecture"]) == {"sheet", "network"}


@pytest.mark.parametrize("confidence_pct", [80, 95])
def test_lower_bound_alone_ranks_the_lightest_first(known_lab, confidence_pct):
    target = Target(min_yield_mpa=150, confidence_pct=confidence_pct)
    rows = gyropt.design("sheet", target, using=known_lab).candidates
    assert rows[DENSITY].idxmin() == 0
    assert rows["probability"][0] == pytest.approx(confidence_pct / 100, abs=0.01)
    assert (rows[f"{YIELD}_low"] >= 150).all() == (confidence_pct == 95)


def test_upper_bound_alone_ranks_the_strongest_first(new_lab):
    rows = gyropt.design(None, Target((None, 5000)), using=new_lab).candidates
    assert (rows["why"][0], rows[YIELD].idxmax()) == ("strongest", 0)
    assert (rows[f"{LATTICE_MODULUS}_high"] <= 5000).all()


def test_any_surface_selects_the_best_of_each(new_lab):
    rows = gyropt.design("sheet", Target(9000), using=new_lab, surface="any").candidates
    assert set(rows["surface"]) == {"gyroid", "diamond", "primitive", "iwp"}
    assert list(rows["extrapolation"]) == list(rows["surface"] != "gyroid")
