"""The alloy, condition, strain method and build that a prediction is for, and their defaults."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import pandas as pd

from gyropt.core import (
    ALLOYS,
    CONDITION,
    CROSSHEAD,
    GYROID,
    MATERIAL,
    MODULUS,
    STRAIN_METHOD,
    SURFACE,
    SURFACES,
    TI64,
    Alloy,
    AlloyLike,
    InputError,
    Surface,
    format_names,
    normalize_name,
    parse_condition,
    parse_strain_method,
    resolve_alloy,
)


@dataclass(frozen=True)
class PredictionContext:
    """The inputs of a prediction besides its lab, lattice and settings.

    A field that is None defaults to that of the lab's tests. No `build` means a new build.
    """

    material: Alloy | None = None
    condition: str | None = None
    strain_method: str | None = None
    build: str | None = None

    @classmethod
    def parse(
        cls,
        material: AlloyLike | None = None,
        condition: str | None = None,
        strain_method: str | None = None,
        build: str | None = None,
    ) -> PredictionContext:
        """Return the context for the arguments of a public call, in canonical spelling."""
        return cls(
            None if material is None else resolve_alloy(material),
            None if condition is None else parse_condition(condition),
            None if strain_method is None else parse_strain_method(strain_method),
            None if build is None else str(build).strip(),
        )


def get_material_names(tests: pd.DataFrame) -> pd.Series:
    """Return each row's material. A missing one is Ti-6Al-4V."""
    return tests.get(MATERIAL, pd.Series(index=tests.index, dtype=object)).fillna(TI64.name)


def get_surface_names(tests: pd.DataFrame) -> pd.Series:
    """Return each row's surface. A missing one is the gyroid."""
    return tests.get(SURFACE, pd.Series(index=tests.index, dtype=object)).fillna(GYROID.name)


def get_conditions(tests: pd.DataFrame) -> list[str]:
    """Return the distinct conditions of `tests`, in order of appearance."""
    return list(tests[CONDITION].dropna().unique()) if CONDITION in tests else []


def select_default_material(lab_tests: pd.DataFrame) -> str:
    """Return the lab's alloy if it has tested exactly one, and otherwise Ti-6Al-4V."""
    names = get_material_names(lab_tests).unique()
    return names[0] if len(names) == 1 else TI64.name


def select_condition(lab_tests: pd.DataFrame, requested: str | None) -> str | None:
    """Return `requested` in the lab's spelling or, if it is None, the lab's only condition."""
    conditions = get_conditions(lab_tests)
    if requested is not None:
        key = normalize_name(requested)
        return next((name for name in conditions if normalize_name(name) == key), requested)
    if len(conditions) > 1:
        raise InputError(
            f"The lab's tests are in {len(conditions)} conditions, which may differ in strength: "
            f"{format_names(conditions)}.",
            "Choose the one that your part will be in.",
            CONDITION,
        )
    return conditions[0] if conditions else None


def select_default_strain_method(lab_tests: pd.DataFrame) -> str:
    """Return the most frequent method of the lab's moduli. Unknown and ties mean crosshead."""
    methods = lab_tests.get(STRAIN_METHOD, [None] * len(lab_tests))
    counts = Counter({CROSSHEAD: 0})
    counts.update(
        CROSSHEAD if pd.isna(method) else method
        for method in compress(methods, lab_tests[MODULUS].notna())
    )
    return max(counts, key=counts.__getitem__)


def substitute_definitions(
    rows: pd.DataFrame, definitions: Sequence[Alloy | Surface]
) -> pd.DataFrame:
    """Return `rows` with the names of user-defined alloys and surfaces replaced by the objects."""
    for column, cls, builtins in ((MATERIAL, Alloy, ALLOYS), (SURFACE, Surface, SURFACES)):
        by_name = {item.name: item for item in definitions if isinstance(item, cls)}
        by_name = {name: item for name, item in by_name.items() if item != builtins.get(name)}
        if by_name and column in rows:
            names = get_material_names(rows) if column == MATERIAL else rows[column]
            cells = names.astype(object)
            rows = rows.assign(**{column: cells.map(by_name).fillna(cells)})
    return rows
