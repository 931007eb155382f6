"""The result of slicing a part. It can be imported without the slicer's compiled kernels."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from gyropt.core import Result

if TYPE_CHECKING:
    from gyropt.slicing.slicer import Island, Slicer


@dataclass(frozen=True)
class Slices(Result):
    """The statistics of a sliced part, as returned by `gyropt.slices`.

    The attributes that depend on laser tracks are None if no hatch spacing was given.

    Attributes
    ----------
    layers : int
        The layer count.
    volume_mm3 : float
        The layers' total area times their thickness.
    scan_length_m : float or None
        The sum of `contour_length_m`, `single_track_length_m` and `hatch_length_m`.
    contour_share_pct : float or None
        The percentage of the metal that contours and single tracks melt, and hatches do not.
    laser_time_s, build_time_s : float or None
        Without and with recoating, under the stated `assumptions`.
    islands : list of Island
    specks_removed, specks_mm3 : int, float
        The count and the volume of the fragments that the part's boundary disconnects from the
        lattice. They are not scanned.
    voids_filled : int
    omitted_settings : list of str
        The column names of the given laser settings that the written file has no command for.
    """

    layers: int
    layer_thickness_mm: float
    hatch_spacing_mm: float | None
    volume_mm3: float
    contour_length_m: float
    single_track_length_m: float | None
    hatch_length_m: float | None
    scan_length_m: float | None
    contour_share_pct: float | None
    laser_time_s: float | None
    build_time_s: float | None
    assumptions: str | None
    islands: list[Island]
    specks_removed: int
    specks_mm3: float
    voids_filled: int
    slicer: Slicer = field(repr=False, compare=False)
    omitted_settings: list[str] = field(default_factory=list)

    def get_contents(self) -> dict[str, Any]:
        contents = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "slicer"}
        return contents | {"islands": [vars(island) for island in self.islands]}
