"""The pipeline from a part to layers of toolpaths: sections, connectivity and scan planning."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice, starmap

import numpy as np

from gyropt.core import HATCH, LAYER, InputError, check_cancelled, map_in_threads, validate_value
from gyropt.formats import SLICE_UNIT_MM
from gyropt.geometry import Part, compute_max_fragment_mm3, compute_max_void_mm3
from gyropt.slicing.connectivity import ComponentTracker, LinkedSections, link_sections
from gyropt.slicing.layout import LayerLayout
from gyropt.slicing.machine import DEFAULT_MACHINE, Machine
from gyropt.slicing.region import Region
from gyropt.slicing.sections import PartSections, Sections, count_layers
from gyropt.slicing.snap_rounding import MAX_EXTENT_MM
from gyropt.slicing.toolpaths import Toolpaths, plan_toolpaths

MAX_CELL_SECTIONS = 2 * 10**7  # of the core, in all layers: a 150 mm cube of 2 mm cells at 50 µm
MAX_LAYER_CELLS = 30_000  # about 2 GB: a 340 mm square of 2 mm cells
MAX_COORDINATE_MM = 10_000  # a binary file holds whole micrometres up to 16,777 mm
# A batch of layers has about this many cells of core, which take 30 ms, and at most this many in
# its bounding box, which bounds the memory where the part is widest.
_MEAN_BATCH_CELLS, _MAX_BATCH_CELLS, _MAX_BATCH_LAYERS = 700, 10_000, 64


@dataclass(frozen=True)
class Island:
    """Metal that starts on loose powder, at a point in the slice file's coordinates."""

    layer: int
    x_mm: float
    y_mm: float
    z_mm: float
    area_mm2: float


@dataclass(frozen=True, eq=False)
class SlicedLayer:
    """One layer of a part."""

    number: int
    """Counted from 1."""
    z_mm: float
    """The height of its top above the build plate."""
    metal: Region
    """The section at its mid-height, without loose fragments and with small voids filled."""
    islands: list[Island]
    toolpaths: Toolpaths


@dataclass(frozen=True, eq=False)
class SlicedBatch:
    """Consecutive layers, whose metal and toolpaths are in the slots of a layout."""

    layout: LayerLayout
    metal: Region
    islands: list[Island]
    toolpaths: Toolpaths

    def split_layers(self, layer_mm: float) -> Iterator[SlicedLayer]:
        """Yield each layer in the part's coordinates."""
        paths = self.toolpaths
        groups = self.metal.rings, paths.contours, paths.single_tracks, paths.hatches
        layers = zip(*map(self.layout.split_lines, groups), strict=True)
        for number, (rings, *tracks) in enumerate(layers, start=self.layout.indices[0] + 1):
            islands = [island for island in self.islands if island.layer == number]
            yield SlicedLayer(number, number * layer_mm, Region(rings), islands, Toolpaths(*tracks))


