"""Simulated labs whose true lattices are known. Nothing here is a measurement.

Their walls, process window and rig follow other formulae than the model's.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gyropt.core.columns import (
    ARCHITECTURE,
    CELL,
    CONDITION,
    DENSITY,
    HATCH,
    LAB,
    LATTICE_MODULUS,
    LAYER,
    MEASURED_DENSITY,
    MODULUS,
    POWER,
    SPEED,
    STRAIN_METHOD,
    YIELD,
    compute_energy_density_j_mm3,
)
from gyropt.physics.ideal import ideal_modulus_mpa, ideal_yield_mpa

GYROID_AREA = 3.09  # of one cell, over the square of its size
LAB_NAME = "Lab A"  # a row that says "simulated" would be left out
SPECIMEN_SCATTER = 0.02


@dataclass
class SimulatedLab:
    seed: int

    def __post_init__(self):
        rng = self.rng = np.random.default_rng(self.seed)
        self.architecture = ("sheet", "network")[self.seed % 2]
        self.process = {POWER: rng.uniform(200, 300), SPEED: rng.uniform(800, 1200)}
        self.process |= {HATCH: 0.1, LAYER: 0.03}
        self.cell_mm = rng.uniform(2, 4)
        self.skin_mm = rng.uniform(-0.01, 0.04)  # on every face of the metal
        self.loaded_skin_fraction = rng.uniform(0.3, 0.9)
        self.stiffness, self.strength = rng.uniform(0.65, 1), rng.lognormal(0.1, 0.25)
        self.extra_exponent = rng.normal(0, 0.04)
        self.optimal_j_mm3, self.energy_sensitivity = rng.uniform(60, 110), rng.uniform(0, 0.15)
        self.rig_mpa = 6_000 * 20 ** rng.random()
        self.seating = min(rng.uniform(0.8, 1.3), 1)  # two rigs in five also scale the reading
        self.build_scatter = rng.uniform(0.01, 0.05)
        self.strength_after_hip = rng.uniform(0.75, 0.95)

    def make_rows(self, density_pct, **columns):
        defaults = {LAB: LAB_NAME, ARCHITECTURE: self.architecture, CELL: self.cell_mm}
        return pd.DataFrame(defaults | self.process | {DENSITY: density_pct} | columns)

    def compute_truth(self, rows):
        """Return the printed density, lattice modulus and yield strength, without scatter."""
        drawn_fraction = rows[DENSITY].to_numpy(float) / 100
        faces = (
            2
            if self.architecture == "sheet"
            else (4 * drawn_fraction * (1 - drawn_fraction)) ** 0.45
        )
        added_fraction = self.skin_mm * faces * GYROID_AREA / rows[CELL].to_numpy(float)
        loaded_pct = 100 * (drawn_fraction + self.loaded_skin_fraction * added_fraction)
        log_energy_ratio = np.log(
            compute_energy_density_j_mm3(rows).to_numpy(float) / self.optimal_j_mm3
        )
        integrity = (
            np.exp(-self.energy_sensitivity * log_energy_ratio**2)
            * (drawn_fraction / 0.3) ** self.extra_exponent
        )
        treatment_factor = np.where(rows.get(CONDITION, "") == "HIP", self.strength_after_hip, 1)
        modulus_mpa = self.stiffness * ideal_modulus_mpa(self.architecture, loaded_pct)
        yield_mpa = (
            self.strength * treatment_factor * ideal_yield_mpa(self.architecture, loaded_pct)
        )
        truth = {LATTICE_MODULUS: integrity * modulus_mpa, YIELD: integrity * yield_mpa}
        return pd.DataFrame(truth | {MEASURED_DENSITY: 100 * (drawn_fraction + added_fraction)})

    def sample_specimens(self, rows, builds):
        """Return one specimen of each row. Those with equal `builds` share a plate."""
        build_factor = self.rng.lognormal(0, self.build_scatter, max(builds) + 1)[builds, None]
        scatter = self.rng.lognormal(0, SPECIMEN_SCATTER, (len(rows), 3))
        return self.compute_truth(rows) * (build_factor * scatter) ** np.array([1, 1, 0.3])

    def simulate_tests(self, rows, builds, *, is_weighed=False):
        """Return `rows` with the readings of a test of one specimen each."""
        specimens = self.sample_specimens(rows, builds)
        lattice_mpa = specimens.pop(LATTICE_MODULUS)
        crosshead_mpa = 1 / (1 / (self.seating * lattice_mpa) + 1 / self.rig_mpa)
        specimens[MODULUS] = crosshead_mpa.where(rows[STRAIN_METHOD] == "crosshead", lattice_mpa)
        return rows.join(specimens if is_weighed else specimens.drop(columns=MEASURED_DENSITY))
