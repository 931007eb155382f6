"""SIMULATED compression tests of known modulus and yield strength, with optional artifacts.

No specimen was tested. The knee, the toe, the post-peak response, the sampling and the noise are
each drawn from several formulae, and the analysis assumes none of them.
"""

from dataclasses import dataclass

import numpy as np

from gyropt.curves.preprocessing import orient_compression, remove_artifacts
from gyropt.curves.quantities import compute_quantities
from gyropt.curves.trace import Trace

ARTIFACTS = (
    "slip",
    "pop-ins",
    "late pop-in",
    "long toe",
    "steep start",
    "few points",
    "coarse load",
    "re-zeroed",
    "spikes",
    "heavy noise",
)
OFFSET = 0.002


@dataclass(frozen=True)
class SimulatedTest:
    trace: Trace
    modulus_mpa: float
    yield_mpa: float
    peak_mpa: float

    def compute_errors(self) -> tuple[np.ndarray, bool]:
        """Return the errors of modulus, yield and peak in per cent, and whether gyropt warns."""
        oriented = Trace(*orient_compression(self.trace.strain, self.trace.stress_mpa))
        quantities = compute_quantities(remove_artifacts(oriented)[0])
        values = [
            quantities.youngs_modulus_mpa,
            quantities.yield_strength_mpa,
            quantities.first_maximum_mpa,
        ]
        ratios = np.array(values, float) / [self.modulus_mpa, self.yield_mpa, self.peak_mpa]
        return 100 * np.abs(ratios - 1), bool(quantities.doubts)


def simulate_test(rng: np.random.Generator, *artifacts: str) -> SimulatedTest:
    """Return a random test that has each of `artifacts`, which are names in `ARTIFACTS`."""
    modulus_mpa = np.exp(rng.uniform(np.log(800), np.log(25_000)))
    yield_strain = np.exp(rng.uniform(np.log(0.007), np.log(0.05)))
    # Stress is in yield strengths until the end.
    plastic, stress = _sample_hardening_curve(rng)
    peak = stress[-1]
    toe = rng.uniform(0.4, 0.8) if "long toe" in artifacts else rng.uniform(0.01, 0.3)
    strain = plastic + yield_strain * (stress + _sample_toe_strain(rng, stress, toe))
    if "steep start" in artifacts:
        kink = stress.clip(max=rng.uniform(0.02, 0.3))
        strain = yield_strain * (stress - rng.uniform(0.5, 0.9) * kink) + plastic
    if "slip" in artifacts:
        strain = strain + rng.uniform(0.001, 0.015) * _sample_ramp(
            stress, rng.uniform(0.15, 0.9), rng
        )
    post_peak_strain, collapse = _sample_collapse(rng, rng.choice([0.06, 0.3, 0.6]))
    strain, stress = np.r_[strain, strain[-1] + post_peak_strain], np.r_[stress, peak * collapse]
    pop_levels = [*rng.uniform(0.15, 0.9, rng.integers(1, 5))] if "pop-ins" in artifacts else []
    pop_levels += [rng.uniform(1, peak)] if "late pop-in" in artifacts else []
    for level in sorted(pop_levels, reverse=True):
        strain, stress = _insert_pop_in(
            strain, stress, level, rng.uniform(0.02, 0.15), yield_strain
        )

    rise_point_count = rng.uniform(1, 8) if "few points" in artifacts else 15 * 40 ** rng.uniform()
    sample_strain = np.arange(-rng.uniform(0, 0.02), strain[-1], yield_strain / rise_point_count)
    noise = rng.uniform(0.01, 0.04) if "heavy noise" in artifacts else rng.uniform(0, 0.006)
    load = np.interp(sample_strain, strain, stress) + rng.normal(0, noise, len(sample_strain))
    load += rng.uniform(0, 0.002) * np.sin(
        sample_strain / yield_strain * rng.uniform(10, 100)
    )  # screw ripple
    travel = sample_strain + rng.normal(0, rng.uniform(0, 0.002) * yield_strain, len(sample_strain))
    if "coarse load" in artifacts:
        resolution = rng.uniform(0.02, 0.1)
        load = resolution * np.round(load / resolution + rng.normal(0, 0.2, len(sample_strain)))
    if "re-zeroed" in artifacts:
        index = np.argmax(load > rng.uniform(0.03, 0.6))
        travel[:index] += rng.choice([0, rng.uniform(-0.5, 0.5)])
        travel[index:] -= travel[index]
    if "spikes" in artifacts:
        for channel, scale in (load, 1), (travel, 0.1):
            channel[rng.integers(np.argmax(load > 1) + 1)] += scale * rng.uniform(-1, 1)
    yield_mpa = modulus_mpa * yield_strain
    return SimulatedTest(Trace(travel, yield_mpa * load), modulus_mpa, yield_mpa, peak * yield_mpa)


