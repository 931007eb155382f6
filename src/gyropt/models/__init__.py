"""Regression models from print settings to mechanical properties.

`base.Model` is the contract and `registry` maps names to its implementations. `learn` returns a
`Predictor`, which binds a fitted model to its tests and to one lab.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
