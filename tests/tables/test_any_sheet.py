"""Fuzz tests: an arbitrary sheet is either read consistently or rejected with an InputError."""

import pytest
from hypothesis import given, settings, strategies as st

import gyropt
from gyropt.tables.settings import read_settings

TITLES = ["Sample", "lab", "Power (W)", "t", "surface", "Topology", "Porosity", "Yield", "Mass"]
TITLES += ["Size", "Alloy", "Condition", "Strain", "Measured density", "Unloading modulus", ""]
TITLES += ["rig_corrected", "confirmed", "source", "published", "Cell", "E", "SD", "Height"]
CELLS = ["", "", "30", "0.3", "3400", "126", "2,5", "0", "-1", "1e999", "n/a", "30 %", "3 ± 1"]
CELLS += ["sheet", "D", "BCC", "316L", "Mean", "yes", "GPa", "10x10x10", "Ø", "*", "HIP", "(mm)"]
LEADING_CELLS = [["sheet", "30", "3400"], ["solid", "40", ""], ["", "", ""], []]
EXAMPLE_COUNT = 40
MIN_OUTCOME_COUNT = 5


@st.composite
def draw_sheet(draw):
    """Return the rows of a sheet whose header has the required columns and up to five others."""
    titles = draw(st.lists(st.sampled_from(TITLES), max_size=5))
    cells = st.lists(st.sampled_from(CELLS), min_size=len(titles), max_size=len(titles))
    rows = draw(st.lists(st.tuples(st.sampled_from(LEADING_CELLS), cells), min_size=1, max_size=5))
    return [["Type", "Density", "Modulus", *titles], *(start + rest for start, rest in rows)]


def read_test_sources(path):
    summary = gyropt.data(path, bundled=False).to_dict()
    return [row["source"] for key in ("rows", "suspects", "left_out") for row in summary[key]]


def read_setting_sources(path):
    return read_settings(path)[0]["source"].tolist()


@pytest.mark.parametrize("read_sources", [read_test_sources, read_setting_sources])
def test_arbitrary_sheet_is_read_or_raises_input_error(tmp_path, read_sources):
    path, accepted_sheets, errors = tmp_path / "tests.csv", [], []

    @settings(max_examples=EXAMPLE_COUNT, derandomize=True, deadline=None)
    @given(rows=draw_sheet())
    def check_sheet(rows):
        path.write_text("\n".join(map(";".join, rows)), encoding="utf-8")
        try:
            sources = read_sources(path)
        except gyropt.InputError as error:
            errors.append(error)
            return
        accepted_sheets.append(rows)
        rows_by_source = {f"tests.csv row {n}": row for n, row in enumerate(rows[1:], start=2)}
        assert len(sources) == len(set(sources)) > 0
        assert set(sources) <= rows_by_source.keys()
        # A valid specimen is never dropped, unless its label marks it as a summary.
        for source, row in rows_by_source.items():
            if row[:3] == LEADING_CELLS[0] and "Mean" not in row:
                assert source in sources

    check_sheet()
    # Without this bound, a reader that rejected every sheet would pass.
    assert min(len(accepted_sheets), len(errors)) >= MIN_OUTCOME_COUNT
    assert all(error.fix for error in errors)
