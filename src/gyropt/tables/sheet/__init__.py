"""Parsing of one sheet into rows with the schema's names and units.

Each stage returns an immutable result, which is the input of the next:

1. `layout.find_layout` locates the header, whose cells `headers` matches to the schema: `Layout`.
2. `column_mapping.map_columns` selects one candidate for each schema column: `ColumnMapping`.
3. `cells.read_cells` loads the cells, without the remarks and summary rows: `Cells`.
4. `rows.parse_tests` parses and validates each row: `SheetRows`.
"""
