"""Finite elements on voxels. They know nothing of lattices, and their fields are single precision.

A periodic cell (`periodic`) has a uniform grid, and counts stresses in the solid's yield strength
and strains in its yield strain. A part (`contact_system`) has an octree, in mm, N and MPa.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
