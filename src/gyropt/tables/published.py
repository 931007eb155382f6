"""The 83 published compression tests that ship with gyropt."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from gyropt.core import (
    BUILD,
    CONDITION,
    GYROID,
    MEASURED_DENSITY,
    PROPERTIES,
    SETTINGS,
    SOURCE,
    STRAIN_METHOD,
    SURFACE,
)
from gyropt.tables.schema import PUBLISHED

CREDIT = (
    "The published tests are the work of the 21 studies named by their DOIs. A. Dawes gathered "
    "them in Appendix A of an MEng report at the University of Birmingham, the forerunner of "
    "doi:10.3390/jmmp10030092. gyropt ships that appendix's figures unaltered."
)
CAVEATS = {
    "Ataee 2018": "Secondary sources say that the metal is commercially pure titanium, so only "
    "evaluate and reproduce use these rows.",
    "Zhang 2020": "The study's title names a TiB composite. Whether these specimens held TiB has "
    "not been checked.",
    "Timercan 2023": "The laser power drops along with the density, although the study varied "
    "only porosity. This looks like a slip in copying.",
    "Ge 2020": "No other lab has so low a yield strain (0.6 %) or so high an energy density "
    "(667 J/mm³).",
    "Wang 2022": "The strengths come to about 1,200 MPa of solid metal, which suggests peak "
    "stress rather than yield.",
    "Every sheet": "All were built in 0.03 mm layers, so the effect of layer thickness on sheets "
    "is untested.",
    "Every study": "Densities are as designed, not as built, and each study defines yield in its "
    "own way.",
}


def load_published_tests() -> pd.DataFrame:
    """Return a copy of every published row, of any material, in the order of the source."""
    return _read_bundled_csv().copy()


@cache
def _read_bundled_csv() -> pd.DataFrame:
    with files(__package__).joinpath("gyroid_tests.csv").open("rb") as stream:
        tests = pd.read_csv(stream, dtype=dict.fromkeys(SETTINGS + PROPERTIES, float))
    missing = pd.Series(np.nan, tests.index, object)
    added_columns = {
        SURFACE: GYROID.name,
        **dict.fromkeys([CONDITION, STRAIN_METHOD, BUILD], missing),
        MEASURED_DENSITY: np.nan,
        PUBLISHED: True,
        SOURCE: [f"published row {index + 1}" for index in tests.index],
    }
    return tests.assign(**added_columns)


def is_published(tests: pd.DataFrame) -> pd.Series:
    """Return a mask of the bundled rows, as opposed to the user's."""
    return tests[PUBLISHED]
