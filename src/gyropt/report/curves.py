"""Text tables, remarks and the HTML test report for analysed and recorded curves."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gyropt.core import COLUMNS, MODULUS, YIELD, format_names, make_safe_stems, write_directory
from gyropt.curves import SIZE_LABELS, Curves, Specimen, format_sizes, select_unconfirmed_sizes
from gyropt.report.formatting import (
    TextTable,
    build_table,
    format_number,
    format_range,
    render_page,
)

if TYPE_CHECKING:
    from gyropt.api import Recording


_QUANTITY_HEADERS = {
    MODULUS: "modulus\nMPa",
    YIELD: "yield\nMPa",
    "first_maximum_mpa": "first max.\nMPa",
    "plateau_stress_mpa": "plateau\nMPa",
    "plateau_end_strain_pct": "plateau end\n%",
    "energy_absorption_mj_m3": "energy\nMJ/m³",
    "energy_efficiency_pct": "efficiency\n%",
    "peak_stress_mpa": "peak\nMPa",
}
_UNLOADING_HEADERS = {
    "unloading_modulus_mpa": "unloading\nMPa",
    "proof_strength_mpa": "proof\nMPa",
}
_ROLE_LABELS = {"area": "Area from", "length": "Length from", "not used": "Not used"}


def tabulate_specimens(specimens: Sequence[Specimen]) -> TextTable:
    """Return a row for each specimen. "?" marks a warning, or a planned or assumed size."""
    columns = _select_headers(specimens)
    rows = [
        [
            f"{specimen.specimen} ?" if _is_flagged(specimen) else specimen.specimen,
            *(format_number(getattr(specimen, name), 4) for name in columns),
        ]
        for specimen in specimens
    ]
    return ["specimen", *columns.values()], rows


def tabulate_replicates(curves: Curves) -> TextTable:
    """Return the count, mean and standard deviation of each quantity."""
    columns = _select_headers(curves.specimens)
    statistics = [curves.statistics(name) for name in columns]
    return ["", *columns.values()], [
        ["specimens", *(str(summary.count) for summary in statistics)],
        ["mean", *(format_number(summary.mean, 4) for summary in statistics)],
        [
            "standard deviation",
            *(format_number(summary.standard_deviation) for summary in statistics),
        ],
        ["as % of the mean", *(format_number(summary.variation_pct, 2) for summary in statistics)],
    ]


def describe_specimen(specimen: Specimen) -> list[str]:
    """Return remarks on how the curve was read, its undefined quantities and its warnings."""
    sizes = ", ".join(
        f"{SIZE_LABELS[name][0]} {format_number(size.value, 5)} {SIZE_LABELS[name][1]} "
        f"({size.source})"
        for name, size in specimen.sizes.items()
    )
    unconfirmed = format_sizes(select_unconfirmed_sizes(specimen.sizes))
    columns_by_role: dict[str, list[str]] = {}
    for column, role in specimen.columns.items():
        columns_by_role.setdefault(role, []).append(column)
    undefined_by_reason: dict[str, list[str]] = {}
    for name, title in _QUANTITY_HEADERS.items():
        if name in specimen.reasons and specimen.youngs_modulus_mpa:
            undefined_by_reason.setdefault(specimen.reasons[name], []).append(title.split("\n")[0])
    return [
        f"Read {specimen.points:,} points of {specimen.load_column} and {specimen.travel_column}; "
        f"method {specimen.strain_method}.",
        *([f"Sizes: {sizes}."] if sizes else []),
        *([f"The results depend on {unconfirmed}."] if unconfirmed else []),
        *(
            f"{title}: {format_names(columns_by_role[role])}."
            for role, title in _ROLE_LABELS.items()
            if role in columns_by_role
        ),
        *specimen.notes,
        *(f"No {', '.join(titles)}: {reason}." for reason, titles in undefined_by_reason.items()),
        *(f"Doubt: {warning}" for warning in specimen.doubts),
    ]


def tabulate_recording(recording: Recording) -> TextTable:
    """Return each measurement with its prediction, and the interval before and after recording."""
    header = ["specimen", "property", "measured\nMPa", "predicted\nMPa", "90 % before\nMPa"]
    header += ["90 % now\nMPa", "narrower\nby"]
    rows = [
        [
            row.specimen,
            COLUMNS[row.property].label,
            format_number(row.measured_mpa),
            format_number(row.predicted_mpa),
            format_range(row.before_mpa),
            format_range(row.after_mpa),
            f"{row.narrowed_pct:.0f} %",
        ]
        for row in recording.comparisons
    ]
    return header, rows


def render_curve_files(curves: Curves) -> dict[str, bytes]:
    """Return the HTML report and a PNG for each specimen, by portable file name."""
    from gyropt.report.curve_figures import plot_curve, plot_curve_overlay

    specimens = curves.specimens
    figures = [plot_curve(specimen) for specimen in specimens]
    page = render_page(
        "curves.html",
        results=tabulate_specimens(specimens),
        flagged=[specimen.specimen for specimen in specimens if _is_flagged(specimen)],
        replicates=[
            (
                title,
                group.specimens,
                tabulate_replicates(group),
                plot_curve_overlay(group.specimens),
            )
            for title, group in curves.group_replicates().items()
            if len(group.specimens) > 1
        ],
        conditions=_tabulate_conditions(specimens),
        specimens=list(zip(specimens, figures, map(describe_specimen, specimens), strict=True)),
    )
    stems = make_safe_stems(specimen.specimen for specimen in specimens)
    figure_files = {f"{stem}.png": png for stem, png in zip(stems, figures, strict=True)}
    # The name includes the specimens, so that one directory can hold the reports of several runs.
    stem_range = "_to_".join(dict.fromkeys([stems[0], stems[-1]]))
    return {f"report_{stem_range}.html": page} | figure_files


def save_curves(curves: Curves, folder: Path | str, *, overwrite: bool = False) -> None:
    """Write the HTML test report and a PNG figure for each specimen.

    Parameters
    ----------
    curves : Curves
        Result of `gyropt.curve`.
    folder : str or path
        Output directory. It is created if it does not exist.
    overwrite : bool, default False
        Whether to replace existing files.

    Raises
    ------
    InputError
        If a file exists and `overwrite` is false, or the directory cannot be written.
    """
    write_directory(Path(folder), render_curve_files(curves), overwrite=overwrite)


def _is_flagged(specimen: Specimen) -> bool:
    return bool(specimen.doubts or select_unconfirmed_sizes(specimen.sizes))


def _select_headers(specimens: Sequence[Specimen]) -> dict[str, str]:
    """Return headers by quantity. Unloading quantities appear only if a specimen has them."""
    present = (
        name
        for name in _UNLOADING_HEADERS
        if any(getattr(specimen, name) for specimen in specimens)
    )
    return _QUANTITY_HEADERS | {name: _UNLOADING_HEADERS[name] for name in present}


def _tabulate_conditions(specimens: Sequence[Specimen]) -> TextTable:
    """Return the dimensions, strain method and fit ranges used for each specimen."""
    return build_table(
        {
            "specimen": (s.specimen for s in specimens),
            "file": (s.file.name for s in specimens),
            "area\nmm²": (format_number(s.area_mm2, 5) for s in specimens),
            "length\nmm": (format_number(s.height_mm, 5) for s in specimens),
            "strain\nmethod": (s.strain_method for s in specimens),
            "window\nMPa": (format_range(s.window_mpa) for s in specimens),
            "window\nchosen by": ("user" if s.window_given else "gyropt" for s in specimens),
            "plateau range\n%": (format_range(s.plateau_range_pct) for s in specimens),
            "energy to\n%": (format_number(s.energy_strain_pct) for s in specimens),
        }
    )
