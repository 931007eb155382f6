"""The melt pool of one laser track, in closed form. Sources: docs/printability.md."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gyropt.core import InputError, MeltingProperties

ROOM_TEMPERATURE_K = 298
DEEP_KEYHOLE_ABSORPTIVITY = 0.7
STABLE_KEYHOLE_NUMBER = 16  # above it the keyhole oscillates and leaves pores (Gan et al. 2021)
STABLE_SLENDERNESS = np.pi  # a longer liquid cylinder breaks into drops (Plateau–Rayleigh)


@dataclass(frozen=True)
class Laser:
    """A Gaussian laser beam.

    Parameters
    ----------
    spot_mm : float
        The 1/e² diameter, from 0.01 to 1.
    absorptivity : float, optional
        The fraction of the power that the metal absorbs, above 0 and at most 1. By default it
        rises with the depth of the keyhole, which traps light.

    Raises
    ------
    InputError
        If either is out of range.
    """

    spot_mm: float = 0.1
    absorptivity: float | None = None

    def __post_init__(self) -> None:
        if not 0.01 <= self.spot_mm <= 1:
            raise InputError(
                f"The laser's spot must be 0.01 to 1 mm across, not {self.spot_mm:g} mm.",
                "A bare length is in mm: write 0.08 or 80um.",
                "spot_mm",
            )
        if self.absorptivity is not None and not 0 < self.absorptivity <= 1:
            raise InputError(
                f"Absorptivity must be above 0 and at most 1, not {self.absorptivity:g}.",
                "Write a fraction, such as 0.48.",
                "absorptivity",
            )


DEFAULT_LASER: Laser = Laser()


@dataclass(frozen=True)
class MeltPool:
    """The melt pool of a fast beam. Its properties broadcast over the powers and speeds."""

    power_w: np.ndarray
    speed_mm_s: np.ndarray
    laser: Laser
    metal: MeltingProperties

    @cached_property
    def absorptivity(self) -> np.ndarray | float:
        return self.laser.absorptivity or np.maximum(
            self._keyhole_absorptivity, self.metal.flat_absorptivity
        )

    @cached_property
    def keyhole_number(self) -> np.ndarray:
        """The keyhole number Ke (Gan et al. 2021, Eq. 1)."""
        metal = self.metal
        diffusivity_mm2_s = metal.liquid_conductivity_w_mm_k / metal.liquid_heat_capacity_j_mm3_k
        peclet = self.speed_mm_s * self._radius_mm / diffusivity_mm2_s
        return self.absorptivity * self._normalized_energy * np.sqrt(peclet)

    @cached_property
    def length_mm(self) -> np.ndarray:
        """The length of liquid behind the beam, which is limited only by its conductivity."""
        conductance_w_mm = (
            2 * np.pi * self.metal.liquid_conductivity_w_mm_k * self._temperature_rise_k
        )
        return self.absorptivity * self.power_w / conductance_w_mm

    @cached_property
    def point_source_radius_mm(self) -> np.ndarray:
        """The radius of Rosenthal's semicircular section, from the solid's heat capacity."""
        absorbed_j_mm = self.absorptivity * self.power_w / self.speed_mm_s
        melting_j_mm3 = self.metal.solid_heat_capacity_j_mm3_k * self._temperature_rise_k
        fast_mm = np.sqrt(2 * absorbed_j_mm / (math.e * math.pi * melting_j_mm3))
        return np.minimum(fast_mm, self.length_mm)  # the limit for a stationary beam

    @cached_property
    def conduction_depth_mm(self) -> np.ndarray:
        """The depth under a beam of finite width, which flattens the same section area."""
        sigma_mm = self._radius_mm / 2
        return np.sqrt(np.hypot(self.point_source_radius_mm**2, sigma_mm**2) - sigma_mm**2)

    @cached_property
    def width_mm(self) -> np.ndarray:
        return 2 * self.point_source_radius_mm**2 / self.conduction_depth_mm

    @cached_property
    def depth_mm(self) -> np.ndarray:
        """The larger of the conduction depth and the keyhole's (Gan et al. 2021, Eq. 2)."""
        keyhole_mm = 0.4 * (self.keyhole_number - 1.4) * self._radius_mm
        return np.maximum(self.conduction_depth_mm, keyhole_mm)

    @property
    def slenderness(self) -> np.ndarray:
        """Length divided by width, for a point source.

        It rises with the absorbed power, so the default absorptivity here is the mean of a flat
        melt's and a deep keyhole's.
        """
        mean_absorptivity = (self.metal.flat_absorptivity + DEEP_KEYHOLE_ABSORPTIVITY) / 2
        pool = replace(
            self, laser=Laser(self.laser.spot_mm, self.laser.absorptivity or mean_absorptivity)
        )
        return pool.length_mm / (2 * pool.point_source_radius_mm)

    def compute_gap_number(self, hatch_mm: np.ndarray, layer_mm: np.ndarray) -> np.ndarray:
        """Return the lack-of-fusion number of Tang et al. 2017. Above 1, tracks leave gaps."""
        return (hatch_mm / self.width_mm) ** 2 + (layer_mm / self.depth_mm) ** 2

    def compute_fused_fraction(self, hatch_mm: np.ndarray, layer_mm: np.ndarray) -> np.ndarray:
        """Return the fraction of a layer that the half-elliptical tracks cover.

        It is 1 up to a gap number of 1. In units of the pool's size, it is the fraction of a
        rectangle that lies in the unit circle.
        """
        width, height = hatch_mm / self.width_mm, layer_mm / self.depth_mm
        bottom = np.minimum(height, 1)
        overlap = np.minimum(np.sqrt(np.maximum(1 - width**2, 0)), bottom)  # tracks meet above it
        area = width * overlap + _integrate_unit_circle(bottom) - _integrate_unit_circle(overlap)
        return area / (width * height)

    @property
    def _radius_mm(self) -> float:
        return self.laser.spot_mm / 2

    @property
    def _temperature_rise_k(self) -> float:
        return self.metal.liquidus_k - ROOM_TEMPERATURE_K

    @cached_property
    def _normalized_energy(self) -> np.ndarray:
        """The beam's energy divided by the heat that brings the metal under it to the liquidus."""
        heating_j_mm3 = np.pi * self.metal.liquid_heat_capacity_j_mm3_k * self._temperature_rise_k
        return self.power_w / (heating_j_mm3 * self.speed_mm_s * self._radius_mm**2)

    @cached_property
    def _keyhole_absorptivity(self) -> np.ndarray:
        """The fraction of the light that a keyhole absorbs (Gan et al. 2021, Eq. 6)."""
        flat = self.metal.flat_absorptivity
        return DEEP_KEYHOLE_ABSORPTIVITY * (1 - np.exp(-0.6 * flat * self._normalized_energy))


def _integrate_unit_circle(x: np.ndarray) -> np.ndarray:
    """Return ∫ √(1 − x²) dx from 0 to x."""
    return (x * np.sqrt(1 - x**2) + np.arcsin(x)) / 2
