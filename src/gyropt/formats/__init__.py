"""Readers and writers of geometry files. They take and return arrays, and know nothing of parts.

STL and 3MF are read and written, OBJ, PLY and tables of points are read, and the Common Layer
Interface is written.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
