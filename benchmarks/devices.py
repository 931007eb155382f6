"""How well three device tests predict a changed design. The labs are SIMULATED, not measured.

A lab's truth comes from solves of each part over a grid of lattices and solid metals, and not from
the elasticities that gyropt stores. Each test is written as a machine's export, with a toe and
noise, and is read by `analyze_devices`.
"""

import tempfile
from dataclasses import dataclass
from itertools import product, starmap
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator
from simulated_labs import LAB_NAME, SimulatedLab
from timing import print_markdown

import gyropt
from gyropt.core.columns import (
    DENSITY,
    LAB,
    LATTICE_MODULUS,
    PROCESS,
    STRAIN_METHOD,
    YIELD,
)
from gyropt.core.device_columns import CONTACT_AREA, MODE_COLUMNS, format_test_name
from gyropt.core.load_modes import STANDARD_MODES, TORSION
from gyropt.models.devices.calibration import calibrate_devices
from gyropt.simulation.materials import PartMaterial

LAB_COUNT = 120
NEW_DEVICE_COUNT = 20
PROCESS_VALUES, CELL_MM = (250, 1000, 0.1, 0.03), 1.5
# The tested design, and then the changed one: size in mm, skin in mm, density in per cent.
CHANGES = [((6, 0.5, 35), (6, 0.8, 45)), (((6, 6, 6), 0.2, 30), ((7.5, 7.5, 6), 0.2, 38))]
# The lattice's modulus and strength over the ideal ones, and the solid's strength over the nominal.
SCALES = (0.55, 0.9, 1.5), (0.6, 1.2, 2.4), (0.85, 1.2)
NOMINAL_YIELD_MPA = 970
PROPERTIES = LATTICE_MODULUS, YIELD


@dataclass
class Device:
    """One design, with the solver's responses of its part by mode."""

    document: str
    row: pd.DataFrame
    reference: dict
    curves: dict
    ideal_mpa: np.ndarray
    log_responses: dict

    def compute_truth(self, mode, lattice_mpa, solid_modulus, solid_strength):
        """Return the stiffness and the yield load, for arrays of materials over nominal ones."""
        interpolate = RegularGridInterpolator(
            tuple(map(np.log, SCALES)),
            self.log_responses[mode],
            bounds_error=False,
            fill_value=None,
        )
        modulus, strength = (lattice_mpa / self.ideal_mpa).T
        # Every modulus, strength and result may be scaled by one factor.
        scales = np.array([modulus, strength, solid_strength]) / solid_modulus
        return solid_modulus * np.exp(interpolate(np.log(scales).T)).T


def build_device(size_mm, skin_mm, density_pct):
    """Design the part for a new lab, and solve it for each lattice and solid metal."""
    limits = gyropt.Limits(*PROCESS_VALUES, density_pct, CELL_MM, min_wall_mm=0.05)
    target = gyropt.Target(min_load_kn=0.1, load=list(STANDARD_MODES))
    shape = gyropt.Shape(size_mm, skin_mm=skin_mm)
    design = gyropt.design("sheet", target, limits, shape=shape, top=1)
    rating, log_responses = design.ratings[0], {}
    for case, response in rating.responses.items():
        coarse, values = response.coarse_solution, []
        previous = coarse
        for material in starmap(PartMaterial, product(*SCALES)):
            previous = coarse.model.solve(material, strength=True, previous=previous)
            converged = previous.values * response.values / coarse.values
            values.append(list(case.convert_values(converged).values()))
        log_responses[case.mode] = np.log(values).reshape(*map(len, SCALES), 2)
    lattice_type = rating.lattice.lattice_type
    ideal_mpa = [
        lattice_type.compute_ideal_modulus_mpa(density_pct),
        lattice_type.compute_ideal_yield_mpa(density_pct),
    ]
    return Device(
        design.to_json(),
        design.candidates,
        design.to_dict()["part_reference"],
        dict(rating.surrogate.curves),
        np.array(ideal_mpa, float),
        log_responses,
    )


