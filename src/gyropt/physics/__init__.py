"""What needs no test data: the ideal curves, the melt pool and printability."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
