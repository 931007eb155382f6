"""Distance transform, Gaussian filter and connected components of voxel masks shaped (x, y, z).

Each gives the result of its `scipy.ndimage` counterpart in about a tenth of the time, which
`design` needs in order to check every candidate. Lengths are in voxels.
"""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from gyropt.core import jit_kernel, map_in_threads, run_in_threads
from gyropt.geometry.union_find import number_sets, unite_sets

_SLAB_VOXEL_COUNT = 400_000  # one thread's task: its arrays stay in the processor's cache
_GAUSSIAN_CUTOFF = 4.5  # in standard deviations; smaller weights would make subnormal products


def split_into_slabs(shape: tuple[int, ...]) -> list[slice]:
    """Return ranges of the first axis, each of about `_SLAB_VOXEL_COUNT` voxels."""
    thickness = math.ceil(_SLAB_VOXEL_COUNT / math.prod(shape[1:]))
    return [slice(start, start + thickness) for start in range(0, shape[0], thickness)]


def compute_squared_distance(mask: np.ndarray, max_distance: float) -> np.ndarray:
    """Return each voxel's squared distance to the nearest true one, as uint16.

    It is exact up to `max_distance`, which must be under 180, and larger than that beyond.
    """
    squared = np.empty(mask.shape, np.uint16)
    window = int(max_distance) + 1
    mask = np.ascontiguousarray(mask)

    def minimize_planes(planes: np.ndarray) -> None:
        for plane in planes:
            source, target = plane.flatten(), plane.flatten()
            _minimize_over_rows(source, plane.shape[1], min(window, len(plane)), target)
            plane[:] = target.reshape(plane.shape)

    def transform_slab(slab: slice) -> None:
        _scan_rows(mask[slab], window, squared[slab])
        minimize_planes(squared[slab])

    run_in_threads(transform_slab, split_into_slabs(mask.shape))
    y_planes = squared.swapaxes(0, 1)
    run_in_threads(lambda slab: minimize_planes(y_planes[slab]), split_into_slabs(y_planes.shape))
    return squared


def dilate_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    """Return the voxels within `radius` of a true one."""
    return compute_squared_distance(mask, radius) <= int(radius**2)


def apply_gaussian_filter(values: np.ndarray, sigma: float) -> None:
    """Apply a Gaussian filter in place to float32 `values`, which are zero beyond the grid.

    It is the product of two filters of `sigma`/√2. The first one samples its result at that same
    spacing, which aliases by under 1e-3 and leaves matrix products of low rank.
    """
    spacing = sigma / math.sqrt(2)
    matrices = []
    for count in values.shape:
        nodes = np.arange(-_GAUSSIAN_CUTOFF, count / spacing + _GAUSSIAN_CUTOFF)
        offsets = np.arange(count) / spacing - nodes[:, None]
        weights = np.exp(-(offsets**2) / 2) / math.sqrt(2 * math.pi * spacing)
        matrices.append((weights * (np.abs(offsets) < _GAUSSIAN_CUTOFF)).astype(np.float32))
    along_x, along_y, along_z = matrices
    slabs = split_into_slabs(values.shape)

    def downsample_slab(slab: slice) -> np.ndarray:
        return (along_y @ values[slab]).reshape(-1, values.shape[2]) @ along_z.T

    def upsample_slab(slab: slice) -> None:
        planes = (along_x.T[slab] @ coarse).reshape(-1, len(along_z)) @ along_z
        np.matmul(along_y.T, planes.reshape(-1, len(along_y), values.shape[2]), out=values[slab])

    with threadpool_limits(1, "blas"):  # on a busy machine, its threads cost ten times the work
        coarse = np.vstack([*map_in_threads(downsample_slab, slabs)])
        coarse = along_x @ coarse.reshape(len(values), -1)
        run_in_threads(upsample_slab, slabs)


