"""From a test machine's export to each specimen's ISO 13314 quantities.

`exports` reads a file into one log per specimen, using `channels`, `segmentation` and `preamble`.
`sizing` and `rig` convert force and travel into stress and strain. `preprocessing`, `elastic` and
`quantities` analyse that curve, and `diagnostics` checks the results. `analysis.curve` runs it all.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
