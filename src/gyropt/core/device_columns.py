"""The columns of a device test: what was measured, and what its design's simulation gave."""

from typing import NamedTuple

from gyropt.core import columns
from gyropt.core.load_modes import COMPRESSION, SHEAR, TORSION

PART_ID = "part_id"
"""A hash of the part's geometry."""
LOAD_ANGLE = "load_angle_deg"
CONTACT_AREA = "contact_area_mm2"
SIMULATED_SOLID_YIELD = "simulated_solid_yield_mpa"
SIMULATED_LATTICE = {
    columns.LATTICE_MODULUS: "simulated_lattice_modulus_mpa",
    columns.YIELD: "simulated_lattice_yield_mpa",
}
"""By lattice property, the column of the value that the simulation gave the core."""
ELASTICITIES = {columns.LATTICE_MODULUS: "stiffness_elasticity", columns.YIELD: "yield_elasticity"}
"""By lattice property, the column of d log(result) / d log(property). The solid's is 1 less it."""


class ModeColumns(NamedTuple):
    """The column names and the units of one standard load mode."""

    stiffness: str
    test_stiffness: str
    yield_load: str
    offset: str
    """The permanent travel that defines yield."""
    load_unit: str
    travel_unit: str

    def get_response(self, lattice_property: str) -> str:
        """Return the part's own response that depends on `lattice_property`."""
        return self.yield_load if lattice_property == columns.YIELD else self.stiffness

    def get_measured(self, lattice_property: str) -> str:
        """Return the column of a test's reading of that response."""
        return self.yield_load if lattice_property == columns.YIELD else self.test_stiffness

    def get_simulated(self, lattice_property: str) -> str:
        """Return the column of the simulated value of that response."""
        return f"simulated_{self.get_response(lattice_property)}"


MODE_COLUMNS = {
    COMPRESSION: ModeColumns(
        columns.STIFFNESS, columns.TEST_STIFFNESS, columns.YIELD_LOAD, "offset_mm", "kN", "mm"
    ),
    SHEAR: ModeColumns(
        columns.SHEAR_STIFFNESS,
        columns.SHEAR_TEST_STIFFNESS,
        columns.SHEAR_YIELD_LOAD,
        "offset_mm",
        "kN",
        "mm",
    ),
    TORSION: ModeColumns(
        columns.TORSIONAL_STIFFNESS,
        columns.TORSIONAL_TEST_STIFFNESS,
        columns.YIELD_TORQUE,
        "offset_deg",
        "N·m",
        "°",
    ),
}
DEVICE_RESULTS = [
    mode.get_measured(name) for mode in MODE_COLUMNS.values() for name in ELASTICITIES
]


def list_simulation_columns(mode: str) -> list[str]:
    """Return the numeric columns that a test in `mode` takes from its design."""
    return [
        *map(MODE_COLUMNS[mode].get_simulated, ELASTICITIES),
        *ELASTICITIES.values(),
        *SIMULATED_LATTICE.values(),
        SIMULATED_SOLID_YIELD,
        CONTACT_AREA,
        *([LOAD_ANGLE] if mode == SHEAR else []),
    ]


def format_test_name(mode: str, load_angle_deg: float) -> str:
    """Return a name such as "shear at 45°". Tests of one name share a fixture."""
    return f"{mode} at {load_angle_deg:z.3g}°" if mode == SHEAR else mode