def _sample_hardening_curve(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return plastic strain and stress up to the peak. Each knee passes through (0.2 %, 1)."""
    plastic = np.r_[np.zeros(500), np.geomspace(1e-9, rng.uniform(0.008, 0.04), 2000)]
    x, limit = plastic[500:] / OFFSET, rng.uniform(0.65, 0.95)
    rate = rng.uniform(0.7, 2)
    knees = [
        x ** (1 / rng.uniform(8, 40)),  # Ramberg–Osgood
        limit + (1 - limit) * x ** rng.uniform(0.25, 0.5),  # Ludwik
        limit + (1 - limit) * np.expm1(-rate * x) / np.expm1(-rate),  # Voce
        1 + rng.uniform(0.001, 0.02) * (x - 1),  # bilinear
    ]
    knee = knees[rng.integers(len(knees))]
    stress = np.r_[np.linspace(0, knee[0], 500, endpoint=False), knee]
    return plastic[stress < 1.4], stress[stress < 1.4]


def _sample_toe_strain(rng: np.random.Generator, stress: np.ndarray, toe: float) -> np.ndarray:
    """Return the toe's extra strain, in yield strains. It saturates near the stress `toe`."""
    x, compliance = (stress / toe).clip(max=1), rng.uniform(0.5, 4)
    toes = [
        2 * np.sqrt(x) - x,  # a face that is not parallel
        compliance * x,  # a soft layer that closes
        compliance * (x - x**2 / 2),
        compliance * -np.expm1(-4 * stress / toe) / 2,  # asperities that flatten
    ]
    return toe * toes[rng.integers(len(toes))]


def _sample_collapse(rng: np.random.Generator, max_strain: float) -> tuple[np.ndarray, np.ndarray]:
    """Return strain after the peak, and stress over peak: layer collapse, fracture or softening."""
    post_peak_strain = np.linspace(0, max_strain, 3000)[1:]
    depth, wave = (
        rng.uniform(0.1, 0.3),
        np.cos(2 * np.pi * post_peak_strain / rng.uniform(0.06, 0.15)),
    )
    shapes = [
        1 - depth + depth * wave * np.exp(-post_peak_strain / 0.3),
        np.where(post_peak_strain < 0.003, 1, 0.35 - 0.2 * wave),
        1 + depth * np.expm1(-post_peak_strain / 0.03),
    ]
    return post_peak_strain, shapes[rng.integers(len(shapes))] + rng.uniform(0, 4) * (
        post_peak_strain / 0.6
    ) ** 6


def _sample_ramp(stress: np.ndarray, level: float, rng: np.random.Generator) -> np.ndarray:
    """Return a step from 0 to 1 at the stress `level`, abrupt or over a small stress range."""
    return ((stress - level) / rng.choice([1e-6, 0.01, 0.04])).clip(0, 1)


def _insert_pop_in(
    strain: np.ndarray, stress: np.ndarray, level: float, drop: float, yield_strain: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the curve with an abrupt stress drop at `level`, followed by elastic reloading."""
    index = int(np.argmax(stress >= level))
    shifted_strain = strain[index:] + drop * yield_strain
    return (
        np.r_[strain[: index + 1], strain[index] + 1e-9, shifted_strain],
        np.r_[stress[: index + 1], stress[index] - drop, stress[index:]],
    )
