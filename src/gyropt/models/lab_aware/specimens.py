"""The physical inputs of each specimen: its ideal properties, its walls and its melt pool."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gyropt.core import (
    CELL,
    CROSSHEAD,
    DENSITY,
    GYROID,
    HATCH,
    LAYER,
    POWER,
    SETTINGS,
    SPEED,
    STRAIN_METHOD,
    factorize_column,
    group_indices,
)
from gyropt.models.lab_aware.labs import NEW, LabEncoder, compute_log_settings
from gyropt.physics import DEFAULT_LASER, MeltPool
from gyropt.unit_cell import LatticeType, group_by_lattice_type

LASER = "laser"
"""An optional column of `Laser` objects."""

_MAX_OPEN_DENSITY_PCT = 75  # in a denser lattice the pores close, and a wall has no clear thickness
_TRACK_WIDTH_MM = 0.08  # a wall that is drawn thinner than one track prints as one
_SECANT_RATIO = 0.9  # an ideal curve's exponent is taken between a density and this multiple of it


class Specimens:
    """Arrays of shape (rows,) for the rows of a table. An unknown setting is its lab's mean.

    Attributes
    ----------
    log_settings, lab_deviations, global_deviations : dict of str to ndarray
        The logarithm of each setting; that minus its lab's mean; and that minus the labs' mean.
    modulus_exponent, yield_exponent : ndarray
        The local exponents of the ideal properties in density.
    reference_modulus_mpa : ndarray
        The ideal modulus at the lab's mean density or, in a new lab, at the row's own.
    fused_fraction, keyhole_number : ndarray
        Both are 1 for an alloy whose melt pool is unknown.
    """

    def __init__(self, rows: pd.DataFrame, encoder: LabEncoder) -> None:
        self.encoder, self.groups = encoder, encoder.encode_groups(rows)
        logs, lab_means = compute_log_settings(rows), encoder.mean_log_settings[self.groups.lab]
        self.unknown_setting_count = np.isnan(logs).sum(axis=1)
        logs = np.where(np.isnan(logs), lab_means, logs)
        self.log_settings, self.lab_deviations, self.global_deviations = (
            dict(zip(SETTINGS, values.T, strict=True))
            for values in (logs, logs - lab_means, logs - encoder.mean_log_settings[NEW])
        )
        codes, methods = factorize_column(rows, STRAIN_METHOD)
        self.is_crosshead = np.array([method in (None, CROSSHEAD) for method in methods])[codes]

        self.is_sheet, self.is_gyroid = np.zeros((2, len(rows)))
        self.wall_mm, self.wall_exponent = np.zeros((2, len(rows)))
        self.log_ideal_modulus, self.modulus_exponent = np.zeros((2, len(rows)))
        self.log_ideal_yield, self.yield_exponent = np.zeros((2, len(rows)))
        self.max_modulus_mpa, self.max_strength_mpa = np.zeros((2, len(rows)))
        self.reference_modulus_mpa = np.zeros(len(rows))
        self.fused_fraction, self.keyhole_number = np.ones((2, len(rows)))

        settings = {name: np.exp(values) for name, values in self.log_settings.items()}
        is_known_lab = self.groups.lab != NEW
        reference_pct = settings[DENSITY] / np.exp(self.lab_deviations[DENSITY] * is_known_lab)
        laser_codes, lasers = factorize_column(rows, LASER)
        for lattice_type, indices in group_by_lattice_type(rows):
            self._set_lattice_properties(lattice_type, indices, settings, reference_pct)
            if not (melting := lattice_type.alloy.melting):
                continue
            for code, members in group_indices(laser_codes[indices]):
                group = indices[members]
                power_w, speed_mm_s, hatch_mm, layer_mm = (
                    settings[name][group] for name in (POWER, SPEED, HATCH, LAYER)
                )
                pool = MeltPool(power_w, speed_mm_s, lasers[code] or DEFAULT_LASER, melting)
                self.fused_fraction[group] = pool.compute_fused_fraction(hatch_mm, layer_mm)
                self.keyhole_number[group] = pool.keyhole_number

    def __len__(self) -> int:
        return len(self.wall_mm)

    def _set_lattice_properties(
        self,
        lattice_type: LatticeType,
        indices: np.ndarray,
        settings: dict[str, np.ndarray],
        reference_pct: np.ndarray,
    ) -> None:
        compute_modulus_mpa = lattice_type.compute_ideal_modulus_mpa
        compute_yield_mpa = lattice_type.compute_ideal_yield_mpa
        density_pct = settings[DENSITY][indices].clip(1, 100)
        open_pct = np.minimum(density_pct, _MAX_OPEN_DENSITY_PCT)
        wall_mm = lattice_type.compute_mean_wall_mm(open_pct, settings[CELL][indices])
        self.is_sheet[indices] = lattice_type.is_sheet
        self.is_gyroid[indices] = lattice_type.surface == GYROID
        self.wall_mm[indices] = np.maximum(wall_mm, _TRACK_WIDTH_MM)
        self.wall_exponent[indices] = lattice_type.wall_exponent
        self.log_ideal_modulus[indices] = np.log(compute_modulus_mpa(density_pct))
        self.log_ideal_yield[indices] = np.log(compute_yield_mpa(density_pct))
        self.modulus_exponent[indices] = _compute_exponent(compute_modulus_mpa, open_pct)
        self.yield_exponent[indices] = _compute_exponent(compute_yield_mpa, open_pct)
        self.max_modulus_mpa[indices] = lattice_type.alloy.solid.modulus_mpa
        self.max_strength_mpa[indices] = lattice_type.alloy.most_strength_mpa
        self.reference_modulus_mpa[indices] = compute_modulus_mpa(
            reference_pct[indices].clip(1, 100)
        )


def _compute_exponent(
    curve: Callable[[np.ndarray], np.ndarray], density_pct: np.ndarray
) -> np.ndarray:
    """Return the slope of `curve` against density on logarithmic axes, by a secant."""
    return np.log(curve(_SECANT_RATIO * density_pct) / curve(density_pct)) / np.log(_SECANT_RATIO)
