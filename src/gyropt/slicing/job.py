"""A build job: parts on one plate, written as one slice file, and the statistics of each."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from gyropt.core import ProgressCallback, check_cancelled, report_progress
from gyropt.formats import OPEN_DIRECTION, LayerEncoder
from gyropt.geometry import validate_connectivity
from gyropt.slicing.connectivity import ComponentTracker
from gyropt.slicing.result import Slices
from gyropt.slicing.slicer import Island, SlicedBatch, Slicer

DEFAULT_SPEED_MM_S = 1000.0  # for the build time, if no scan speed is given


@dataclass(frozen=True)
class PartInstance:
    """A part with its laser settings, translated by `shift_mm` along x and y.

    Instances that share a slicer are sliced once.
    """

    label: str
    slicer: Slicer
    power_w: float | None = None
    speed_mm_s: float | None = None
    shift_mm: tuple[float, float] = (0.0, 0.0)

    @property
    def bounds_mm(self) -> np.ndarray:
        """The minimum and the maximum x, y and z on the plate, shaped (2, 3)."""
        xy_mm = np.asarray(self.slicer.part.bounds_mm)[:, :2] + self.shift_mm
        return np.column_stack([xy_mm, [0, self.slicer.layer_count * self.slicer.layer_mm]])


@dataclass(eq=False)
class SliceStatistics:
    """Running totals over a slicer's layers."""

    slicer: Slicer
    tracker: ComponentTracker
    metal_mm2: float = 0.0
    lengths_mm: np.ndarray = field(default_factory=lambda: np.zeros(3))
    """Of the contours, the single tracks and the hatches."""
    track_count: int = 0
    islands: list[Island] = field(default_factory=list)

    @property
    def bodies_mm3(self) -> np.ndarray:
        """The ascending volumes of the metal's components. All but the last are fragments."""
        return self.tracker.list_sizes_mm2(is_metal=True) * self.slicer.layer_mm

    @property
    def voids_mm3(self) -> np.ndarray:
        return self.tracker.list_sizes_mm2(is_metal=False) * self.slicer.layer_mm

    def add_batch(self, batch: SlicedBatch) -> None:
        self.metal_mm2 += batch.metal.area_mm2
        self.lengths_mm += batch.toolpaths.lengths_mm
        self.track_count += batch.toolpaths.track_count
        self.islands += batch.islands

    def validate_connectivity(self) -> None:
        """Raise InputError if the fragments or the sealed voids are too large to ignore."""
        main_mm3 = self.metal_mm2 and self.bodies_mm3[-1]
        validate_connectivity(self.slicer.part, main_mm3, self.bodies_mm3[:-1], self.voids_mm3)

    def to_result(self, speed_mm_s: float | None) -> Slices:
        """Return the totals, with the times for this scan speed."""
        slicer, machine = self.slicer, self.slicer.machine
        speed_mm_s = speed_mm_s or DEFAULT_SPEED_MM_S
        contours_m, single_tracks_m, hatches_m = (self.lengths_mm / 1000).tolist()
        hatched_mm2 = 1000 * hatches_m * (slicer.hatch_mm or 0)
        laser_time_s = float(
            machine.compute_laser_time_s(self.lengths_mm.sum(), self.track_count, speed_mm_s)
        )
        track_statistics: dict[str, Any] = {
            "single_track_length_m": single_tracks_m,
            "hatch_length_m": hatches_m,
            "scan_length_m": contours_m + single_tracks_m + hatches_m,
            "contour_share_pct": 100 * max(1 - hatched_mm2 / self.metal_mm2, 0),
            "laser_time_s": laser_time_s,
            "build_time_s": laser_time_s + slicer.layer_count * machine.recoat_s,
            "assumptions": f"{machine.assumptions} The scan speed is {speed_mm_s:,g} mm/s.",
        }
        return Slices(
            layers=slicer.layer_count,
            layer_thickness_mm=slicer.layer_mm,
            hatch_spacing_mm=slicer.hatch_mm,
            volume_mm3=self.metal_mm2 * slicer.layer_mm,
            contour_length_m=contours_m,
            islands=list(self.islands),
            specks_removed=len(self.bodies_mm3) - 1,
            specks_mm3=float(self.bodies_mm3[:-1].sum()),
            voids_filled=len(self.voids_mm3),
            slicer=slicer,
            **(track_statistics if slicer.hatch_mm else dict.fromkeys(track_statistics)),
        )


