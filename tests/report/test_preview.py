import io

import numpy as np
from PIL import Image
from scipy import ndimage

from gyropt import lattice, lattice_png


def render_pixels(**options):
    result = lattice("network", cell_mm=2, meshed=False, **options)
    return np.array(Image.open(io.BytesIO(lattice_png(result, pixels=240))))


def test_plate_is_opaque_and_evenly_lit():
    image = render_pixels(density_pct=30, size_mm=(10, 10, 3), plate_mm=1)
    assert image.shape[1] == 240
    top = image[20:45, 105:135]
    assert top[..., 3].min() == 255 and np.abs(np.diff(top[..., 0].astype(int))).max() <= 5


def test_denser_lattice_covers_more_pixels():
    thin, dense = (render_pixels(density_pct=d, size_mm=4)[..., 3] > 127 for d in (12, 60))
    assert 0.2 < thin.mean() < dense.mean() - 0.05
    assert ndimage.label(dense)[1] == 1
