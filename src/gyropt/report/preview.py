"""Software rendering of a lattice from its fields, with no mesh and no display.

Parallel rays enter the part at its own triangles, and advance through the pores to the first metal.
"""

import io
import math
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from gyropt.core import map_in_threads
from gyropt.geometry import Box, GridField, Part, Polyhedron, build_uniform_axes, cast_rays
from gyropt.meshing import Lattice

type PointField = Callable[[np.ndarray], np.ndarray]
"""A function of points in mm, shaped (3 axes, point)."""

_AZIMUTH, _ELEVATION = np.radians([32, 26])
_RIGHT = np.array([np.cos(_AZIMUTH), np.sin(_AZIMUTH), 0])
_FORWARD = np.array(
    [
        -np.sin(_AZIMUTH) * np.cos(_ELEVATION),
        np.cos(_AZIMUTH) * np.cos(_ELEVATION),
        -np.sin(_ELEVATION),
    ]
)
_VIEW = np.array([np.cross(_FORWARD, _RIGHT), _RIGHT, _FORWARD])  # rows: down, right, forward
_FORWARD_COLUMN = _FORWARD[:, None].astype(np.float32)
_LIGHT_DIRECTION = np.array([-0.62, -0.38, -0.69]) @ _VIEW
_SHADOW_RGB, _METAL_RGB, _HIGHLIGHT_RGB = (16, 28, 44), (138, 160, 186), (250, 252, 255)
_CUT_FACE_BRIGHTNESS = 0.22  # extra brightness of a box's cut faces, which shows the pattern
_OVERSAMPLING = 1.5
_BATCH_PIXEL_COUNT = 50_000  # one thread's task, whose arrays fit in the CPU cache
_SAMPLED_NODE_COUNT = 1_000_000  # of a density or a solid region, which rays interpolate
_MIN_STEP = 0.02  # of a ray, in cells. It is less in a lattice with thin walls
_DIFFERENCE_STEP = 0.002  # in cells, for normals: large enough for single precision
_FRAME_TOLERANCE_MM = 1e-4  # a ray that enters the part this near to the frame meets the frame
_RESAMPLING = Image.Resampling.BILINEAR


