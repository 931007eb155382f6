"""Grouping of tests by lab and by build, and the hash that identifies a set of tests."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    BUILD,
    GYROID,
    LAB,
    MATERIAL,
    PROPERTIES,
    SETTINGS,
    SURFACE,
    TI64,
    InputError,
)
from gyropt.tables.published import is_published, load_published_tests
from gyropt.tables.schema import OPTIONAL_COLUMNS

NEW_LAB = "a new lab"
"""The display name of the lab None, which has no tests."""
_HASH_LENGTH = 12


def to_name_key(name: str) -> str:
    """Return a key that is equal for names that differ only in case, spaces or Unicode form."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def unify_spellings(names: pd.Series, known: Iterable[str] = ()) -> pd.Series:
    """Return each name as spelt in `known`, or else at its first occurrence. NaN stays NaN."""
    spellings: dict[str, str] = {}
    unique_names = names.dropna().unique()
    for name in [*known, *unique_names]:
        spelling = " ".join(unicodedata.normalize("NFC", name).split())
        spellings.setdefault(to_name_key(name), spelling)
    return names.map({name: spellings[to_name_key(name)] for name in unique_names}).astype(object)


def select_lab(
    tests: pd.DataFrame, requested: str | None = None, device_labs: Iterable[str] = ()
) -> str | None:
    """Return the lab to predict for.

    That is `requested` as spelt in `tests`, or by default the only lab among the user's tests.
    None stands for a new lab. Those of device tests are the default only if the user has no other.
    """
    device_labs = list(dict.fromkeys(device_labs))
    user_labs = list(tests.loc[~is_published(tests), LAB].unique()) or device_labs
    if requested is None:
        return user_labs[0] if len(user_labs) == 1 else None
    labs_by_key = {
        to_name_key(lab): lab for lab in [*user_labs, *device_labs, *tests[LAB].unique()]
    }
    if to_name_key(requested) not in labs_by_key:
        raise InputError(
            f"No test comes from the lab {requested!r}.",
            f"Add its tests, name no lab, or choose from: {', '.join(labs_by_key.values())}.",
            LAB,
        )
    return labs_by_key[to_name_key(requested)]


def resolve_labs(
    rows: pd.DataFrame, default: str | None = None, known: Iterable[str] = ()
) -> pd.Series:
    """Return each row's lab, or `default` for a missing one, spelt as in `known`."""
    labs = rows[LAB]
    if default is not None:
        labs = labs.astype(object).where(labs.notna(), default)
    return unify_spellings(labs, dict.fromkeys(known))


def compute_build_indices(tests: pd.DataFrame) -> np.ndarray:
    """Return each row's build index, shape (rows,), counted from 0 in order of appearance.

    Specimens of one build were printed together, so cross-validation must hold them out together.
    Rows of one lab share a build if they name the same one or, naming none, have equal settings.
    The published tests are the exception. The paper takes each as independent, although two
    studies repeat a setting, and scores compare with the paper's only if gyropt does the same.
    """
    keys = [
        index if key in _compute_published_build_keys() else key
        for index, key in enumerate(_compute_build_keys(tests))
    ]
    indices_by_key = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    return np.array([indices_by_key[key] for key in keys], int)


def compute_data_hash(tests: pd.DataFrame, columns: Sequence[str] = ()) -> str:
    """Return a truncated SHA-256 of `columns`, by default the inputs of a static model."""
    columns = columns or [LAB, ARCHITECTURE, *SETTINGS, *PROPERTIES, *OPTIONAL_COLUMNS]
    text = tests.reindex(columns=columns).to_csv(
        index=False, float_format="%.12g", lineterminator="\n"
    )
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:_HASH_LENGTH]


def _compute_build_keys(tests: pd.DataFrame) -> list[tuple]:
    columns = [LAB, BUILD, MATERIAL, SURFACE, ARCHITECTURE, *SETTINGS]
    cells = tests.reindex(columns=columns).to_numpy(object)
    return [
        (lab, alloy or TI64.name, surface or GYROID.name, *settings)
        if build is None
        else (lab, build)
        for lab, build, alloy, surface, *settings in np.where(pd.isna(cells), None, cells)
    ]


@cache
def _compute_published_build_keys() -> frozenset[tuple]:
    return frozenset(_compute_build_keys(load_published_tests()))
