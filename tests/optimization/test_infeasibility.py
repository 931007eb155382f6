from dataclasses import replace

import pytest

import gyropt
from gyropt import Limits, OutOfReach, Target
from gyropt.core.columns import DENSITY, SPEED


def apply_changes(instance, changes):
    return replace(instance, **{name: changes[name] for name in changes if hasattr(instance, name)})


@pytest.mark.parametrize(
    ("architecture", "target", "limits", "expected_keywords", "expected_text"),
    [
        ("network", Target(17_000), Limits(), {DENSITY, "architecture"}, "relative density"),
        (
            "sheet",
            Target(6000),
            Limits(pore_size_mm=(0.5, 0.8)),
            {"pore_size_mm", "min_wall_mm", "architecture"},
            "pore size, or the minimum wall",
        ),
        ("sheet", Target(9000, min_yield_mpa=75), Limits(), {"confidence_pct"}, "sure yield"),
        ("sheet", Target(9000), Limits((80, 90), (2000, 2500), 0.09, 0.03), {SPEED}, "lack-of"),
        ("sheet", Target(9000), Limits(min_wall_mm=3), {"min_wall_mm"}, "thickest wall"),
        ("sheet", Target(6), Limits(), {"modulus_mpa"}, "write 6GPa"),
        (None, Target((3, 4)), Limits(), {"modulus_mpa"}, "Aim at lattice modulus 3,000 to 4,000"),
        (
            "network",
            Target(1000, min_yield_mpa=900),
            Limits(relative_density_pct=30),
            {"modulus_mpa", "min_yield_mpa"},
            "This change works",
        ),
    ],
)
def test_error_names_the_binding_limit_and_each_remedy_is_feasible(
    new_lab, architecture, target, limits, expected_keywords, expected_text
):
    with pytest.raises(OutOfReach, match=expected_text) as error:
        gyropt.design(architecture, target, limits, using=new_lab)
    all_changes = [remedy.changes for remedy in error.value.remedies]
    changed_keywords = set().union(*all_changes)
    assert expected_keywords <= changed_keywords
    assert (DENSITY in changed_keywords) == (DENSITY in expected_keywords)
    for changes in all_changes:
        design = gyropt.design(
            changes.get("architecture", architecture),
            apply_changes(target, changes),
            apply_changes(limits, changes),
            using=new_lab,
            surface=changes.get("surface", "gyroid"),
            top=1,
        )
        assert len(design.candidates) == 1


def test_untested_alloy_with_a_fixed_process_gets_remedies(new_lab):
    limits = Limits(200, 1000, 0.09, 0.03)
    with pytest.raises(OutOfReach, match="tested range of relative density"):
        gyropt.design("network", Target(40_000), limits, using=new_lab, material="316L")