class DeviceLab(SimulatedLab):
    """A simulated lab with solid metal and a fixture. Every second fixture is no linear spring."""

    def configure(self, tested, mode):
        rng, self.mode = self.rng, mode
        self.architecture, self.cell_mm = "sheet", CELL_MM
        self.process = dict(zip(PROCESS, PROCESS_VALUES, strict=True))
        self.solid_modulus = rng.uniform(0.92, 1.06)
        self.solid_strength = rng.uniform(830, 1150) / NOMINAL_YIELD_MPA
        self.solid_scatter, self.test_scatter = rng.uniform(0.005, 0.03, 2)
        self.model_error = rng.lognormal(0, 0.03, 2)
        cells = tested.reference["modes"][mode]
        part_stiffness = cells[MODE_COLUMNS[mode].get_simulated(LATTICE_MODULUS)]
        self.fixture_compliance = 30 ** rng.random() / 2 / part_stiffness
        self.reference_area_mm2 = cells[CONTACT_AREA]
        self.is_ideal = self.seed // (len(CHANGES) * len(STANDARD_MODES)) % 2 == 0
        self.seating = 1 if self.is_ideal else rng.uniform(0.8, 1)
        self.block_fraction = 0 if self.is_ideal else rng.uniform(0.2, 0.7)
        self.stiffening = 0 if self.is_ideal else rng.uniform(0.02, 0.08)

    def read_devices(self, device, builds=None):
        """Return each device's test stiffness and yield load; without `builds`, the median's."""
        rows = self.make_rows(np.repeat(device.row[DENSITY].iloc[0], len(builds or [0])))
        lattices = self.sample_specimens(rows, builds) if builds else self.compute_truth(rows)
        solid, test = np.ones(1), np.ones(2)
        if builds:
            solid = self.rng.lognormal(0, self.solid_scatter, max(builds) + 1)[builds]
            test = self.rng.lognormal(0, self.test_scatter, (2, len(builds)))
        stiffness, yield_load = device.compute_truth(
            self.mode,
            lattices[list(PROPERTIES)].to_numpy(),
            self.solid_modulus * solid**0.3,
            self.solid_strength * solid,
        )
        area_ratio = device.reference["modes"][self.mode][CONTACT_AREA] / self.reference_area_mm2
        indentation = area_ratio ** (-1.5 if self.mode == TORSION else -0.5)  # of a half-space
        fixture = self.fixture_compliance * (1 + self.block_fraction * (indentation - 1))
        stiffness = 1 / (1 / (self.seating * self.model_error[0] * stiffness) + fixture)
        return stiffness * test[0], self.model_error[1] * yield_load * test[1]

    def write_export(self, path, stiffness, yield_load, offset):
        """Write a curve with a seating toe, whose size `stiffening` sets, and a rounded knee."""
        loads = np.linspace(0, 1.22 * yield_load, 2000)
        toe = self.stiffening * (1 - np.exp(-loads / (0.06 * yield_load))) * yield_load / stiffness
        travel = loads / stiffness + toe + offset * (loads / yield_load) ** 14
        logged = np.linspace(0, travel[-1], 600)
        loads = np.interp(logged, travel, loads) + self.rng.normal(0, 0.001 * yield_load, 600)
        header = "Angle (deg),Torque (Nm)" if self.mode == TORSION else "Travel (mm),Force (kN)"
        np.savetxt(path, np.c_[logged, loads], "%.7g", ",", header=header, comments="")

    def test_devices(self, device):
        """Return the rows for three devices from one build."""
        offset = device.reference["modes"][self.mode][MODE_COLUMNS[self.mode].offset]
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "candidates.json").write_text(device.document)
            paths = [Path(directory, f"D{number}.csv") for number in range(3)]
            for path, *readings in zip(paths, *self.read_devices(device, [0] * 3), strict=True):
                self.write_export(path, *readings, offset)
            curves = gyropt.analyze_devices(paths, directory, load=self.mode)
        cells = curves.design.get_cells(self.mode) | {LAB: LAB_NAME}
        return pd.DataFrame(
            cells | {test.columns.get_measured(name): v for name, v in test.readings.items()}
            for test in curves.specimens
        )