def lattice_png(lattice: Lattice, pixels: int = 720) -> bytes:
    """Render a lattice from above one corner, on a transparent background. It builds no mesh.

    Parameters
    ----------
    lattice : Lattice
        Result of `gyropt.lattice` or `gyropt.coupon`.
    pixels : int, default 720
        Length of the image's longer side.

    Returns
    -------
    bytes
        A PNG image.
    """
    depth, brightness = _render_part(lattice.part, _OVERSAMPLING * pixels)
    # The part is one body, so anything apart from its outline is a fragment that no file holds.
    regions, _ = ndimage.label(np.isfinite(depth), np.ones((3, 3)))
    is_metal = regions == np.bincount(regions.ravel())[1:].argmax() + 1
    palette = [
        np.interp(range(256), [0, 170, 255], channel)
        for channel in zip(_SHADOW_RGB, _METAL_RGB, _HIGHLIGHT_RGB, strict=True)
    ]

    image = Image.fromarray(
        np.dstack([255 * brightness.clip(0, 1), 255 * is_metal]).astype(np.uint8)
    )
    image = ImageOps.expand(image.crop(image.getbbox()), pixels // 40)
    scale = pixels / max(image.size)
    image = image.resize((max(round(scale * image.width), 1), max(round(scale * image.height), 1)))
    gray, alpha = image.split()
    gray.putpalette(np.array(palette, np.uint8).T.tobytes())
    image = gray.convert("RGB")
    image.putalpha(alpha)
    stream = io.BytesIO()
    image.save(stream, "png", compress_level=3)
    return stream.getvalue()


def _render_part(part: Part, size_pixels: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the depth in mm and the brightness, each of shape (rows, columns)."""
    envelope, frame = Polyhedron.from_body(part.shape.envelope), part.shape.frame
    projected_mm = envelope.vertices @ _VIEW[:2].T
    pixel_mm = np.ptp(projected_mm, axis=0).max() / size_pixels
    rows, columns = (
        np.arange(mm.min() + pixel_mm / 2, mm.max(), pixel_mm) for mm in projected_mm.T
    )
    metal_field = _build_metal_field(part)
    cut_brightness = _CUT_FACE_BRIGHTNESS if isinstance(part.shape.envelope, Box) else 0

    def render_rows(rows: np.ndarray) -> np.ndarray:
        image = np.zeros((2, len(rows) * len(columns)), np.float32)
        depth = image[0]
        depth[:] = np.inf
        if frame:
            pixels, starts, _, normals = _find_spans(frame, rows, columns)
            # Reversed, so that a pixel's nearest span is assigned last.
            image[:, pixels[::-1]] = starts[::-1], _compute_brightness(normals)[::-1]
        pixels, starts, ends, normals = _find_spans(envelope, rows, columns)
        spans = np.flatnonzero(starts < depth[pixels] - _FRAME_TOLERANCE_MM)
        pixels, starts, normals = pixels[spans], starts[spans], normals[:, spans]
        row, column = np.divmod(pixels, len(columns))
        entries = (_VIEW.T @ [rows[row], columns[column], starts]).astype(np.float32)
        lengths = np.minimum(ends[spans], depth[pixels]) - starts
        distances = _trace_rays(part, metal_field, entries, lengths)
        rays = np.flatnonzero((distances > 0) & (distances < lengths))
        points = entries[:, rays] + _FORWARD_COLUMN * distances[rays]
        normals[:, rays] = _compute_normals(metal_field, points, part.infill.cell_mm)
        shades = _compute_brightness(normals) + cut_brightness * (distances == 0)
        rays = np.flatnonzero(distances < lengths)[::-1]
        image[:, pixels[rays]] = (starts + distances)[rays], shades[rays]
        return image.reshape(2, len(rows), len(columns))

    batches = np.array_split(rows, math.ceil(len(rows) * len(columns) / _BATCH_PIXEL_COUNT))
    depth, brightness = np.concatenate([*map_in_threads(render_rows, batches)], axis=1)
    cell_mm = part.infill.cell_mm
    return depth, brightness * _compute_ambient_occlusion(
        depth, cell_mm, max(cell_mm / pixel_mm, 3)
    )


def _find_spans(body: Polyhedron, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the spans of rays inside `body`, in order: pixel, start, end and entry normal."""
    hits = cast_rays((body.triangles @ _VIEW.T).T, rows, columns)
    pixels = hits.row * len(columns) + hits.column
    entries, exits = np.lexsort([hits.depth, pixels]).reshape(-1, 2).T
    normals = body.normals.T.take(hits.triangle[entries], axis=1)
    return pixels[entries], hits.depth[entries], hits.depth[exits], normals


def _build_metal_field(part: Part) -> PointField:
    """Return a lower bound of the signed distance in mm to the lattice and the solid regions."""
    infill, level_set = part.infill, part.infill.lattice_type.level_set
    origin_mm = part.bounds_mm[0, :, None].astype(np.float32)
    radians_per_mm = 2 * math.pi / infill.cell_mm
    angles, spacing = np.linspace(0, 2 * np.pi, 25, retstep=True)
    gradient = np.gradient(level_set.surface.field(*np.ix_(angles, angles, angles)), spacing)
    max_slope = radians_per_mm * float(np.linalg.norm(gradient, axis=0).max())
    level = None if part.is_uniform else _sample_field(part, infill.evaluate_level)
    solid = _sample_field(part, part.solid_regions) if part.solid_regions else None

    def evaluate_mm(points_mm: np.ndarray) -> np.ndarray:
        g = level_set.surface.field(*radians_per_mm * (points_mm - origin_mm))
        excess = level_set.transform_field(g) - (
            level(points_mm) if level else infill.cells[0].level
        )
        return np.minimum(excess / max_slope, solid(points_mm)) if solid else excess / max_slope

    return evaluate_mm


def _sample_field(part: Part, field: GridField) -> PointField:
    """Return the trilinear interpolant of `field`, which can only be evaluated on a grid."""
    step_mm = math.cbrt(math.prod(part.shape.size_mm) / _SAMPLED_NODE_COUNT)
    x, y, z = build_uniform_axes(part.bounds_mm, step_mm)
    values = np.broadcast_to(field(x, y, z), (len(x), len(y), len(z))).astype(np.float32)
    return lambda points_mm: ndimage.map_coordinates(
        values, (points_mm - part.bounds_mm[0, :, None]) / step_mm, order=1, mode="nearest"
    )


def _trace_rays(
    part: Part, metal_field: PointField, entries: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Return how far each ray goes before metal, or infinity if there is none in its length."""
    min_step_mm = min(_MIN_STEP * part.infill.cell_mm, float(part.infill.min_wall_mm) / 2)
    values = metal_field(entries)
    distances = np.where(values <= 0, 0, np.inf).astype(np.float32)
    rays = np.flatnonzero(values > 0)
    values, positions = values[rays], np.zeros(len(rays), np.float32)
    while len(rays):
        steps = values + min_step_mm
        positions += steps
        new_values = metal_field(entries.take(rays, axis=1) + _FORWARD_COLUMN * positions)
        hits = np.flatnonzero(new_values <= 0)
        overshoots = steps[hits] * new_values[hits] / (new_values[hits] - values[hits])
        distances[rays[hits]] = positions[hits] - overshoots
        active = np.flatnonzero((new_values > 0) & (positions < lengths[rays]))
        rays, values, positions = rays[active], new_values[active], positions[active]
    return distances


def _compute_normals(field: PointField, points: np.ndarray, cell_mm: float) -> np.ndarray:
    """Return the unit gradient of `field`, shaped (3 axes, point)."""
    steps = _DIFFERENCE_STEP * cell_mm * np.eye(3, dtype=np.float32)
    gradient = np.array([field(points + step[:, None]) for step in steps]) - field(points)
    return gradient / np.linalg.norm(gradient, axis=0).clip(1e-30)


def _compute_brightness(normals: np.ndarray) -> np.ndarray:
    """Return the ambient, diffuse and specular light on unit normals shaped (3 axes, point)."""
    half_vector = (_LIGHT_DIRECTION - _FORWARD) / np.linalg.norm(_LIGHT_DIRECTION - _FORWARD)
    brightness = 0.18 - 0.14 * (_FORWARD @ normals) + 0.48 * (_LIGHT_DIRECTION @ normals).clip(0)
    return brightness + 0.18 * (half_vector @ normals).clip(0) ** 24


def _compute_ambient_occlusion(depth: np.ndarray, cell_mm: float, cell_pixels: float) -> np.ndarray:
    """Return a brightness factor, which is lower where a pixel lies behind its neighbours."""
    is_metal = np.isfinite(depth)
    depth = np.where(is_metal, depth, 0)
    coverage = _blur_image(is_metal, cell_pixels / 3).clip(1e-6)
    mean_depth = _blur_image(depth, cell_pixels / 3) / coverage
    return 0.25 + 0.88 / (1 + np.exp((5 * (depth - mean_depth) / cell_mm - 1.4).clip(max=20)))


def _blur_image(values: np.ndarray, scale_pixels: float) -> np.ndarray:
    """Return `values` blurred by downsampling and upsampling by the factor `scale_pixels`."""
    image = Image.fromarray(values.astype(np.float32))
    downsampled = image.resize(
        (int(image.width / scale_pixels) + 1, int(image.height / scale_pixels) + 1), _RESAMPLING
    )
    return np.asarray(downsampled.resize(image.size, _RESAMPLING))
