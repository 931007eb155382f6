"""Triangle meshes of lattice parts.

`Lattice` is the public result. `Mesher` selects a `Sampling` and a method: marching cubes on a
`BlockGrid`, or whole cells cut by the part's own triangles (`csg`). Both give a `Mesh`, which
stores each distinct block once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
