"""Parts as signed distance fields, independent of any mesher, slicer or solver.

A `Shape` holds a core and its solid metal, an `Infill` holds the lattice, and a `Part` combines the
two. `build_part` makes one from a user's options.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
