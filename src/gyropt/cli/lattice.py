"""`gyropt lattice`: a printable mesh, its measurements and its slices."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import gyropt
from gyropt import options
from gyropt.cli import shared_flags as flags
from gyropt.cli.output import print_notes, print_table, show_stages
from gyropt.cli.parameters import Flag, FlagGroup, Values, drop_none
from gyropt.core import (
    HATCH,
    LAYER,
    POWER,
    SPEED,
    TI64,
    Alloy,
    InputError,
    ProgressCallback,
    parse_series,
    validate_output_paths,
    write_file,
)

if TYPE_CHECKING:
    from gyropt.meshing import Lattice
    from gyropt.report import SlicedLattice

_LATTICE, _OUTPUT, _SLICES = "Lattice", "Output", "Slices"  # panels of the help
_PROCESS_OPTIONS = (
    replace(options.LAYER, help="Slice into layers."),
    replace(options.HATCH, help="Write laser tracks, with hatches this far apart.", example=""),
    replace(options.POWER, help="Laser power, for the files."),
    replace(options.SPEED, help="Scan speed, for the files and the build time."),
)
_MACHINE_OPTIONS = (
    replace(options.SPOT, help="A track's width, twice the beam offset. Default: 0.1."),
    options.RECOAT,
)
_GRADED_DENSITY = replace(
    options.DENSITY, help="62, 62% or 0.62. 30:60 grades it.", example="", parser=parse_series
)


def run_lattice(
    *,
    architecture: Annotated[str, Flag(options.ARCHITECTURE, panel=_LATTICE)],
    cell_mm: Annotated[float, Flag(options.CELL, panel=_LATTICE)],
    density_pct: Annotated[Any, Flag(_GRADED_DENSITY, panel=_LATTICE)] = None,
    feature_sizes: Annotated[Values, FlagGroup(options.WALL, options.PORE, panel=_LATTICE)],
    surface: Annotated[str, Flag(options.SURFACE, panel=_LATTICE)] = "gyroid",
    material: Annotated[Alloy, Flag(options.MATERIAL, metavar="ALLOY", panel=_LATTICE)] = TI64,
    grading: Annotated[Values, FlagGroup(*options.GRADING, panel=_LATTICE)],
    min_wall_mm: Annotated[float | None, Flag(options.MIN_WALL, panel=_LATTICE)] = None,
    shape: flags.PartShape,
    field: flags.DensityField = None,
    resolution: Annotated[
        int | None,
        Flag(help="Samples a cell, 8 to 128. Default: the lowest within 10 µm.", panel=_OUTPUT),
    ] = None,
    out: Annotated[
        list[Path] | None,
        Flag(metavar="FILE", help="An .stl, a .3mf or a .cli. Repeatable.", panel=_OUTPUT),
    ] = None,
    preview: Annotated[
        Path | None, Flag(metavar="FILE", help="A .png picture to write.", panel=_OUTPUT)
    ] = None,
    process: Annotated[Values, FlagGroup(*_PROCESS_OPTIONS, panel=_SLICES)],
    machine: Annotated[Values, FlagGroup(*_MACHINE_OPTIONS, panel=_SLICES)],
    ascii: Annotated[
        bool | None,
        Flag(
            spelling="--ascii/--binary",
            help="Default: binary, or ASCII to carry --power.",
            panel=_SLICES,
        ),
    ] = None,
    preview_layers: Annotated[
        list[int] | None,
        Flag(
            spelling="--preview-layer",
            metavar="N",
            help="A layer to draw. Repeatable.",
            panel=_SLICES,
        ),
    ] = None,
    as_json: flags.Json = False,
    overwrite: flags.Overwrite = False,
) -> None:
    """Make a printable lattice at exactly the designed density. With no part, a test coupon."""
    from gyropt.meshing import parse_mesh_format
    from gyropt.report import tabulate_lattice

    paths = list(dict.fromkeys(out or []))
    slice_paths = [path for path in paths if path.suffix.lower() == ".cli"]
    mesh_paths = [path for path in paths if path not in slice_paths]
    if len(slice_paths) > 1:
        raise InputError(f"Name only one slice file, not {len(slice_paths)}.", field="out")
    slice_path = slice_paths[0] if slice_paths else None
    request = _SliceRequest(process, machine, ascii, slice_path, preview, preview_layers)
    for path in mesh_paths:
        parse_mesh_format(path.suffix)
    if preview:
        if preview.suffix.lower() != ".png":
            fix = f"Name it {preview.stem}.png."
            raise InputError("A preview is a PNG picture.", fix, "preview")
        paths.append(preview)
    validate_output_paths(paths, overwrite=overwrite)

    settings = {name: process[name] for name in (POWER, SPEED, HATCH, LAYER) if name in process}
    with show_stages() as progress:
        lattice = gyropt.lattice(
            architecture,
            density_pct,
            cell_mm=cell_mm,
            field=field,
            surface=surface,
            material=material,
            resolution=resolution,
            meshed=bool(mesh_paths) or LAYER not in process,
            **feature_sizes,
            **grading,
            **shape,
            **drop_none({"min_wall_mm": min_wall_mm}),
        )
        sliced = request.write_files(lattice, overwrite, progress) if LAYER in process else None
        for path in mesh_paths:
            lattice.save(path, overwrite=overwrite, settings=settings)
    if preview and not sliced:
        write_file(preview, gyropt.lattice_png(lattice), overwrite=overwrite)
    if as_json:
        print((sliced or lattice).to_json())
    else:
        print_table(*tabulate_lattice(lattice))
        if sliced:
            print_table(*sliced.table)
    print_notes(*(sliced or lattice).notes)
    hint = "FILE.cli to write the slices" if sliced else "FILE.stl to write the mesh"
    print_notes(f"Wrote {', '.join(map(str, paths))}" if paths else f"Add --out {hint}.")


@dataclass(frozen=True)
class _SliceRequest:
    """The slicing flags. A flag that would have no effect raises InputError."""

    process: Values
    machine: Values
    ascii: bool | None
    path: Path | None
    preview_path: Path | None
    preview_layers: list[int] | None

    def __post_init__(self) -> None:
        if LAYER not in self.process and (self.process or self.path or self.preview_layers):
            raise InputError("Slices need a layer thickness.", "Add --layer, such as 0.03.")
        if HATCH not in self.process and self.machine:
            raise InputError("--spot and --recoat apply only to laser tracks.", "Add --hatch.")
        if self.ascii is not None and not self.path:
            raise InputError("--ascii and --binary apply to a slice file.", "Add --out FILE.cli.")
        if self.preview_layers and not self.preview_path:
            raise InputError("--preview-layer needs a picture.", "Add --preview FILE.png.")

    def write_files(
        self, lattice: Lattice, overwrite: bool, progress: ProgressCallback
    ) -> SlicedLattice:
        """Slice `lattice`, and write the slice file and the preview if they are requested."""
        from gyropt.report import SlicedLattice

        layer_mm, hatch_mm = self.process[LAYER], self.process.get(HATCH)
        machine, png = gyropt.Machine(**self.machine), None
        if self.preview_layers:  # first, so that an invalid layer number raises before any write
            slicer = gyropt.Slicer(lattice.part, layer_mm, hatch_mm, machine)
            png = gyropt.layers_png(slicer, self.preview_layers)
        slices = gyropt.slices(
            lattice,
            layer_mm,
            hatch_mm,
            out=self.path,
            power_w=self.process.get(POWER),
            speed_mm_s=self.process.get(SPEED),
            ascii=self.ascii,
            machine=machine,
            overwrite=overwrite,
            progress=progress,
        )
        if self.preview_path:
            write_file(self.preview_path, png or gyropt.layers_png(slices), overwrite=overwrite)
        return SlicedLattice(lattice, slices)
