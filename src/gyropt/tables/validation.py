"""Physical plausibility of each row's results, with the likely cause of each failure."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    DENSITY,
    MATERIAL,
    MEASURED_DENSITY,
    MODULUS,
    SURFACE,
    UNLOADING_MODULUS,
    YIELD,
    Alloy,
    get_column,
    group_rows,
)
from gyropt.tables.schema import (
    DEFAULTS,
    RESULTS,
    RowStatus,
    RowValidation,
    fill_default,
    select_modulus_mpa,
)
from gyropt.unit_cell import LatticeType

# Walls thinner than the melt pool print far heavier than they are drawn.
_MAX_PRINTED_OVER_DRAWN = 2.5
_MAX_MODULUS_OVER_IDEAL = 1.2  # a stiff direction, or the platens' friction
_MEASURED_OVER_DRAWN_RANGE = (0.3, 4)
# The published tests have 6 % of the ideal modulus or more. GPa read as MPa gives 0.1 % or less.
_MIN_IDEAL_FRACTION = 0.005
# The minimum fractions of the ideal result at full density. Flaws matter less as the walls
# thicken, so these bounds are scaled by the square of the density.
_MIN_DENSE_YIELD_FRACTION = 0.45
_MIN_DENSE_MODULUS_FRACTION = 0.1  # for a row with no yield strength
_MIN_SOLID_MODULUS_FRACTION = 0.3  # the same, for a nearly solid one
_NEARLY_SOLID_PCT = 90
# A nearly solid measured density this far above the drawn one is that of the walls' metal.
_MIN_METAL_OVER_DRAWN = 1.5

_AT_DENSITY = "for {alloy} at a density of {drawn_pct:g} %."
_TOO_SOFT = f"{{modulus_mpa:,g}} MPa is far too soft {_AT_DENSITY}"
_TOO_WEAK = f"{{yield_mpa:,g}} MPa is far too weak {_AT_DENSITY}"
_TOO_STIFF = f"{{modulus_mpa:,g}} MPa is {{ratio:,.1f}} times the ideal modulus {_AT_DENSITY}"
_TOO_STRONG = f"{{yield_mpa:,g}} MPa is more than the metal can carry {_AT_DENSITY}"
_BELOW_YIELD = "{modulus_mpa:,g} MPa is not above the yield strength of {yield_mpa:,g} MPa."
_DENSITY_MISMATCH = "a lattice drawn at {drawn_pct:g} % does not print at {measured_pct:.3g} %."

_GPA_HINT = "If it is in GPa, put (GPa) in the header."
_G_CM3_HINT = "If the density is in g/cm³, put (g/cm³) in its header."
_STIFFNESS_HINT = (
    "Check for a load in N that was read as kN, a strain read as per cent, or an extensometer that "
    "was not mounted."
)
_POROSITY_HINT = "Is the density a porosity, or in g/cm³?"
_METAL_DENSITY_HINT = (
    "Give the lattice's density, not that of the metal itself, and look for a fraction or a "
    "per-cent format among plain per cents."
)
_OUTER_VOLUME_HINT = (
    "Give it in per cent of the outer volume: not in g/cm³, nor for the metal itself."
)


def compute_ideal_results_mpa(
    rows: pd.DataFrame, alloys: Mapping[str, Alloy], density_pct: pd.Series
) -> pd.DataFrame:
    """Return the ideal modulus and yield strength of each row's lattice type at `density_pct`."""
    ideal_mpa, densities_pct = np.empty((len(rows), 2)), density_pct.to_numpy()
    groups = group_rows(rows, [ARCHITECTURE, SURFACE, MATERIAL])
    for (architecture, surface, material), indices in groups:
        lattice_type = LatticeType.from_names(
            architecture, surface or DEFAULTS[SURFACE], alloys[material or DEFAULTS[MATERIAL]]
        )
        ideal_mpa[indices, 0] = lattice_type.compute_ideal_modulus_mpa(densities_pct[indices])
        ideal_mpa[indices, 1] = lattice_type.compute_ideal_yield_mpa(densities_pct[indices])
    return pd.DataFrame(ideal_mpa, rows.index, [MODULUS, YIELD])


def find_rows_exceeding_solid(
    tests: pd.DataFrame, alloys: Mapping[str, Alloy]
) -> dict[int, RowValidation]:
    """Return an error, by index, for each row that is stiffer or stronger than its solid metal."""
    errors: dict[int, RowValidation] = {}
    materials = fill_default(tests, MATERIAL)
    for material, name in product(set(materials), [name for name in RESULTS if name in tests]):
        column = get_column(YIELD if name == YIELD else MODULUS, alloys[material])
        fix = "Check its unit, and the alloy." if name == YIELD else _STIFFNESS_HINT
        is_too_high = (materials == material) & (tests[name].to_numpy() > column.max_value)
        for index in tests.index[is_too_high]:
            value = tests[name][index]
            reason = column.format_range_error(value)
            errors.setdefault(index, RowValidation(RowStatus.INVALID, reason, fix, name, value))
    return errors