class Components:
    """The connected components of a mask, held as runs along z.

    Parameters
    ----------
    mask : array of bool
    joins_corners : bool
        Whether voxels that share only an edge or a corner are connected.

    Attributes
    ----------
    sizes : array of int
        The voxel count of each component, in the order of their first voxels.
    """

    def __init__(self, mask: np.ndarray, joins_corners: bool = True) -> None:
        self._shape = mask.shape
        rows = mask.reshape(-1, mask.shape[2])
        is_change = np.empty((len(rows), mask.shape[2] + 1), bool)
        is_change[:, 0], is_change[:, -1] = rows[:, 0], rows[:, -1]
        np.not_equal(rows[:, 1:], rows[:, :-1], out=is_change[:, 1:-1])
        # The start and the stop of each run, as flat indices into rows of one extra voxel.
        bounds = np.flatnonzero(is_change)
        self._labels = np.arange(len(bounds) // 2, dtype=np.int32)
        _label_runs(bounds, mask.shape[1], mask.shape[2] + 1, int(joins_corners), self._labels)
        self._bounds = bounds - bounds // is_change.shape[1]  # flat indices into the mask
        self.sizes = np.bincount(self._labels, bounds[1::2] - bounds[::2]).astype(int)

    def count_overlap(self, mask: np.ndarray) -> np.ndarray:
        """Return how many voxels of each component are true in `mask`."""
        counts = np.zeros_like(self.sizes)
        _count_in_runs(mask.ravel().view(np.uint8), self._bounds, self._labels, counts)
        return counts

    def to_grid(self, values: np.ndarray) -> np.ndarray:
        """Return a grid with each component's entry of `values` in its voxels, else zero."""
        run_values = np.zeros(len(self._bounds) + 1, values.dtype)
        run_values[1::2] = values[self._labels]
        lengths = np.diff(self._bounds, prepend=0, append=math.prod(self._shape))
        return run_values.repeat(lengths).reshape(self._shape)


@jit_kernel
def _label_runs(
    bounds: np.ndarray, y_count: int, row_length: int, diagonal: int, labels: np.ndarray
) -> None:
    """Set `labels`, which starts as 0, 1, 2..., to each run's component.

    `diagonal` is 1 if runs that touch at a corner are connected, and otherwise 0.
    """
    for x_offset, y_offset in (0, 1), (1, 0), (1, -1), (1, 1):
        if x_offset and y_offset and not diagonal:
            break
        offset, first = (x_offset * y_count + y_offset) * row_length, 0
        for run in range(len(labels)):
            start, stop = bounds[2 * run], bounds[2 * run + 1]
            if not 0 <= np.uint32(start) // np.uint32(row_length) % y_count + y_offset < y_count:
                continue
            while first < len(labels) and bounds[2 * first + 1] + diagonal <= start + offset:
                first += 1
            other = first
            while other < len(labels) and bounds[2 * other] - diagonal < stop + offset:
                unite_sets(labels, run, other)
                other += 1
    number_sets(labels)


@jit_kernel
def _count_in_runs(
    mask: np.ndarray, bounds: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> None:
    for run in range(len(labels)):
        count = 0
        for index in range(np.uint64(bounds[2 * run]), np.uint64(bounds[2 * run + 1])):
            count += mask[index]
        counts[labels[run]] += count


@jit_kernel
def _scan_rows(mask: np.ndarray, window: int, squared: np.ndarray) -> None:
    """Set `squared` to the squared distance along z alone, clipped at `window`."""
    x_count, y_count, z_count = mask.shape
    for i in range(x_count):
        for j in range(y_count):
            distance = window
            for k in range(z_count):
                distance = 0 if mask[i, j, k] else min(distance + 1, window)
                squared[i, j, k] = distance
            for k in range(z_count - 1, -1, -1):
                distance = min(distance + 1, squared[i, j, k])
                squared[i, j, k] = distance * distance


@jit_kernel
def _minimize_over_rows(
    source: np.ndarray, row_length: int, window: int, target: np.ndarray
) -> None:
    """Lower each row i of a flattened plane to source[i + n] + n², for all |n| < `window`."""
    for offset in range(1 - window, window):
        shift, penalty = offset * row_length, np.uint16(offset * offset)
        old, new = source[max(shift, 0) :], target[max(-shift, 0) :]
        for index in range(len(source) - abs(shift)):
            new[index] = min(new[index], np.uint16(old[index] + penalty))
