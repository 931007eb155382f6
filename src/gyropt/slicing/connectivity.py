"""Connected components of the metal and of the voids, labelled a few layers at a time.

A component's size is the sum of its faces' areas, which is its volume over the layer thickness.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gyropt.core import label_components
from gyropt.slicing.polylines import NO_POLYLINES
from gyropt.slicing.region import EXTERIOR, Region, find_overlaps
from gyropt.slicing.sections import Sections

_OUTSIDE = 0  # the label of the void around the part
_COMPONENT = np.dtype(
    [("parent", int), ("area_mm2", float), ("is_metal", bool), ("first", int), ("last", int)]
)


class LinkedSections(NamedTuple):
    """Sections, and the pairs of faces that touch from one layer to the next.

    Each array of links holds the upper faces and then the lower ones, shaped (2, link).
    """

    sections: Sections
    inner_links: np.ndarray
    base_links: np.ndarray
    """Their lower faces belong to the previous sections."""
    is_island: np.ndarray
    """For each ring, whether its face is metal that touches none in the layer below."""


def link_sections(below: Sections | None, sections: Sections) -> LinkedSections:
    """Overlay each layer on the one below it. With nothing `below`, the first has no links."""
    layout, region = sections
    slots = layout.find_slots(region.rings)
    base, base_indices = NO_POLYLINES, slots[:0]
    if below:
        top_slot = len(below.layout.indices) - 1
        base_indices = np.flatnonzero(below.layout.find_slots(below.region.rings) == top_slot)
        base = below.region.rings.take(base_indices, -top_slot * layout.pitch_um)
    inner_indices = np.flatnonzero(slots < len(layout.indices) - 1)
    lower = Region(base + region.rings.take(inner_indices, layout.pitch_um))
    links = np.array(find_overlaps(region, lower))
    has_lower_layer = np.append(slots, 1) >= (0 if below else 1)
    links = links[:, has_lower_layer[links[0]]]

    is_base = (links[1] != EXTERIOR) & (links[1] < len(base))
    links[1] = np.concatenate([base_indices, inner_indices, [EXTERIOR]])[links[1]]
    is_island = region.is_metal & has_lower_layer
    is_island[links[0]] = False
    return LinkedSections(sections, links[:, ~is_base], links[:, is_base], is_island[:-1])


class ComponentTracker:
    """A union-find forest of the components of consecutive layers.

    Only a component that does not continue from the previous sections adds a node.

    Parameters
    ----------
    max_fragment_mm2, max_void_mm2 : float
        The sizes up to which a component is small.
    can_seal_voids : bool
        If False, every void counts as open to the outside.
    layer_count : int
        Of the whole part. The voids of its first and its last layer are open.
    """

    def __init__(
        self, max_fragment_mm2: float, max_void_mm2: float, can_seal_voids: bool, layer_count: int
    ) -> None:
        self._max_small_mm2 = np.array([max_void_mm2, max_fragment_mm2])
        self._can_seal_voids, self._layer_count = can_seal_voids, layer_count
        self._nodes = np.array([(_OUTSIDE, np.inf, False, 0, 0)], _COMPONENT)
        self._node_count = 1

    def label_sections(
        self, batches: Iterable[LinkedSections]
    ) -> Iterator[tuple[LinkedSections, np.ndarray]]:
        """Yield consecutive sections, each with the labels of its faces.

        They are buffered until each of their components has ended or is no longer small, so that
        `is_small` is final for them. That takes about one cell's height at most.
        """
        pending: deque[tuple[LinkedSections, np.ndarray]] = deque()
        labels = np.empty(0, int)
        for batch in batches:
            labels, top_index = self._label_faces(batch, labels), batch.sections.layout.indices[-1]
            pending.append((batch, labels))
            while pending and not self._is_undecided(pending[0][1], top_index):
                yield pending.popleft()
        yield from pending

    def is_small(self, labels: np.ndarray) -> np.ndarray:
        """Return whether each label's component is a fragment or a void that can be ignored."""
        roots = self._find_roots(labels)
        limits_mm2 = self._max_small_mm2.take(self._nodes["is_metal"][roots])
        return self._nodes["area_mm2"][roots] <= limits_mm2

    def get_first_indices(self, labels: np.ndarray) -> np.ndarray:
        """Return the index of the lowest layer of each label's component."""
        return self._nodes["first"][self._find_roots(labels)]

    def list_sizes_mm2(self, is_metal: bool) -> np.ndarray:
        """Return the ascending sizes of the metal's components, or of the sealed voids."""
        nodes = self._nodes[1 : self._node_count]
        is_root = nodes["parent"] == np.arange(1, self._node_count)
        return np.sort(nodes["area_mm2"][is_root & (nodes["is_metal"] == is_metal)])

    def _is_undecided(self, labels: np.ndarray, index: int) -> bool:
        is_growing = self._nodes["last"][self._find_roots(labels)] == index
        return bool((is_growing & self.is_small(labels)).any())

    def _label_faces(self, batch: LinkedSections, previous_labels: np.ndarray) -> np.ndarray:
        layout, region = batch.sections
        indices, face_count = (
            layout.indices[0] + layout.find_slots(region.rings),
            len(region.is_metal),
        )
        is_exposed = (
            (indices == 0) | (indices == self._layer_count - 1) | (not self._can_seal_voids)
        )
        open_voids = np.flatnonzero(is_exposed & ~region.is_metal[:-1])
        links = np.hstack([batch.inner_links, [open_voids, np.full_like(open_voids, EXTERIOR)]])
        groups = label_components(face_count, *links % face_count)

        # Each group of faces continues one component, and merges any others that it touches.
        labels, based_groups = np.full(groups.max() + 1, -1), groups[batch.base_links[0]]
        labels[based_groups] = base_roots = self._find_roots(previous_labels[batch.base_links[1]])
        labels[groups[EXTERIOR]] = _OUTSIDE
        is_new = labels < 0
        labels[is_new] = self._add_nodes(int(is_new.sum()), first_index=layout.indices.stop)
        is_join = labels[based_groups] != base_roots
        for pair in set(zip(labels[based_groups[is_join]], base_roots[is_join], strict=True)):
            self._merge_components(*self._find_roots(np.array(pair)))

        labels = self._find_roots(labels)[groups]
        self._nodes["is_metal"][labels] = region.is_metal
        np.add.at(self._nodes["area_mm2"], labels, region.face_areas_mm2)
        np.minimum.at(self._nodes["first"], labels[:-1], indices)
        np.maximum.at(self._nodes["last"], labels[:-1], indices)
        return labels

    def _add_nodes(self, count: int, first_index: int) -> np.ndarray:
        labels = np.arange(self._node_count, self._node_count + count)
        self._node_count += count
        if self._node_count > len(self._nodes):
            self._nodes = np.append(self._nodes, np.zeros(self._node_count, _COMPONENT))
        self._nodes["parent"][labels], self._nodes["first"][labels] = labels, first_index
        return labels

    def _merge_components(self, a: int, b: int) -> None:
        """Unite two roots by size, which keeps the trees shallow and the outside a root."""
        areas_mm2, first_indices = self._nodes["area_mm2"], self._nodes["first"]
        if a != b:
            smaller, larger = (a, b) if areas_mm2[a] <= areas_mm2[b] else (b, a)
            self._nodes["parent"][smaller] = larger
            areas_mm2[larger] += areas_mm2[smaller]
            first_indices[larger] = min(first_indices[a], first_indices[b])

    def _find_roots(self, labels: np.ndarray) -> np.ndarray:
        parents = self._nodes["parent"]
        while ((roots := parents[labels]) != labels).any():
            labels = roots
        return labels
