"""The results of `curve`: each specimen's quantities and sizes, and statistics of replicates."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from gyropt import __version__
from gyropt.core import AREA, HEIGHT, MEASURED_SIZE_SOURCES, Result, SizeSource
from gyropt.curves.trace import Trace

GAUGE_LENGTH = "gauge_length_mm"
SIZE_LABELS = {
    AREA: ("area", "mm²"),
    HEIGHT: ("height", "mm"),
    GAUGE_LENGTH: ("gauge length", "mm"),
}
"""The label and the unit of each size, by argument name."""


@dataclass(frozen=True)
class Size:
    """One dimension of a specimen.

    Attributes
    ----------
    value : float
        In mm² for an area, else in mm.
    source : SizeSource
        Where the value comes from.
    is_used : bool
        Whether the stress or strain depends on it. False if the export's own stress or strain is
        used as logged, and for the height of a specimen that carries an extensometer.
    """

    value: float
    source: SizeSource
    is_used: bool = True

    @property
    def is_measured(self) -> bool:
        return self.source in MEASURED_SIZE_SOURCES


def select_unconfirmed_sizes(
    sizes: Mapping[str, Size], *, has_mass: bool = False
) -> dict[str, Size]:
    """Return the planned or assumed sizes that the results, or a density from a mass, depend on."""
    return {
        name: size
        for name, size in sizes.items()
        if not size.is_measured and (size.is_used or (has_mass and name != GAUGE_LENGTH))
    }


def format_sizes(sizes: Mapping[str, Size]) -> str:
    """Return text such as `the planned area (125.44 mm²) and the planned height (11.2 mm)`."""
    return " and ".join(
        f"the {size.source} {SIZE_LABELS[name][0]} ({size.value:.5g} {SIZE_LABELS[name][1]})"
        for name, size in sizes.items()
    )


@dataclass(frozen=True)
class Quantities:
    """The quantities of one curve, as docs/curves.md defines them. An undefined one is None.

    Attributes
    ----------
    toe_strain_pct : float or None
        From the first sample to the zero of the quasi-elastic line, the origin of all strains.
    window_mpa : (float, float) or None
        The stresses between which the modulus is fitted.
    doubts : tuple of str
        Warnings: reasons to inspect the curve before its results are used.
    reasons : dict
        Why each undefined quantity is undefined, by name.
    loading : Trace or None
        The curve that the quantities are computed from, without toe, slips or loops.
    """

    youngs_modulus_mpa: float | None = None
    yield_strength_mpa: float | None = None
    first_maximum_mpa: float | None = None
    first_maximum_strain_pct: float | None = None
    plateau_stress_mpa: float | None = None
    plateau_range_pct: tuple[float, float] | None = None
    plateau_end_strain_pct: float | None = None
    plateau_stress_20_40_mpa: float | None = None
    elastic_gradient_mpa: float | None = None
    unloading_modulus_mpa: float | None = None
    proof_strength_mpa: float | None = None
    energy_absorption_mj_m3: float | None = None
    energy_efficiency_pct: float | None = None
    energy_strain_pct: float | None = None
    toe_strain_pct: float | None = None
    window_mpa: tuple[float, float] | None = None
    doubts: tuple[str, ...] = ()
    reasons: dict[str, str] = field(default_factory=dict)
    loading: Trace | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class NamedTest(Result):
    """What identifies one test in an export.

    Attributes
    ----------
    specimen, other_names : str, tuple of str
        Its name, and the other names that the export gives it.
    file : Path
    curve_id : str
        A hash of its samples.
    points : int
        The number of load samples.
    """

    specimen: str
    other_names: tuple[str, ...]
    file: Path
    curve_id: str
    points: int

    @property
    def names(self) -> tuple[str, ...]:
        return self.specimen, *self.other_names


@dataclass(frozen=True, kw_only=True)
class Specimen(NamedTest, Quantities):
    """One compression test: its `Quantities`, and how its export was read.

    Attributes
    ----------
    height_mm : float or None
        The length that strain is computed over.
    volume_mm3 : float or None
        The volume of the whole specimen, pores included.
    sizes : dict of Size
        The area, height and gauge length that are known, each with its source.
    columns : dict
        How each column of the export is used.
    rig_corrected : bool
        True for any `strain_method` but the crosshead.
    window_given : bool
        Whether the caller chose the fitting window.
    design : str
        Its settings on a plan, as text.
    trace : Trace
        The samples, without the logger's artifacts and after any rig correction.
    """

    peak_stress_mpa: float
    peak_force_n: float | None
    area_mm2: float | None
    height_mm: float | None
    volume_mm3: float | None
    sizes: dict[str, Size]
    load_column: str
    travel_column: str
    columns: dict[str, str]
    strain_method: str
    rig_corrected: bool
    window_given: bool
    design: str = ""
    notes: tuple[str, ...]
    trace: Trace = field(repr=False, compare=False)

    def get_contents(self) -> dict[str, Any]:
        keys = ["specimen", *(f.name for f in fields(self) if f.compare)]
        sizes = {name: asdict(size) for name, size in self.sizes.items()}
        return {key: getattr(self, key) for key in keys} | {"file": str(self.file), "sizes": sizes}


@dataclass(frozen=True)
class Statistics:
    """Sample statistics (n − 1) of one quantity, over the specimens that define it."""

    count: int
    mean: float | None
    standard_deviation: float | None

    @property
    def variation_pct(self) -> float | None:
        """The coefficient of variation."""
        if self.standard_deviation is None or not self.mean:
            return None
        return 100 * self.standard_deviation / self.mean


@dataclass(frozen=True)
class Curves(Result):
    """The result of `curve`.

    Attributes
    ----------
    specimens : tuple of Specimen
        In the order of the files.
    """

    specimens: tuple[Specimen, ...]

    def group_replicates(self) -> dict[str, Curves]:
        """Return the specimens grouped by design and strain method, under a title naming both."""
        groups: dict[str, list[Specimen]] = {}
        for specimen in self.specimens:
            title = "; ".join(filter(None, [specimen.design, specimen.strain_method]))
            groups.setdefault(title, []).append(specimen)
        return {title: Curves(tuple(group)) for title, group in groups.items()}

    def statistics(self, quantity: str) -> Statistics:
        """Return the statistics of one quantity, with all specimens taken as replicates.

        Parameters
        ----------
        quantity : str
            An attribute of `Specimen`, such as `yield_strength_mpa`.

        Returns
        -------
        Statistics
            A curve that was read more than once counts once.
        """
        distinct = {specimen.curve_id: specimen for specimen in self.specimens}.values()
        values = [value for s in distinct if (value := getattr(s, quantity)) is not None]
        mean = float(np.mean(values)) if values else None
        deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
        return Statistics(len(values), mean, deviation)

    def get_contents(self) -> dict[str, Any]:
        return {"specimens": [s.get_contents() for s in self.specimens], "version": __version__}
