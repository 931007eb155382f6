"""One periodic cell: its level set, feature sizes and effective properties.

`LatticeType` is the interface to all three. It interpolates shipped tables, and for a custom
surface it makes them with the solver behind `simulate`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
