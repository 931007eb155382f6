import re

import pytest

from gyropt.tabular.headers import (
    Header,
    HeaderVocabulary,
    find_header_row,
    read_block_header,
    read_table_header,
    split_header,
)


def count_names(row):
    return len({"Power", "Speed", "Modulus"} & set(row))


VOCABULARY = HeaderVocabulary(count_names, lambda row: row[0] == "Alloy", re.compile("Mean|SD"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("E [GPa]", ("E", "GPa")),
        ("scan_speed_mm_s", ("scan_speed", "mm/s")),
        ("Force (kN) (filtered)", ("Force (filtered)", "kN")),
        ("Power (contour)", ("Power", "contour")),
        ("Specimen", ("Specimen", "")),
    ],
)
def test_header_is_split_into_name_and_unit(text, expected):
    assert split_header(text) == expected


def test_header_row_is_first_row_with_max_name_count():
    rows = [["Power", "200"], ["Power", "Speed"], ["Power", "Speed"]]
    assert find_header_row(rows, count_names) == 1


def test_table_header_includes_group_subheader_and_unit_rows():
    rows = [
        ["Tests of May"],
        ["", "Laser", "", "Results"],
        ["ID", "Power", "Speed", "Modulus", ""],
        ["", "", "", "Mean", "SD"],
        ["", "W", "[mm/s]", "in GPa"],
        ["S1", "200", "900", "3.1", "0.2"],
    ]
    header = read_table_header(rows, VOCABULARY, search_row_count=5)
    assert (header.start_row, header.main_row, header.end_row) == (1, 2, 5)
    assert header.units == ["", "W", "mm/s", "GPa", ""]
    assert header.stacks[2] == ["Laser", "Speed", "", ""]
    assert header.stacks[4] == ["", "Modulus", "SD", ""]


def test_caption_is_not_part_of_table_header():
    rows = [["Alloy", "Ti64"], ["Power", "Speed"], ["200", "900"]]
    assert read_table_header(rows, VOCABULARY, search_row_count=3).stacks == [["Power"], ["Speed"]]


def test_block_header_joins_names_with_units_and_skips_notes():
    rows = [["S01"], ["Weg", "Kraft"], ["mm", "kN"], ["Range: 25 mm", "Range: 50 kN"]]
    header = read_block_header(rows, [0, 1], [0, 1], width=2)
    assert header.headers == [Header("Weg", "mm"), Header("Kraft", "kN")]
    assert header.titles == [rows[0], rows[3]]
