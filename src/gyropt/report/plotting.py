"""Shared figure style and PNG rendering. pyplot is never imported, so no display is needed."""

import io
from collections.abc import Callable
from functools import wraps
from threading import RLock
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

INK, MUTED = "#1f2933", "#7b8794"
BLUE, ORANGE, GREEN, RED, PURPLE = "#1f6fb2", "#e07b1a", "#2a9070", "#c2362f", "#7a5aa6"
ARCHITECTURE_COLORS = {"sheet": BLUE, "network": ORANGE}
DPI = 120

_STYLE: Any = {
    "axes.edgecolor": MUTED,
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, RED, PURPLE, MUTED]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titley": 1.0,  # otherwise Matplotlib lays out every tick to position the title
    "font.size": 9.5,
    "legend.frameon": False,
    "text.color": INK,
    "text.parse_math": False,  # a lab name may contain "$"; log axes need `format_log_axis`
}
_LOCK = RLock()  # rcParams are global, and the page renders from several threads


def render_as_png[**P](build_figure: Callable[P, Figure]) -> Callable[P, bytes]:
    """Decorate a function that returns a Figure, so that it returns styled PNG bytes."""

    @wraps(build_figure)
    def render_figure(*args: P.args, **kwargs: P.kwargs) -> bytes:
        with _LOCK, rc_context(_STYLE):
            buffer = io.BytesIO()
            build_figure(*args, **kwargs).savefig(buffer, format="png", dpi=DPI)
            return buffer.getvalue()

    return render_figure


def format_log_axis(axis: Any) -> None:
    """Label a logarithmic axis with plain numbers (1, 2, 5, 10) instead of powers of ten."""
    low, high = sorted(axis.get_view_interval())
    subs = (1, 1.5, 2, 3, 5, 7) if high < 10 * low else (1, 2, 5) if high < 300 * low else (1,)
    ticks = LogLocator(subs=subs).tick_values(low, high)
    axis.set_ticks([tick for tick in ticks if low <= tick <= high])
    axis.set_ticks([], minor=True)
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
