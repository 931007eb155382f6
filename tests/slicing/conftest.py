"""Conversions between the slicer's rings and Shapely, which is the tests' independent reference."""

import numpy as np
import pytest
import shapely

from gyropt.slicing.polylines import Polylines
from gyropt.slicing.region import Region


@pytest.fixture(scope="session")
def to_geometry():
    def convert_rings(rings):
        return shapely.build_area(shapely.MultiLineString(rings.to_list()))

    return convert_rings


@pytest.fixture(scope="session")
def to_region():
    def convert_geometry(geometry):
        snapped = shapely.orient_polygons(shapely.set_precision(geometry, 0.001))
        rings = shapely.get_rings(shapely.get_parts(snapped))
        return Region(Polylines.from_list([np.array(ring.coords) for ring in rings]))

    return convert_geometry
