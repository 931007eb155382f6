"""Text tables and notes for a lattice and its slices."""

from dataclasses import dataclass
from typing import Any

from gyropt.core import COLUMNS, Result
from gyropt.meshing import Lattice
from gyropt.report.formatting import TitledTable, format_duration, format_number
from gyropt.slicing import Slices

_GRADE_LABELS = {None: "", "field": " by the field", "depth": " by depth"}


SLICE_FILE_WARNING = (
    "Pass a slice file through the machine's own build software before you print it."
)
_VOLUME_TOLERANCE_PCT = 0.3  # a larger difference between sliced and true volume gets a note
_MAX_CONTOUR_PCT = 50  # above this, the contour settings matter more than the hatch settings


@dataclass(frozen=True)
class SlicedLattice(Result):
    """A lattice and its slices, combined into one result."""

    lattice: Lattice
    slices: Slices

    @property
    def table(self) -> TitledTable:
        return tabulate_slices(self.slices)

    @property
    def notes(self) -> list[str]:
        notes = [*self.lattice.notes, *describe_slices(self.slices)]
        excess_pct = 100 * (self.slices.volume_mm3 / self.lattice.volume_mm3 - 1)
        if abs(excess_pct) > _VOLUME_TOLERANCE_PCT:
            notes.append(
                f"The layers' volume differs from the part's by {excess_pct:+.1f} %. Level faces "
                "are rounded to whole layers, so thinner layers come closer."
            )
        return [*notes, SLICE_FILE_WARNING]

    def get_contents(self) -> dict[str, Any]:
        slice_contents = {"layers": self.slices.layers, "slices": self.slices.get_contents()}
        return self.lattice.get_contents() | slice_contents | {"notes": self.notes}


def tabulate_lattice(lattice: Lattice) -> TitledTable:
    """Return the lattice's measurements, and the mesh statistics if it is meshed."""
    wall_label = "wall" if lattice.architecture == "sheet" else "strut"
    grade_suffix = ", midway" if lattice.grade else ""
    designed_density = " to ".join(
        format_number(cell.density_pct, 4) for cell in lattice.part.infill.cells
    )
    rows = [
        ["Size (mm)", " × ".join(format_number(side, 5) for side in lattice.size_mm)],
        ["Cells across", " × ".join(map(format_number, lattice.cells_across))],
        [
            "Designed density (%)",
            designed_density + _GRADE_LABELS.get(lattice.grade, f" along {lattice.grade}"),
        ],
        ["Density of the whole part (%)", f"{lattice.relative_density_pct:.2f}"],
        [f"Mass in {lattice.material} (g)", format_number(lattice.mass_g)],
        [f"Mean {wall_label}{grade_suffix} (mm)", format_number(lattice.wall_thickness_mm)],
        [f"Least {wall_label} (mm)", format_number(lattice.least_wall_mm)],
        [f"Pore size{grade_suffix} (mm)", format_number(lattice.pore_size_mm)],
        ["Narrowest throat (mm)", format_number(lattice.throat_mm)],
        ["Printability of the geometry", ", ".join(lattice.printability) or "ok"],
    ]
    if lattice.is_meshed:
        rows += [
            ["Surface area (mm²)", format_number(lattice.surface_area_mm2, 4)],
            ["Resolution (samples a cell)", str(lattice.resolution)],
            ["Triangles", f"{lattice.triangles:,}"],
            ["Loose specks removed", str(lattice.specks_removed)],
            ["Sealed voids filled", str(lattice.voids_filled)],
        ]
    title = (
        f"{lattice.architecture.title()} {lattice.surface}, {lattice.unit_cell_size_mm:g} mm cell"
    )
    return ["Measure", "Value"], rows, title


def tabulate_slices(result: Slices) -> TitledTable:
    """Return the layer count, scan lengths, times and defect counts."""
    rows = [
        ["Layers", f"{result.layers:,}"],
        ["Volume of the layers (mm³)", format_number(result.volume_mm3, 4)],
        ["Contours (m)", format_number(result.contour_length_m)],
    ]
    title = f"Slices {result.layer_thickness_mm:g} mm thick"
    if result.hatch_spacing_mm:
        title += f", with hatches {result.hatch_spacing_mm:g} mm apart"
        rows += [
            ["Single tracks in thin walls (m)", format_number(result.single_track_length_m)],
            ["Hatches (m)", format_number(result.hatch_length_m)],
            ["Scan length (m)", format_number(result.scan_length_m)],
            ["Metal scanned by contours (%)", f"{result.contour_share_pct:.0f}"],
            ["Laser time", format_duration(result.laser_time_s)],
            ["Build time, with recoating", format_duration(result.build_time_s)],
        ]
    rows.append(["Islands on loose powder", f"{len(result.islands):,}"])
    rows.append(["Loose specks left out", f"{result.specks_removed:,}"])
    rows.append(["Sealed voids filled", f"{result.voids_filled:,}"])
    return ["Measure", "Value"], rows, title


def describe_slices(result: Slices) -> list[str]:
    """Return notes on time assumptions, omitted settings, contours and unsupported islands."""
    notes = [result.assumptions or "Give a hatch spacing for the scan length and the build time."]
    if labels := [COLUMNS[name].label for name in result.omitted_settings]:
        notes.append(
            f"The slice file does not hold the {' or the '.join(labels)}: the binary form has no "
            "command for laser settings. Write it as ASCII, or set them in the build software."
        )
    if (result.contour_share_pct or 0) > _MAX_CONTOUR_PCT:
        notes.append(
            "Contours scan most of this metal, so their settings matter more than the hatches do."
        )
    if result.islands:
        first_island, island_count = result.islands[0], len(result.islands)
        subject = "island starts" if island_count == 1 else "islands start"
        notes.append(
            f"{island_count:,} {subject} on loose powder, the first in layer {first_island.layer} "
            f"at x = {first_island.x_mm:.2f}, y = {first_island.y_mm:.2f} mm. The "
            "recoater may drag an island away: add supports, a solid skin, or turn the part."
        )
    return notes
