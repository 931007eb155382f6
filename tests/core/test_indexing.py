import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gyropt.core.indexing import label_components


def test_component_labels_match_scipy():
    a, b = np.random.default_rng(0).integers(500, size=(2, 300))
    _, expected = connected_components(coo_array((np.ones(300), (a, b)), shape=(500, 500)))
    assert np.array_equal(label_components(500, a, b), expected)
