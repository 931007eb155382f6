"""Terminal output. Results go to standard output; notes and progress go to standard error."""

import codecs
import io
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING

from gyropt.core import listen_to_stages, report_progress

if TYPE_CHECKING:
    from gyropt.core import ProgressCallback

_ASCII_FORMS = {"µ": "u", "μ": "u", "×": "x", "·": "*", "−": "-", "–": "-", "—": "-", "±": "+/-"}
_ASCII_FORMS |= {"≥": ">=", "≤": "<=", "≈": "~", "→": "->", "°": "deg", "…": "...", "’": "'"}
_ASCII_FORMS |= {"σ": "sigma", "ε": "epsilon", "ρ": "rho", "ν": "nu", "π": "pi", "Δ": "delta"}


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], title: str = "") -> None:
    """Print text cells in columns. A header may span lines; no cell is truncated or wrapped."""
    header_lines = [name.split("\n") for name in header]
    line_count = max(map(len, header_lines))
    padded_lines = [lines + [""] * (line_count - len(lines)) for lines in header_lines]
    header_rows = list(zip(*padded_lines, strict=True))
    body_rows = [[sanitize_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*header_rows, *body_rows, strict=True)]
    lines = [title] if title else []
    for row in [*header_rows, ["-" * width for width in widths], *body_rows]:
        cells = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]
        lines.append("  ".join(cells).rstrip())
    print("\n".join(lines), end="\n\n")


def print_notes(*notes: str) -> None:
    """Print each note on its own line of standard error."""
    for note in notes:
        print(sanitize_text(note), file=sys.stderr)


def sanitize_text(text: str) -> str:
    """Replace control characters with spaces, so that users' text cannot drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


@contextmanager
def show_progress(label: str) -> Iterator[ProgressCallback]:
    """Show a progress bar on standard error, and yield the callback that advances it."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def show_stages() -> Iterator[ProgressCallback]:
    """On a terminal, show a bar for each long stage of the work, and erase them at the end.

    Yield the callback of the slicing stage. The other stages report to the context.
    """
    report_slicing = partial(report_progress, "Slicing")
    if not sys.stderr.isatty():
        yield report_slicing
        return
    from rich.console import Console
    from rich.progress import Progress

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    get_task = cache(bars.add_task)
    with (
        bars,
        listen_to_stages(
            lambda stage, done, total: bars.update(get_task(stage), completed=done, total=total)
        ),
    ):
        yield report_slicing


def enable_ascii_fallback() -> None:
    """Transliterate the characters that the output encoding lacks: `mm³` becomes `mm3`.

    The encoding itself is kept, since the reader expects it, as when Windows redirects to a file.
    """
    codecs.register_error("transliterate", _handle_encoding_error)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="transliterate")


def _handle_encoding_error(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return "".join(map(_to_ascii, error.object[error.start : error.end])), error.end


def _to_ascii(character: str) -> str:
    """Return the conventional ASCII form, else the unaccented one, else a lossless escape."""
    unaccented = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    # Decomposition would change the meaning of a symbol such as ≠ or ½.
    is_decomposable = unicodedata.category(character).startswith(("L", "Z")) or character.isdigit()
    return _ASCII_FORMS.get(character) or (
        unaccented if is_decomposable and unaccented else ascii(character)[1:-1]
    )
