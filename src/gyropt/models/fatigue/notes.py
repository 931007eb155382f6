"""Messages on what a fatigue curve rests on, and where it is extrapolated."""

from collections.abc import Iterator

import numpy as np

from gyropt.core import CYCLES, RUNOUT, STRESS_RATIO, format_names
from gyropt.models.fatigue.prior import load_fatigue_prior
from gyropt.models.fatigue.request import CurveSelection

_MIN_ELASTIC_CYCLES = 1e4  # at shorter lives the metal yields in every cycle
_MAX_EXTRAPOLATION_FACTOR = 10  # beyond the longest test
_MAX_PUBLISHED_STRESS_RATIO = 0.5


def iter_curve_notes(selection: CurveSelection, cycles: np.ndarray) -> Iterator[str]:
    """Yield the notes on the tables, and on the curve at the lives `cycles`."""
    yield from selection.predictor.notes
    yield from _iter_evidence_notes(selection)
    yield from _iter_stress_ratio_notes(selection)
    tests, cycles = selection.curve.tests, cycles[np.isfinite(cycles)]
    if (cycles < _MIN_ELASTIC_CYCLES).any():
        yield f"Under {_MIN_ELASTIC_CYCLES:,.0f} cycles the metal yields, which the model ignores."
    if len(tests) and (cycles > _MAX_EXTRAPOLATION_FACTOR * tests[CYCLES].max()).any():
        yield f"This extrapolates beyond the longest test, of {tests[CYCLES].max():,.0f} cycles."
    if not selection.is_device and len(selection.predictor.devices):
        yield "Device tests are not used here. For their curve, name a device or a load mode."
    yield "Estimates guide tests and rank designs. They do not qualify an implant."


def _iter_evidence_notes(selection: CurveSelection) -> Iterator[str]:
    tests, static = selection.curve.tests, selection.static_strength_mpa
    if selection.is_untested and static:
        yield (
            "This rests on no test: no published table supports a lattice's fatigue strength. It "
            f"is a wide fraction of the static yield strength, {static.median:.3g} MPa."
        )
    elif tests.empty:
        yield "Your lab has no test of this material, so this rests on published tests alone."
    elif selection.direct_tests.empty:
        yield "No test is of exactly this specimen and stress ratio; related ones are converted."
    if len(tests) and tests[RUNOUT].all():
        yield "Every test is a run-out, so only the prior limits the strength from above."
    if not selection.has_prior:
        yield "With no prior, this is a straight line through the tests, with no knee."


def _iter_stress_ratio_notes(selection: CurveSelection) -> Iterator[str]:
    ratio, tested = selection.stress_ratio, selection.curve.tests[STRESS_RATIO].unique()
    if selection.has_prior and (others := [f"{value:g}" for value in tested if value != ratio]):
        yield (
            f"Tests at a stress ratio of {format_names(others)} are converted to {ratio:g} by "
            f"Walker's rule (exponent {load_fatigue_prior().walker_exponent:.2f} before your "
            "tests), and the interval allows for it."
        )
    if ratio > 1 or (tested > 1).any():
        yield "In compression, the maximum is the magnitude of the largest load."
    is_solid = not (selection.is_lattice or selection.is_device)
    if ratio > 1 and is_solid and not (tested > 1).any():
        yield f"A solid in compression is rated as in tension at a stress ratio of {1 / ratio:.3g}."
    elif (
        _MAX_PUBLISHED_STRESS_RATIO < ratio < 1 / _MAX_PUBLISHED_STRESS_RATIO
        and ratio not in tested
    ):
        yield f"No published test has a mean stress as high as that of a ratio of {ratio:g}."
