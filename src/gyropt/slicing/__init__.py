"""Layers, laser toolpaths and slice files, computed from a part's field without a mesh.

`Slicer` cuts the part (`sections`), tracks fragments and voids across layers (`connectivity`) and
plans each layer's `toolpaths`. `job` writes the layers of one or more parts to a file, and returns
their statistics. `machine` holds the printer's parameters and a closed-form build time.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
