"""Numbers in cells: their values, their annotations, and the decimal mark of a file.

The syntax of a single number is `gyropt.core.parse_number`, which flags and alloy files share.
"""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from gyropt.core import InputError, is_unit, match_number, parse_number

SWAP_DECIMAL_MARKS = str.maketrans(",.", ".,")
"""Swaps both marks, so that a thousands point cannot be read as a decimal point."""

_THREE_DECIMALS = re.compile(r"[.,]\d{3}(?!\d)")
_PLAIN_NUMBER = re.compile(r" *[-+]?\.?\d[\d.]*([eE][-+]?\d+)? *")
_NUMBER_PREFIX = re.compile(r"[~≈<>+-]?\s*[.,]?\d(?![.,]2\s*%\s*\w)")  # not `0.2 % yield`
_UNCERTAINTY = re.compile(
    r"\s*(±|\+\s?/?\s?-|\\pm)\s*[\d.,]+\s*(%|[a-f]{1,2}$)?"  # letters mark significance
    r"|(?<=\d)\s*[(\[](±|SD|SE|n)?[ =:]*[\d.,]+(\s*[-–]\s*[\d.,]+)?[)\]]|\s*\(n ?= ?\d+\)"
)
_APPROXIMATION_OR_FOOTNOTE = re.compile(r"^[~≈]\s*|\s*[*†‡ᵃᵇᶜᵈ]+$|[()]")


class AmbiguousNumberError(InputError):
    """A `cell` such as `1,234` in a file that does not show which mark is the decimal one."""

    def __init__(self, cell: str) -> None:
        self.cell = cell
        super().__init__(
            f"{cell!r} could mean {re.sub('[.,]', '', cell)} or {cell.replace(',', '.')}.",
            "Remove the mark if it separates thousands, or add a fourth decimal if it does not.",
        )


def detect_decimal_mark(cells: Iterable[str], separator: str | None = None) -> str:
    """Return a file's decimal mark, `.` or `,`.

    Parameters
    ----------
    cells : iterable of str
        Cells of the file's numeric columns.
    separator : str, optional
        The file's column separator; None for a workbook.

    Raises
    ------
    AmbiguousNumberError
        If a cell is a number with either mark, and the other cells do not decide between them.
    """
    cells = list(cells)

    def find_ambiguous_cell(mark: str = "") -> str | None:
        candidates = (cell for cell in cells if mark in cell and _THREE_DECIMALS.search(cell))
        return next((cell.strip() for cell in candidates if _is_ambiguous(cell)), None)

    marks = {
        mark
        for mark in ".,"
        if any(mark in cell and _find_valid_marks(cell) == {mark} for cell in cells)
    }
    # A workbook's numeric cells are formatted with a point, and so are a comma-separated file's.
    if "." not in marks and separator in (None, ",") and find_ambiguous_cell("."):
        marks.add(".")
    if len(marks) != 1 and (cell := find_ambiguous_cell()):
        raise AmbiguousNumberError(cell)
    return "," if marks == {","} else "."


def format_cell_number(value: float, decimal: str = ".") -> str:
    """Return a cell that is parsed as `value` in any file: 3.437 is written 3.4370."""
    cell = f"{value:.12g}"
    return (f"{cell}0" if _is_ambiguous(cell) and "." in cell else cell).replace(".", decimal)


def parse_cell_number(cell: str) -> float:
    """Return the value of a cell that has a decimal point, or NaN. See `parse_number_with_unit`."""
    try:
        return float(cell) if cell and "_" not in cell else math.nan
    except ValueError:
        return parse_number_with_unit(cell)


@lru_cache(1000)  # a label or an empty cell is repeated in every row
def parse_number_with_unit(cell: str) -> float:
    """Return 12 for `12 kN`, 0.12 for `12%`, and NaN for text or an unknown unit."""
    value, unit = parse_number(cell) or (math.nan, "")
    if unit and not is_unit(unit):
        return math.nan
    return value / 100 if unit == "%" else value


def parse_bare_number(cell: str, decimal: str) -> float:
    """Return the value of a cell that is a number without a unit; otherwise NaN."""
    value, unit = parse_number(cell, decimal) or (math.nan, "")
    return math.nan if unit else value


def strip_uncertainty(cell: str) -> str:
    """Return `3.4 GPa` for `~3.4 ± 0.1 GPa*`. Approximation and footnote marks are removed too."""
    if not cell.strip("0123456789.,"):
        return cell
    return _APPROXIMATION_OR_FOOTNOTE.sub("", _UNCERTAINTY.sub("", cell))


def is_number(cell: str) -> bool:
    """Return whether a cell is a finite number with either decimal mark."""
    return math.isfinite(parse_cell_number(cell)) or math.isfinite(
        parse_cell_number(cell.translate(SWAP_DECIMAL_MARKS))
    )


def is_plain_number(cell: str) -> bool:
    """Return whether a cell has only a sign, digits, points and an exponent, as NumPy expects."""
    return bool(_PLAIN_NUMBER.fullmatch(cell))


def starts_with_number(cell: str) -> bool:
    """Return whether a cell starts like a value, such as `~30`, `<0.5` or `3.4 ± 0.1`."""
    return bool(_NUMBER_PREFIX.match(cell))


def _is_ambiguous(cell: str) -> bool:
    return len(_find_valid_marks(cell)) == 2


def _find_valid_marks(cell: str) -> set[str]:
    """Return the decimal marks with which `cell` is a number."""
    return {mark for mark in ".," if match_number(cell, mark)}
