"""A text file or workbook as sheets of text cells, with its encoding and separator detected."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from gyropt.core import InputError, format_names, parse_number, read_input

MAX_FILE_MB = 500
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "cp1252"]
# A lone cp1252 µ, ± or ° is a valid letter in these too, so they are candidates only for a file
# with a run of non-ASCII bytes that does not merely continue a Latin word.
_NON_LATIN_ENCODINGS = ["cp932", "cp949", "gb18030", "cp1251"]
_NON_LATIN_TEXT = re.compile(rb"[\x80-\xff](?:[\x80-\xff]{2}|(?<![A-Za-z].)[\x80-\xff])")
_SEPARATORS = "\t;|, "
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip; Excel 97
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 400, 100_000  # far more than any machine's preamble


@dataclass(frozen=True)
class Sheet:
    """Rows of text cells, possibly ragged. The user sees row `i` as number `i + 1`.

    Attributes
    ----------
    name : str
        For messages: `tests.csv`, or `tests.xlsx [March]` in a workbook of several sheets.
    content : bytes
        Delimited text. A worksheet is held as CSV, with a per-cent cell as displayed: `30%`.
    encoding : str
    separator : str or None
        None for a worksheet.
    title : str
        A worksheet's tab name.
    hidden_row_numbers : tuple of int
        Counted from 1.
    warnings : tuple of str
    """

    name: str
    content: bytes = field(repr=False)
    encoding: str = "utf_8"
    separator: str | None = None
    title: str = ""
    hidden_row_numbers: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[list[str]]:
        return self.parse_rows(self.open())

    def head(self, row_count: int) -> list[list[str]]:
        """Return the first rows, without reading the rest."""
        return list(islice(self, row_count))

    def open(self) -> io.TextIOWrapper:
        """Return a stream of the text, with its line endings unchanged."""
        return io.TextIOWrapper(io.BytesIO(self.content), self.encoding, newline="")

    def parse_rows(self, lines: Iterator[str]) -> Iterator[list[str]]:
        """Yield the cells of `lines`, split with this sheet's separator."""
        try:
            yield from csv.reader(lines, delimiter=self.separator or ",", skipinitialspace=True)
        except csv.Error as error:
            raise InputError(f"Cannot read {self.name}: look for a stray quote. {error}.") from None


def read_sheets(path: Path | str, encoding: str | None = None) -> list[Sheet]:
    """Return the single sheet of a text file, or each visible sheet of a workbook.

    Parameters
    ----------
    path : path
    encoding : str, optional
        The codec of a text file that is not UTF-8. The default is detected.

    Raises
    ------
    InputError
        If the file is missing, larger than `MAX_FILE_MB`, or cannot be decoded.
    """
    path = Path(path)
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}.", "Name a CSV, text or Excel file.")
    if (size_mb := path.stat().st_size / 1e6) > MAX_FILE_MB:
        raise InputError(
            f"{path} has {size_mb:,.0f} MB, over the limit of {MAX_FILE_MB} MB.",
            "Export fewer rows.",
        )
    content = read_input(path)
    if is_workbook(content):
        return _read_workbook_sheets(path.name, content)
    return [read_text_sheet(path.name, content, encoding)]


def is_workbook(content: bytes) -> bool:
    """Check the file signature, since machines also name plain text `.xls`."""
    return content.startswith(_WORKBOOK_SIGNATURES)


def read_text_sheet(name: str, content: bytes, encoding: str | None = None) -> Sheet:
    """Return the sheet in a text file's bytes."""
    encoding = _select_encoding(name, content, encoding)
    return max(
        (Sheet(name, content, encoding, separator) for separator in _SEPARATORS),
        key=_score_separator,
    )


def build_sheet(
    name: str, rows: list[list[str]], title: str = "", separator: str | None = None
) -> Sheet:
    """Return a sheet that holds `rows`."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator or ",").writerows(rows)
    return Sheet(name, text.getvalue().encode(), separator=separator, title=title)


def _select_encoding(name: str, content: bytes, requested: str | None) -> str:
    """Return the codec of `content`: UTF-8, else `requested`, else charset-normalizer's best match.

    UTF-8 is the format of gyropt's own tables, which one run may read beside a machine's export
    in a code page, so it is never overridden or left to a statistical match.
    """
    with suppress(UnicodeDecodeError):
        if b"\0" not in content and (content.isascii() or content.decode()):
            return "utf_8_sig" if content.startswith(codecs.BOM_UTF8) else "utf_8"
    if requested:
        try:
            content.decode(requested)
        except (UnicodeError, LookupError) as error:
            problem = f"Cannot decode {name} as {requested!r}: {error}."
            raise InputError(problem, "Give its encoding, such as cp1250.", "encoding") from None
        return requested
    from charset_normalizer import from_bytes

    candidates = _ENCODINGS + (_NON_LATIN_ENCODINGS if _NON_LATIN_TEXT.search(content) else [])
    # Tables hold too few words for the language model, which a threshold above 1 disables.
    match = from_bytes(content, cp_isolation=candidates, threshold=1, language_threshold=2).best()
    if not match:
        problem = f"{name} is neither text in a common encoding nor a workbook."
        raise InputError(problem, "Give its encoding, or save it as CSV UTF-8.", "encoding")
    return "utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding


def _score_separator(sheet: Sheet) -> tuple[int, int]:
    """Return the count of characters parsed as numbers and, to break ties, of rows split."""
    digit_count = split_row_count = 0
    sample = io.StringIO(sheet.open().read(_SAMPLE_CHARACTERS), newline="")
    for row in islice(sheet.parse_rows(sample), _SAMPLE_ROWS):
        if len(row) < 2:
            continue
        numbers = [cell.strip() for cell in row if parse_number(cell) is not None]
        # Spaces also separate words, so they count only between numbers.
        if sheet.separator != " " or len(numbers) == sum(map(bool, row)):
            digit_count, split_row_count = digit_count + sum(map(len, numbers)), split_row_count + 1
    return digit_count, split_row_count


def _read_workbook_sheets(name: str, content: bytes) -> list[Sheet]:
    from gyropt.tabular.workbooks import read_worksheets

    worksheets = read_worksheets(name, content)
    sheets = []
    for title, (rows, metadata) in worksheets.items():
        sheet = build_sheet(f"{name} [{title}]" if len(worksheets) > 1 else name, rows, title)
        sheet = replace(sheet, hidden_row_numbers=tuple(row + 1 for row in metadata.hidden_rows))
        if metadata.unsaved_formulas:
            warning = (
                f"{sheet.name}: formulas with no saved value count as empty: "
                f"{format_names(metadata.unsaved_formulas, 30)}. Open the workbook in a "
                "spreadsheet program and save it, which stores their values."
            )
            sheet = replace(sheet, warnings=(warning,))
        sheets.append(sheet)
    return sheets
