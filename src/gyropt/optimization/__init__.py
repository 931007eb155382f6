"""Inverse design: from a target to printable settings, and the planning of the next build.

`target` turns the user's keywords into constraints on the `responses`, and `problem` joins them
with a predictor and the limits. `search` samples the `search_space` and scores it with the
`objective`; `selection` picks the candidates, and `infeasibility` explains a search that finds
none. `part_design` verifies each candidate of a whole part by its `rating`. `design` and `planning`
are the entry points, and `sensitivity` varies a chosen candidate.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
