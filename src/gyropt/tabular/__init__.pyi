from .blocks import (
    MIN_BLOCK_ROWS as MIN_BLOCK_ROWS,
    Block as Block,
    has_words as has_words,
    read_blocks as read_blocks,
)
from .headers import (
    Header as Header,
    HeaderVocabulary as HeaderVocabulary,
    Row as Row,
    find_header_row as find_header_row,
    read_table_header as read_table_header,
    split_header as split_header,
    split_header_stack as split_header_stack,
)
from .numbers import (
    AmbiguousNumberError as AmbiguousNumberError,
    detect_decimal_mark as detect_decimal_mark,
    format_cell_number as format_cell_number,
    parse_bare_number as parse_bare_number,
    strip_uncertainty as strip_uncertainty,
)
from .numeric_sheet import NumericSheet as NumericSheet
from .sheets import (
    WORKBOOK_SUFFIXES as WORKBOOK_SUFFIXES,
    Sheet as Sheet,
    build_sheet as build_sheet,
    read_sheets as read_sheets,
)
