"""Cells, numbers and headers from any text file or workbook.

`sheets` and `workbooks` decode a file into rows of text. `numbers` interprets cells, and `headers`
finds the rows that name the columns. `numeric_sheet` and `blocks` read a long export as arrays.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
