"""Compliance correction: the rig's deflection under load, which crosshead travel includes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gyropt.core import InputError
from gyropt.curves.exports import ReadOptions, read_export
from gyropt.curves.preprocessing import orient_compression
from gyropt.curves.results import Quantities
from gyropt.curves.trace import Trace

_MAX_RIG_FRACTION = 0.95  # of the elastic travel; the corrected modulus would be mostly rig error
_FORCE_BIN_COUNT = 50  # whose means smooth the noise of a measured rig curve


@dataclass(frozen=True, eq=False)
class Rig:
    """The rig's travel against force: interpolated, and extrapolated with its final compliance."""

    force_n: np.ndarray
    travel_mm: np.ndarray

    @classmethod
    def from_stiffness(cls, stiffness_n_mm: float) -> Rig:
        return cls(np.array([0, stiffness_n_mm]), np.array([0.0, 1.0]))

    def compute_deflection_mm(self, force_n: np.ndarray) -> np.ndarray:
        upper_third = slice(min(len(self.force_n) * 2 // 3, len(self.force_n) - 2), None)
        compliance_mm_n = np.polyfit(self.force_n[upper_third], self.travel_mm[upper_third], 1)[0]
        excess_n = force_n - np.clip(force_n, self.force_n[0], self.force_n[-1])
        return np.interp(force_n, self.force_n, self.travel_mm) + compliance_mm_n * excess_n

    def subtract_deflection(
        self, trace: Trace, uncorrected: Quantities, area_mm2: float, height_mm: float
    ) -> Trace:
        """Return `trace` without the rig's deflection. `uncorrected` holds its quantities."""
        if uncorrected.window_mpa and uncorrected.youngs_modulus_mpa:
            window_mpa = np.array(uncorrected.window_mpa)
            travel_mm = np.ptp(window_mpa) / uncorrected.youngs_modulus_mpa * height_mm
            fraction = np.ptp(self.compute_deflection_mm(window_mpa * area_mm2)) / travel_mm
            if fraction > _MAX_RIG_FRACTION:
                raise InputError(
                    f"The rig would account for {100 * fraction:,.0f} % of the elastic travel; "
                    f"the limit is {100 * _MAX_RIG_FRACTION:g} %.",
                    "Check its curve, or its stiffness: that is in N/mm unless a unit follows, "
                    "as in 200kN/mm.",
                    ["rig_stiffness_n_mm", "rig_curve"],
                )
        rig_strain = self.compute_deflection_mm(trace.stress_mpa * area_mm2) / height_mm
        return Trace(trace.strain - rig_strain, trace.stress_mpa)


def read_rig(path: Path, options: ReadOptions) -> Rig:
    """Return the rig from the export of a platen-on-platen test, with no specimen."""
    log, *other_logs = read_export(path, options)
    force, travel = log.load.measured, log.travels[-1].measured  # the crosshead's, if it has both
    if other_logs or not force or not travel:
        raise InputError(
            f"{path.name} is not one curve of force and travel.",
            "Export one test of platen on platen.",
            "rig_curve",
        )
    is_finite = np.isfinite(travel.values + force.values)
    points = _average_by_force(travel.values[is_finite], force.values[is_finite])
    if len(points) < 3 or points[-1][1] <= points[0][1]:
        raise InputError(f"Force and travel do not rise together in {path.name}.", "", "rig_curve")
    return Rig(*np.transpose(points))


def _average_by_force(travel: np.ndarray, force: np.ndarray) -> list[tuple[float, float]]:
    """Return the mean (force, travel) per bin up to the peak. Bin 0, before contact, is omitted."""
    if not len(force):
        return []
    travel, force = orient_compression(travel, force)
    end = np.argmax(force) + 1
    travel, force = travel[:end], force[:end]
    bins = np.floor(_FORCE_BIN_COUNT * force / (force.max() or np.nan))
    return [(force[bins == i].mean(), travel[bins == i].mean()) for i in np.unique(bins[bins > 0])]
