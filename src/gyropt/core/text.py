"""Normalisation and formatting of names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence


def normalize_name(text: str) -> str:
    """Return only the letters and digits, case-folded and in NFKC form, for comparing names."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def format_names(names: Sequence[str], max_count: int = 10) -> str:
    """Return text such as `a, b, c and 12 more`."""
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def format_position(position_mm: Iterable[float]) -> str:
    """Return text such as `(1.0, 0.0, -2.5) mm`."""
    return f"({', '.join(f'{value:z.1f}' for value in position_mm)}) mm"
