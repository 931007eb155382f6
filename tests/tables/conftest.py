import pytest

import gyropt
from gyropt.tables.storage import TableFile


@pytest.fixture
def write_table(tmp_path):
    def write_lines(*lines, name="mine.csv", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes("\n".join(lines).encode(encoding))
        return tmp_path / name

    return write_lines


@pytest.fixture
def load_with_column(write_table):
    """Load one row for each cell of an extra column. The rows' moduli are 3400, 3401 and so on."""

    def load(title, *cells):
        rows = [f"sheet,30,{3400 + index},{cell}" for index, cell in enumerate(cells)]
        return gyropt.load_tests(
            write_table(f"architecture,density,E,{title}", *rows), bundled=False
        )

    return load


@pytest.fixture
def table_file(write_table):
    """Return a table with a named test, a pending build, an unnamed test and a footnote."""
    path = write_table(
        "specimen,lab,architecture,power,density,modulus,yield",
        "A1,Ours,sheet,2000,30,3400,126",
        "S01,Ours,sheet,200,40,,",
        ",Ours,sheet,200,50,5300,260",
        "* old rig",
        "",
    )
    return TableFile(path)
