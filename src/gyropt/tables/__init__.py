"""The table of tests: its schema, the published rows, and the user's files.

Reading: `sheet` maps the columns of each of the `sources` to the `schema` and parses its rows.
`table` joins them to the `published` rows, and assigns each row a status by `validation`,
`outliers` and `identity`. `notes` and `summary` describe the result.

Writing: `editing` returns a changed table, `merging` derives the changes from another table, and
`storage` writes the result to a file.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
