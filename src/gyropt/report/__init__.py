"""Text tables, figures and HTML reports, shared by the command line and the page.

`tabulate_*` returns a table of strings, `describe_*` prose, `plot_*` PNG bytes and `render_*` file
contents; `save_*` writes a directory. Figures live in separate modules, so that printing a table
does not import Matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
