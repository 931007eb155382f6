"""Definitions that every package shares: columns, alloys, surfaces, units, results and errors.

It also holds general services: atomic file output, parallel work and the Numba decorator. It
imports no other package of gyropt, and each module is loaded on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