def write_slice_file(
    parts: Sequence[PartInstance],
    stream: BinaryIO,
    encoder: LayerEncoder,
    progress: ProgressCallback | None = None,
) -> list[Slices]:
    """Slice parts, and write them as one Common Layer Interface file.

    The parts are sliced one after another into a temporary file, so that memory grows with neither
    their height nor their number. Their records are then copied to `stream` in order of layer.

    Parameters
    ----------
    parts : sequence of PartInstance
        All with the same layer thickness.
    stream : binary file
    encoder : LayerEncoder
    progress : callable, optional
        Called with (completed layers, total layers).

    Returns
    -------
    list of Slices
        One for each of `parts`.

    Raises
    ------
    InputError
        If a part has large loose fragments or sealed pores. Nothing is then written.
    """
    [layer_mm] = {part.slicer.layer_mm for part in parts}
    slicers = dict.fromkeys(part.slicer for part in parts)
    statistics = {slicer: SliceStatistics(slicer, slicer.create_tracker()) for slicer in slicers}
    progress = progress or partial(report_progress, "Slicing")
    completed_count, total_count = 0, sum(slicer.layer_count for slicer in statistics)
    records = defaultdict(list)  # by layer number: (part ID, offset, size) in the temporary file
    with tempfile.TemporaryFile() as buffer:
        for slicer, totals in statistics.items():
            instances = [
                (i, part) for i, part in enumerate(parts, start=1) if part.slicer is slicer
            ]
            for batch in slicer.iter_batches(totals.tracker):
                totals.add_batch(batch)
                for part_id, part in instances:
                    encoded = _encode_batch(encoder, part_id, part, batch)
                    for index, record in zip(batch.layout.indices, encoded, strict=True):
                        records[index + 1].append((part_id, buffer.tell(), buffer.write(record)))
                completed_count += len(batch.layout.indices)
                progress(completed_count, total_count)
            totals.validate_connectivity()

        corners_mm = np.concatenate([part.bounds_mm for part in parts])
        bounds_mm = np.array([corners_mm.min(axis=0), corners_mm.max(axis=0)])
        stream.write(encoder.encode_header([part.label for part in parts], bounds_mm, len(records)))
        for number in sorted(records):
            check_cancelled()
            stream.write(encoder.encode_layer_start(number * layer_mm))
            for _, offset, size in sorted(records[number]):
                buffer.seek(offset)
                stream.write(buffer.read(size))
        stream.write(encoder.footer)
    return [statistics[part.slicer].to_result(part.speed_mm_s) for part in parts]


def _encode_batch(
    encoder: LayerEncoder, part_id: int, part: PartInstance, batch: SlicedBatch
) -> list[bytes]:
    """Return one instance's laser settings, contours, single tracks and hatches in each layer."""
    paths, groups = batch.toolpaths, []
    for lines, is_closed in (paths.contours, True), (paths.single_tracks, False):
        lines, layer_offsets = batch.layout.collect_lines(lines)
        directions = lines.areas_um2 > 0 if is_closed else np.full(len(lines), OPEN_DIRECTION)
        groups.append(
            encoder.encode_polylines(
                part_id, lines.points_um, lines.offsets, directions, layer_offsets, part.shift_mm
            )
        )
    hatches, layer_offsets = batch.layout.collect_lines(paths.hatches)
    groups.append(encoder.encode_hatches(part_id, hatches.points_um, layer_offsets, part.shift_mm))
    settings = encoder.encode_laser_settings(part.power_w, part.speed_mm_s)
    return [b"".join([settings, *commands]) for commands in zip(*groups, strict=True)]
