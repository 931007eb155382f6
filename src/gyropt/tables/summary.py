"""`data`: the ranges that a table of tests covers, its gaps, and how its labs differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pandas as pd

from gyropt import __version__
from gyropt.core import (
    ARCHITECTURE,
    DENSITY,
    DOI,
    ENERGY,
    LAB,
    MODULUS,
    PROPERTIES,
    SETTINGS,
    SOURCE,
    SPECIMEN,
    YIELD,
    Alloy,
    Result,
    compute_energy_density_j_mm3,
)
from gyropt.tables.labs import compute_data_hash
from gyropt.tables.notes import describe_columns
from gyropt.tables.published import CAVEATS, CREDIT, is_published
from gyropt.tables.schema import RowStatus, is_ti64_gyroid
from gyropt.tables.sources import Tables
from gyropt.tables.table import TestTable, load_tests
from gyropt.tables.validation import compute_ideal_results_mpa

_MAX_GAP_COUNT = 3  # for each architecture
_MIN_GAP_RATIO = 1.2
_COMPLIANT_RIG_YIELD_STRAIN_PCT = 2  # twice the solid metal's


@dataclass(frozen=True, eq=False)
class DataSummary(Result):
    """The result of `data`.

    Attributes
    ----------
    tests
        Every valid test, of any lattice type.
    labs
        For each lab, its test counts and its median yield strain and test over ideal modulus.
    ranges, gaps
        The tested range of each column, and the widest gaps in energy density. Both cover only
        the Ti-6Al-4V gyroids.
    columns
        How each column of the user's tables was mapped.
    suspects, left_out
        The outliers, and the user's other rows that are not in `tests`, each with its `row`
        number and `reason`.
    notes
        Messages for the user.
    """

    tests: pd.DataFrame
    labs: pd.DataFrame
    ranges: pd.DataFrame
    gaps: pd.DataFrame
    columns: pd.DataFrame
    suspects: pd.DataFrame
    left_out: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def has_published(self) -> bool:
        return bool(is_published(self.tests).any())

    def get_contents(self) -> dict[str, Any]:
        return {
            "tests": len(self.tests),
            "architectures": self.tests[ARCHITECTURE].value_counts().to_dict(),
            "labs": self.labs,
            "ranges": self.ranges,
            "energy_gaps": self.gaps,
            "rows": self.tests,
            "columns": self.columns,
            "suspects": self.suspects,
            "left_out": self.left_out,
            "credit": CREDIT if self.has_published else None,
            "doubts": CAVEATS if self.has_published else {},
            "notes": self.notes,
            "data_hash": compute_data_hash(self.tests),
            "version": __version__,
        }


def data(
    tables: Tables = (),
    *,
    bundled: bool = True,
    alloys: Sequence[Alloy] = (),
    encoding: str | None = None,
) -> DataSummary:
    """Validate and summarise tables of tests.

    Parameters
    ----------
    tables
        Paths of CSV files or workbooks, or DataFrames.
    bundled
        Whether to include the published tests.
    alloys
        User-defined alloys that the rows may name.
    encoding
        The codec of text files that are not UTF-8. The default is detected.

    Returns
    -------
    DataSummary

    Raises
    ------
    InputError
        If a table cannot be read, a row is invalid, or there are no tests.
    """
    table = TestTable.read(tables, bundled=bundled, alloys=alloys, encoding=encoding)
    tests, notes = load_tests(table, all_materials=True), list(table.notes)
    ti64_gyroids = tests[is_ti64_gyroid(tests)]
    if len(other_tests := tests.drop(ti64_gyroids.index)):
        notes.append(
            f"The ranges and gaps leave out what is not a Ti-6Al-4V gyroid: {len(other_tests)} of "
            f"the {len(tests)} tests, from {', '.join(other_tests[LAB].unique())}."
        )
    labs = _summarize_labs(tests, table.alloys)
    is_compliant = ~labs["published"] & (labs["yield_strain_pct"] > _COMPLIANT_RIG_YIELD_STRAIN_PCT)
    if is_compliant.any():
        notes.append(
            f"A yield strain over {_COMPLIANT_RIG_YIELD_STRAIN_PCT} % suggests that the modulus "
            f"includes the rig's own flexing: {', '.join(labs[LAB][is_compliant])}."
        )
    columns = [
        (sheet.name, *description)
        for sheet in table.sheets
        for description in describe_columns(sheet.cells)
    ]
    unused_rows = _list_unused_rows(table)
    is_outlier = unused_rows["status"] == RowStatus.OUTLIER
    return DataSummary(
        tests=tests,
        labs=labs,
        ranges=_summarize_ranges(ti64_gyroids),
        gaps=_summarize_gaps(ti64_gyroids),
        columns=pd.DataFrame(columns, columns=["table", "header", "column", "read_as"]),
        suspects=unused_rows[is_outlier].drop(columns="status").reset_index(drop=True),
        left_out=unused_rows[~is_outlier].reset_index(drop=True),
        notes=tuple(notes),
    )


def find_energy_gaps(tests: pd.DataFrame, architecture: str) -> list[tuple[float, float]]:
    """Return (low, high) in J/mm³ for each pair of adjacent tests, by decreasing high / low."""
    energies = compute_energy_density_j_mm3(tests[tests[ARCHITECTURE] == architecture]).dropna()
    gaps = pairwise(sorted(set(energies.round(6).tolist())))
    return sorted(gaps, key=lambda gap: gap[0] / gap[1])


def _list_unused_rows(table: TestTable) -> pd.DataFrame:
    identifiers = table.rows.reindex(columns=[SOURCE, SPECIMEN]).to_numpy()
    rows = [
        (origin.row_number, *names, str(result.status), result.column or None, result.reason)
        for origin, names, result in zip(table.origins, identifiers, table.validations, strict=True)
        if origin and result.status != RowStatus.TESTED
    ]
    return pd.DataFrame(rows, columns=["row", SOURCE, SPECIMEN, "status", "column", "reason"])


def _summarize_labs(tests: pd.DataFrame, alloys: Mapping[str, Alloy]) -> pd.DataFrame:
    ideal_mpa = compute_ideal_results_mpa(tests, alloys, tests[DENSITY])[MODULUS]
    rows = pd.DataFrame(
        {
            LAB: tests[LAB],
            "is_sheet": tests[ARCHITECTURE] == "sheet",
            "is_network": tests[ARCHITECTURE] == "network",
            "ratio": tests[MODULUS] / ideal_mpa,
            "strain_pct": 100 * tests[YIELD] / tests[MODULUS],
            "published": is_published(tests),
            DOI: tests.get(DOI),
        }
    )
    return rows.groupby(LAB, sort=False, as_index=False).agg(
        sheet_tests=("is_sheet", "sum"),
        network_tests=("is_network", "sum"),
        test_over_ideal_modulus=("ratio", "median"),
        yield_strain_pct=("strain_pct", "median"),
        published=("published", "all"),
        doi=(DOI, "first"),
    )


def _summarize_ranges(tests: pd.DataFrame) -> pd.DataFrame:
    tests = tests.assign(**{ENERGY: compute_energy_density_j_mm3(tests)})
    rows = [
        (architecture, column, values.count(), *values.quantile([0, 0.5, 1]))
        for architecture, group in tests.groupby(ARCHITECTURE)
        for column, values in group[[*SETTINGS, ENERGY, *PROPERTIES]].items()
    ]
    # "least" and "most" are keys of the released JSON document.
    return pd.DataFrame(rows, columns=[ARCHITECTURE, "column", "known", "least", "median", "most"])


def _summarize_gaps(tests: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (architecture, low, high)
        for architecture in sorted(tests[ARCHITECTURE].unique())
        for low, high in find_energy_gaps(tests, architecture)[:_MAX_GAP_COUNT]
        if high / low >= _MIN_GAP_RATIO
    ]
    return pd.DataFrame(rows, columns=[ARCHITECTURE, "low_j_mm3", "high_j_mm3"])