def find_implausible_rows(
    tests: pd.DataFrame, alloys: Mapping[str, Alloy]
) -> dict[int, RowValidation]:
    """Return an error, by index, for each row whose values cannot belong to one lattice.

    A row gets the first check that it fails. NaN fails none.
    """
    drawn_pct, measured_pct = tests[DENSITY], tests[MEASURED_DENSITY]
    modulus_mpa, yield_mpa = select_modulus_mpa(tests), tests[YIELD]
    materials = pd.Series(fill_default(tests, MATERIAL), tests.index)
    solids = {name: alloy.solid for name, alloy in alloys.items()}
    hardening_ratios = {
        name: alloy.most_strength_mpa / alloy.solid.yield_strength_mpa
        for name, alloy in alloys.items()
    }
    ideal_mpa = compute_ideal_results_mpa(tests, alloys, drawn_pct)
    max_printed_pct = np.fmax(_MAX_PRINTED_OVER_DRAWN * drawn_pct, measured_pct).clip(upper=100)
    max_ideal_mpa = compute_ideal_results_mpa(tests, alloys, max_printed_pct)
    modulus_ratio, yield_ratio = modulus_mpa / ideal_mpa[MODULUS], yield_mpa / ideal_mpa[YIELD]
    density_factor, is_solid = (drawn_pct / 100) ** 2, drawn_pct > _NEARLY_SOLID_PCT
    min_modulus_ratio = np.where(is_solid, _MIN_SOLID_MODULUS_FRACTION, _MIN_DENSE_MODULUS_FRACTION)

    is_stiff = modulus_mpa > max_ideal_mpa[MODULUS] * _MAX_MODULUS_OVER_IDEAL
    is_strong = yield_mpa > max_ideal_mpa[YIELD] * materials.map(hardening_ratios)
    is_soft = yield_mpa.isna() & (modulus_ratio < min_modulus_ratio * density_factor)
    is_weak = yield_ratio < _MIN_DENSE_YIELD_FRACTION * density_factor
    is_g_cm3 = drawn_pct < materials.map({name: solids[name].density_g_cm3 for name in solids})
    min_pct, max_pct = (ratio * drawn_pct for ratio in _MEASURED_OVER_DRAWN_RANGE)
    is_metal_density = (measured_pct > _NEARLY_SOLID_PCT) & (
        measured_pct > _MIN_METAL_OVER_DRAWN * drawn_pct
    )
    is_density_mismatch = is_metal_density | (measured_pct < min_pct) | (measured_pct > max_pct)
    checks = [  # failure mask, reason template, fix hint, column
        (modulus_ratio < _MIN_IDEAL_FRACTION, _TOO_SOFT, _GPA_HINT, MODULUS),
        (modulus_mpa <= yield_mpa, _BELOW_YIELD, f"{_GPA_HINT} Or are the two swapped?", MODULUS),
        (is_stiff & is_g_cm3, _TOO_STIFF, _G_CM3_HINT, DENSITY),
        (is_stiff, _TOO_STIFF, f"{_STIFFNESS_HINT} Or is the density a porosity?", MODULUS),
        (is_strong & is_g_cm3, _TOO_STRONG, _G_CM3_HINT, DENSITY),
        (is_strong, _TOO_STRONG, "Check the area, and that it is not a load.", YIELD),
        (is_weak & (yield_ratio < _MIN_IDEAL_FRACTION), _TOO_WEAK, _GPA_HINT, YIELD),
        (is_weak & is_solid, _TOO_WEAK, _METAL_DENSITY_HINT, DENSITY),
        (is_weak, _TOO_WEAK, _POROSITY_HINT, DENSITY),
        (is_soft & is_solid, _TOO_SOFT, _METAL_DENSITY_HINT, DENSITY),
        (is_soft, _TOO_SOFT, _POROSITY_HINT, DENSITY),
        (is_density_mismatch, _DENSITY_MISMATCH, _OUTER_VOLUME_HINT, MEASURED_DENSITY),
    ]
    fields = {
        "modulus_mpa": modulus_mpa,
        "yield_mpa": yield_mpa,
        "ratio": modulus_ratio,
        "alloy": materials,
        "drawn_pct": drawn_pct,
        "measured_pct": measured_pct,
    }
    errors: dict[int, RowValidation] = {}
    for is_failed, template, fix, column in checks:
        for index in tests.index[is_failed]:
            is_unloading = column == MODULUS and modulus_mpa[index] != tests[MODULUS][index]
            reason = template.format(**{name: values[index] for name, values in fields.items()})
            error_column = UNLOADING_MODULUS if is_unloading else column
            errors.setdefault(index, RowValidation(RowStatus.INVALID, reason, fix, error_column))
    return errors