class Slicer:
    """Slices a part that stands on the build plate by its lowest point. No mesh is built.

    Parameters
    ----------
    part : Part
        The `part` attribute of a `gyropt.lattice` result.
    layer_mm : float
        The layer thickness, at most a quarter of the cell size.
    hatch_mm : float, optional
        The hatch spacing. With it, a layer's toolpaths are a contour pass, single tracks and
        hatches. Without it, they are the outlines of the metal.
    machine : Machine

    Attributes
    ----------
    layer_count : int

    Raises
    ------
    InputError
        If a setting is out of range, or the part has too many cells.
    """

    def __init__(
        self,
        part: Part,
        layer_mm: float,
        hatch_mm: float | None = None,
        machine: Machine = DEFAULT_MACHINE,
    ) -> None:
        self.part, self.machine = part, machine
        self.layer_mm = validate_value(LAYER, layer_mm)
        self.hatch_mm = None if hatch_mm is None else validate_value(HATCH, hatch_mm)
        self.layer_count = count_layers(part.shape.size_mm[2], layer_mm)
        core, cell_mm2 = part.shape.core, part.infill.cell_mm**2
        section_count = core.volume_mm3 / cell_mm2 / layer_mm
        layer_cell_count = float(np.ptp(core.bounds_mm[:, :2], axis=0).prod()) / cell_mm2
        self._validate_size(section_count, layer_cell_count)
        mean_size = _MEAN_BATCH_CELLS * self.layer_count / section_count
        max_size = min(_MAX_BATCH_CELLS / layer_cell_count, _MAX_BATCH_LAYERS)
        self._batch_size = max(int(min(mean_size, max_size)), 1)

    def slice_layer(self, number: int) -> SlicedLayer:
        """Return one layer, counted from 1. Only the layers near it are sectioned."""
        if number not in range(1, self.layer_count + 1):
            raise InputError(
                f"There is no layer {number}. Choose 1 to {self.layer_count}.",
                field="preview_layer",
            )

        @cache
        def compute_section(index: int) -> Sections:
            check_cancelled()
            return self._sections.compute_sections(range(index, index + 1))

        depth = 1
        while True:
            start, tracker = max(number - 1 - depth, 0), self.create_tracker()
            sections = map(compute_section, range(start, self.layer_count))
            layers = tracker.label_sections(starmap(link_sections, _pair_with_previous(sections)))
            linked, labels = next(islice(layers, number - 1 - start, None))
            is_small = tracker.is_small(labels)
            # A small component that reaches the first section may continue below it.
            if start == 0 or (tracker.get_first_indices(labels[is_small]) > start).all():
                return next(self._build_batch(linked, is_small).split_layers(self.layer_mm))
            depth *= 2

    def iter_layers(self) -> Iterator[SlicedLayer]:
        """Yield every layer from the plate up. Only a few cells' height is in memory at once."""
        for batch in self.iter_batches(self.create_tracker()):
            yield from batch.split_layers(self.layer_mm)

    def iter_batches(self, tracker: ComponentTracker) -> Iterator[SlicedBatch]:
        """Yield the layers in batches, computed on every core. `tracker` gets their components."""
        self._load_kernels()
        indices, size = range(self.layer_count), self._batch_size
        batches = (indices[start : start + size] for start in indices[::size])
        sections = map_in_threads(self._sections.compute_sections, batches)
        links = map_in_threads(lambda pair: link_sections(*pair), _pair_with_previous(sections))
        labeled = (
            (linked, tracker.is_small(labels)) for linked, labels in tracker.label_sections(links)
        )
        return map_in_threads(lambda arguments: self._build_batch(*arguments), labeled)

    def create_tracker(self) -> ComponentTracker:
        """Return an empty tracker with this part's limits on fragments and voids."""
        part = self.part
        return ComponentTracker(
            compute_max_fragment_mm3(part) / self.layer_mm,
            compute_max_void_mm3(part) / self.layer_mm,
            can_seal_voids=bool(part.solid_regions or part.shape.frame),
            layer_count=self.layer_count,
        )

    @cached_property
    def _sections(self) -> PartSections:
        return PartSections(self.part, self.layer_mm)

    def _load_kernels(self) -> None:
        """Slice one layer in this thread, where Ctrl-C can interrupt a first run's compilation."""
        index = self.layer_count // 2
        sections = self._sections.compute_sections(range(index, index + 1))
        check_cancelled()
        self._build_batch(link_sections(None, sections), np.zeros_like(sections.region.is_metal))

    def _build_batch(self, linked: LinkedSections, is_small: np.ndarray) -> SlicedBatch:
        """Return the finished layers. `is_small` marks the faces of fragments and small voids."""
        layout, region = linked.sections
        # Without its rings, a small face merges into the faces around it.
        is_kept = ~(is_small[:-1] | is_small[region.parents])
        metal = region if is_kept.all() else Region(region.rings.select(is_kept))
        slots, islands = layout.find_slots(region.rings), []
        for face in np.flatnonzero(is_kept & linked.is_island).tolist():
            x_um, y_um = region.find_chord_um(face).mean(axis=0) - (
                0,
                slots[face] * layout.pitch_um,
            )
            number = layout.indices[slots[face]] + 1
            position_mm = x_um * SLICE_UNIT_MM, y_um * SLICE_UNIT_MM, number * self.layer_mm
            x_mm, y_mm, z_mm = np.round(position_mm, 4).tolist()
            islands.append(
                Island(number, x_mm, y_mm, z_mm, round(region.face_areas_mm2.item(face), 6))
            )
        toolpaths = Toolpaths(metal.rings)
        if self.hatch_mm:
            toolpaths = plan_toolpaths(metal, layout, self.machine, self.hatch_mm)
        return SlicedBatch(layout, metal, islands, toolpaths)

    def _validate_size(self, section_count: float, layer_cell_count: float) -> None:
        cell_mm = self.part.infill.cell_mm
        if self.layer_count < 1 or self.layer_mm > cell_mm / 4:
            raise InputError(
                f"Layers of {self.layer_mm:g} mm cannot form this part, whose cell is "
                f"{cell_mm:g} mm.",
                "Choose layers of at most a quarter of the cell.",
                LAYER,
            )
        width_mm = max(self.part.shape.size_mm[:2])
        distance_mm = np.abs(self.part.bounds_mm[:, :2]).max()
        for value, limit, quantity, fix in (
            (width_mm, MAX_EXTENT_MM, "mm along x or y", "a smaller part"),
            (distance_mm, MAX_COORDINATE_MM, "mm to the origin", "an origin near the part"),
            (layer_cell_count, MAX_LAYER_CELLS, "cells in a layer", "a larger cell"),
            (section_count, MAX_CELL_SECTIONS, "cells in all layers", "a larger cell or layer"),
        ):
            if value > limit:
                raise InputError(
                    f"The part has {value:,.0f} {quantity}, and slices allow only {limit:,}.",
                    f"Choose {fix}.",
                    LAYER,
                )


def _pair_with_previous(batches: Iterable[Sections]) -> Iterator[tuple[Sections | None, Sections]]:
    previous = None
    for sections in batches:
        yield previous, sections
        previous = sections
