"""Print settings for titanium gyroid lattices, learnt from compression tests.

Each command is one call of the same name: `gyropt.design(...)`, `gyropt.lattice(...)`.
"""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so a command pays only for the libraries it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
