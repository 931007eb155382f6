"""Formatting of numbers, text tables and self-contained HTML pages."""

import base64
import math
from collections.abc import Iterable, Mapping
from typing import Any

from gyropt import __version__

PROTOCOL_LABELS = {"kfold": "five-fold", "new-lab": "one lab out"}

type TextTable = tuple[list[str], list[list[str]]]
"""Column headers, and rows of cells."""
type TitledTable = tuple[list[str], list[list[str]], str]
"""Column headers, rows of cells, and a title."""


def format_number(value: float | None, digits: int = 3) -> str:
    """Return `value` to `digits` significant figures with thousands separators, or "-"."""
    if value is None or not math.isfinite(value):
        return "-"
    return f"{float(f'{value:.{digits}g}'):,.15g}"


def format_range(bounds: Iterable[float] | None) -> str:
    """Return "LOW to HIGH", or "-" if `bounds` is None."""
    return "-" if bounds is None else " to ".join(map(format_number, bounds))


def format_count(count: int, noun: str = "row") -> str:
    """Return `count` with the singular or plural of `noun`, such as "2 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_duration(seconds: float | None) -> str:
    """Return text such as "40 s", "4.1 min" or "2 h 05 min", or "-" for an unknown duration."""
    if seconds is None or not math.isfinite(seconds):
        return "-"
    if round(seconds) < 60:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes:02} min" if hours else f"{seconds / 60:.2g} min"


def build_table(columns: Mapping[str, Iterable[str]]) -> TextTable:
    """Return a table from a mapping of header to column cells."""
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def to_png_uri(png: bytes) -> str:
    """Return a data URI that embeds `png`."""
    return "data:image/png;base64," + base64.b64encode(png).decode()


def render_page(template: str, **values: Any) -> bytes:
    """Render a template of `templates/` as UTF-8 HTML, with every value escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(to_png_uri=to_png_uri, format_number=format_number)
    return environment.get_template(template).render(version=__version__, **values).encode()
