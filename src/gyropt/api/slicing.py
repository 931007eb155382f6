"""Slicing of a lattice into a Common Layer Interface (.cli) file."""

import os
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from gyropt.core import (
    HATCH,
    LAYER,
    POWER,
    SPEED,
    InputError,
    ProgressCallback,
    atomic_write,
    validate_value,
)
from gyropt.formats import SLICE_FILE_SUFFIX, AsciiLayerEncoder, BinaryLayerEncoder
from gyropt.geometry import Part
from gyropt.meshing import Lattice
from gyropt.slicing import DEFAULT_MACHINE, Machine, PartInstance, Slicer, Slices, write_slice_file


def slices(
    lattice: Lattice | Part,
    layer_mm: float,
    hatch_mm: float | None = None,
    *,
    out: str | PathLike[str] | None = None,
    power_w: float | None = None,
    speed_mm_s: float | None = None,
    ascii: bool | None = None,
    machine: Machine = DEFAULT_MACHINE,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Slices:
    """Slice a lattice directly from its implicit field, without meshing it.

    Parameters
    ----------
    lattice : Lattice or Part
        Result of `gyropt.lattice` or `gyropt.coupon`.
    layer_mm : float
        Layer thickness.
    hatch_mm : float, optional
        Hatch spacing. If given, the file holds laser tracks; otherwise it holds outlines.
    out : str or path, optional
        The .cli file to write. By default, only the statistics are computed.
    power_w, speed_mm_s : float, optional
        Laser settings, which only the ASCII format can store. The speed sets the build time.
    ascii : bool, optional
        Whether to write ASCII or binary. The default is ASCII if `power_w` is given.
    machine : Machine, optional
        Spot size and timing constants.
    overwrite : bool, default False
        Whether to replace an existing file.
    progress : callable, optional
        Called with (completed layers, total layers).

    Returns
    -------
    Slices
        Layer statistics. `omitted_settings` lists the laser settings that a binary file lacks.

    Raises
    ------
    InputError
        If a setting is out of range, or `out` does not end in .cli or may not be replaced.
    """
    settings = {POWER: power_w, SPEED: speed_mm_s}
    laser_settings = {
        name: validate_value(name, value) for name, value in settings.items() if value is not None
    }
    if out is not None and Path(out).suffix.lower() != SLICE_FILE_SUFFIX:
        raise InputError(
            f"out must end in {SLICE_FILE_SUFFIX}, got {out}.",
            f"Name it {Path(out).stem}{SLICE_FILE_SUFFIX}.",
            "out",
        )
    part = lattice if isinstance(lattice, Part) else lattice.part
    slicer = Slicer(part, layer_mm, hatch_mm, machine)
    instance = PartInstance(Path(out or "part").stem, slicer, power_w, speed_mm_s)
    is_ascii = POWER in laser_settings if ascii is None else ascii
    target = atomic_write(Path(out), overwrite=overwrite) if out else Path(os.devnull).open("wb")  # noqa: SIM115
    with target as stream:
        [result] = write_slice_file(
            [instance], stream, AsciiLayerEncoder() if is_ascii else BinaryLayerEncoder(), progress
        )
    return (
        replace(result, omitted_settings=list(laser_settings)) if out and not is_ascii else result
    )


def slice_candidate(
    lattice: Lattice | Part, candidate: Any, out: str | PathLike[str], **options: Any
) -> Slices:
    """Write laser tracks at a candidate's process settings. `options` are passed to `slices`."""
    laser_settings = {"power_w": candidate[POWER], "speed_mm_s": candidate[SPEED]}
    return slices(lattice, candidate[LAYER], candidate[HATCH], out=out, **laser_settings, **options)
