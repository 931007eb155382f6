"""Write SIMULATED machine exports, for trying `gyropt curve`.

No specimen was tested. The curves are drawn from a formula to resemble Ti-6Al-4V coupons: sheet
gyroids near 30 % density, in implant/ networks near 19 %, and in cage/ the tutorial's networks.
Those in framed_cube/ resemble whole devices on a fixture, made by the design in that directory.
Usage: python simulate_exports.py [DIRECTORY]
"""

import sys
from pathlib import Path

import numpy as np

SPEED_MM_S = 0.015
COUPONS = {  # modulus and yield strength in MPa, and the cube's side in mm
    "S01.csv": (3050.0, 172.0, 15.0),
    "S02.csv": (2870.0, 164.0, 15.0),
    "implant/S01.csv": (1680.0, 51.0, 9.6),
    "implant/S02.csv": (1590.0, 48.0, 9.6),
    "cage/S01.csv": (4290.0, 96.0, 11.2),  # a lattice of 6.3 GPa, on a rig of 150 kN/mm
    "cage/S02.csv": (4200.0, 93.0, 11.2),
    "cage/S03.csv": (4350.0, 98.0, 11.2),
}
DEVICES = {  # the header, and in its units the stiffness, the yield load and the yield offset
    "framed_cube/C1.csv": ("Displacement (mm),Force (kN)", 50.0, 17.2, 0.012),
    "framed_cube/C2.csv": ("Displacement (mm),Force (kN)", 51.0, 17.6, 0.012),
    "framed_cube/C3.csv": ("Displacement (mm),Force (kN)", 49.3, 17.0, 0.012),
    "framed_cube/T1.csv": ("Angle (deg),Torque (Nm)", 3.2, 22.5, 0.162),
}
TITLE = "SIMULATED by simulate_exports.py: not a measurement"


def compute_lattice_curve(modulus_mpa: float, yield_mpa: float) -> tuple[np.ndarray, np.ndarray]:
    """Return strain and stress: toe, rounded knee, first peak, layer collapse, densification."""
    peak_mpa = 1.15 * yield_mpa
    rise_mpa = np.linspace(0, peak_mpa, 500)
    toe_mpa = 0.15 * yield_mpa
    toe_strain = (
        np.where(rise_mpa < toe_mpa, 2 * np.sqrt(rise_mpa * toe_mpa) - rise_mpa, toe_mpa)
        / modulus_mpa
    )
    rise_strain = toe_strain + rise_mpa / modulus_mpa + 0.002 * (rise_mpa / yield_mpa) ** 16

    post_peak_strain = np.linspace(0, 0.7, 2000)[1:]
    layers = (0.08 + 0.17 * np.exp(-post_peak_strain / 0.08)) * np.cos(
        2 * np.pi * post_peak_strain / 0.11
    )
    collapse_mpa = peak_mpa * (0.75 + layers + 0.9 * (post_peak_strain / 0.6) ** 7)
    return np.r_[rise_strain, rise_strain[-1] + post_peak_strain], np.r_[rise_mpa, collapse_mpa]


def format_export(
    name: str,
    modulus_mpa: float,
    yield_mpa: float,
    point_count: int,
    seed: int,
    side_mm: float = 15.0,
) -> str:
    """Return the text of one export, with force and crosshead travel."""
    rng = np.random.default_rng(seed)
    travel_mm = np.linspace(0, 0.68 * side_mm, point_count)
    stress_mpa = np.interp(
        travel_mm / side_mm - 0.004, *compute_lattice_curve(modulus_mpa, yield_mpa)
    )
    force_kn = side_mm**2 * (stress_mpa + rng.normal(0, 1 / 9, point_count)) / 1000
    preamble = [
        TITLE,
        f"Specimen name,{name}",
        f"Area,{side_mm**2:g},mm^2",
        f"Height,{side_mm:g},mm",
        "",
        "Time,Crosshead,Force",
        "(s),(mm),(kN)",
    ]
    rows = zip(travel_mm / SPEED_MM_S, travel_mm, force_kn, strict=True)
    return "\n".join([*preamble, *(f"{t:.2f},{x:.5f},{f:.3f}" for t, x, f in rows), ""])


def format_device_export(
    header: str, stiffness: float, yield_load: float, offset: float, seed: int
) -> str:
    """Return the text of one device's export, with a toe and a rounded knee."""
    loads = np.linspace(0, 1.25 * yield_load, 300)
    toe = 0.03 * yield_load / stiffness * (1 - np.exp(-20 * loads / yield_load))
    travel = toe + loads / stiffness + offset * (loads / yield_load) ** 14
    loads += np.random.default_rng(seed).normal(0, 0.0005 * yield_load, len(loads))
    rows = (f"{x:.5f},{load:.3f}" for x, load in zip(travel, loads, strict=True))
    return "\n".join([TITLE, header, *rows, ""])


if __name__ == "__main__":
    directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for seed, (name, (modulus_mpa, yield_mpa, side_mm)) in enumerate(COUPONS.items()):
        path = directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(format_export(path.stem, modulus_mpa, yield_mpa, 681, seed, side_mm))
    for seed, (name, device) in enumerate(DEVICES.items()):
        path = directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(format_device_export(*device, seed))