def predict_device(calibration, device, mode, name):
    """Return what `design` gives for one reading, with the grid in place of its solve."""
    row, cells = device.row.assign(**{LAB: LAB_NAME}), device.reference["modes"][mode]
    jacobians = calibration.linearize(row)
    prediction = calibration.predictor.predict(row, with_intervals=False)
    medians_mpa = prediction.to_columns(prediction.median)
    lattice_mpa = np.column_stack([medians_mpa[key] for key in PROPERTIES])
    simulated = device.compute_truth(mode, lattice_mpa, 1, np.ones(1))[PROPERTIES.index(name)]
    curve = device.curves[MODE_COLUMNS[mode].get_response(name)]
    return calibration.predict(
        name,
        format_test_name(mode, 45),
        simulated,
        curve.compute_elasticity(medians_mpa[name]),
        jacobians[name],
        curve.error,
        None if name == YIELD else cells[CONTACT_AREA],
    )


def run_trial(pairs, seed):
    """Return a record of errors and coverage for one lab, without and with coupons."""
    (tested, changed), lab = pairs[seed % len(pairs)], DeviceLab(seed)
    mode = STANDARD_MODES[seed // len(pairs) % len(STANDARD_MODES)]
    lab.configure(tested, mode)
    devices = lab.test_devices(tested).assign(youngs_modulus_mpa=np.nan)
    coupon_rows = lab.make_rows([25, 35, 45], **{STRAIN_METHOD: "extensometer"})
    coupons = lab.simulate_tests(coupon_rows, [0, 1, 2])
    truths, records = lab.read_devices(changed), []
    new_readings = lab.read_devices(changed, list(range(NEW_DEVICE_COUNT)))
    for tables in [devices], [coupons, devices]:
        calibration = calibrate_devices(gyropt.learn(tables))
        record = {"coupons": 3 * (len(tables) - 1), "mode": mode, "is_ideal": lab.is_ideal}
        for name, truth, readings in zip(PROPERTIES, truths, new_readings, strict=True):
            predicted = predict_device(calibration, changed, mode, name)
            record[f"{name} error"] = abs(predicted.median[0] / truth[0] - 1)
            record[f"{name} inside"] = predicted.compute_interval().contains(readings).mean()
        [fixture] = calibration.fixtures.values()
        record["fixture inside"] = fixture.contains(1 / lab.fixture_compliance)
        record["solid inside"] = calibration.strength_scatter.contains(lab.solid_strength)
        columns = MODE_COLUMNS[mode]
        simulated = changed.reference["modes"][mode][columns.get_simulated(YIELD)]
        records.append(record | {"error before": abs(simulated / truths[1][0] - 1)})
    return records


def print_scores(pairs):
    records = pd.DataFrame(record for seed in range(LAB_COUNT) for record in run_trial(pairs, seed))
    alone = records[records["coupons"] == 0]
    groups = {
        "No coupons": alone,
        **dict(list(alone.groupby("mode"))),
        "ideal fixtures": alone[alone["is_ideal"]],
        "other fixtures": alone[~alone["is_ideal"]],
        "Three coupons too": records[records["coupons"] > 0],
    }
    table = []
    for title, group in groups.items():
        errors, inside = (
            group[[f"{name} {score}" for name in PROPERTIES]] for score in ("error", "inside")
        )
        materials = group[["fixture inside", "solid inside"]].mean()
        scores = errors.median(), (errors <= 0.05).mean(), inside.mean(), materials
        table.append([title, *(" / ".join(f"{100 * v:.1f}" for v in pair) for pair in scores)])
    header = ["Median error", "Labs within 5 %", "Inside the interval", "Fixture / solid inside"]
    print_markdown([f"{LAB_COUNT} simulated labs, %: stiffness / yield", *header], table)
    print(f"Median error in yield before any test: {100 * alone['error before'].median():.1f} %")


def build_pairs():
    return [tuple(build_device(*design) for design in pair) for pair in CHANGES]


if __name__ == "__main__":
    print_scores(build_pairs())
