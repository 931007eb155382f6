"""CSV output that is safe to open in a spreadsheet: text that looks like a formula is escaped."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np
import pandas as pd

from gyropt.core import format_floats, iter_row_blocks

_SIGNIFICANT_DIGITS = 15
_MAX_EXACT_SCALE = 1e22  # the largest power of ten that a float holds exactly
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
# A formula that already starts with apostrophes gets one more, so that escaping is reversible.
_FORMULA = re.compile(r"'*\s*[=+\-@].|'*[\t\r]", re.DOTALL)


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def to_csv(frame: pd.DataFrame) -> bytes:
    """Return the bytes that `write_csv` writes."""
    stream = io.BytesIO()
    write_csv(frame, stream)
    return stream.getvalue()


def write_csv(frame: pd.DataFrame, stream: BinaryIO) -> None:
    """Write `frame`, without its index, to a seekable stream.

    A missing value is an empty cell, and a list is its items joined by spaces.
    """
    for block in _encode_blocks(frame):
        if not block.isascii():
            # Excel needs a byte-order mark to read UTF-8. ASCII is more portable without one.
            stream.seek(0)
            stream.writelines(chain([BOM_UTF8], _encode_blocks(frame)))
            return
        stream.write(block)


def _encode_blocks(frame: pd.DataFrame) -> Iterator[bytes]:
    header = [map(_encode_cell, frame.columns)]
    for rows in chain([header], iter_row_blocks(frame, _encode_floats, _encode_cell)):
        yield b"\r\n".join(map(b",".join, rows)) + b"\r\n"


def _encode_floats(values: np.ndarray) -> bytes:
    """Join `values` by commas, rounded to a spreadsheet's precision, so 0.1 + 0.2 gives 0.3."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** (_SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.abs(values))))
        is_exact = (scale >= 1) & (scale <= _MAX_EXACT_SCALE)
        values = np.where(is_exact, np.rint(values * scale) / scale, values)
    return (format_floats(values) + b",").replace(b".0,", b",").replace(b"null", b"")[:-1]


def _encode_cell(value: object) -> bytes:
    if isinstance(value, list | tuple):
        value = " ".join(map(str, value))
    if not isinstance(value, str):
        return b"" if pd.isna(value) else str(value).encode()
    text = escape_formula(value)
    return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text).encode()
