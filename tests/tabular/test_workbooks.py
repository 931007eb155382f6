from zipfile import ZipFile

import openpyxl

from gyropt.tabular.sheets import read_sheets

ODS = "urn:oasis:names:tc:opendocument:xmlns"


def test_percent_cell_is_read_as_displayed(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = 0.3
    worksheet = workbook.create_sheet("R&D")
    formats = ["0%", "0.0%", '0.0"%"', r"0\%", "[Red]0.000 %", "General"]
    for column, code in enumerate(formats, start=27):
        worksheet.cell(2, column, 0.307).number_format = code
    worksheet["A1"], worksheet["A1"].number_format = "text", "0%"
    workbook.save(tmp_path / "book.xlsx")
    first, second = read_sheets(tmp_path / "book.xlsx")
    assert list(first) == [["0.3"]]
    assert next(iter(second))[0] == "text"
    assert list(second)[1][26:] == ["30.7%", "30.7%", "0.307", "0.307", "30.7%", "0.307"]


def test_ods_merges_percentages_and_repeats_are_read(tmp_path):
    def format_cell(value, value_type="float", attributes=""):
        attributes += f' office:value-type="{value_type}" office:value="{value}"'
        return f"<table:table-cell {attributes}/>"

    def format_row(*cells, repeat_count=1, visibility="visible"):
        start = f'<table:table-row table:number-rows-repeated="{repeat_count}" '
        start += f'table:visibility="{visibility}">'
        return f"{start}{''.join(cells)}</table:table-row>"

    repeated, spanned = 'table:number-columns-repeated="2"', 'table:number-rows-spanned="2"'
    rows = [
        format_row(
            format_cell(0.25, "percentage", repeated),
            format_cell(1),
            repeat_count=2,
            visibility="collapse",
        ),
        format_row(format_cell(2, attributes=repeated), format_cell(0.5, "percentage", spanned)),
        format_row(format_cell(3, attributes=repeated), "<table:covered-table-cell/>"),
        format_row("<table:table-cell/>", '<table:table-cell table:formula="of:=1+1"/>'),
        format_row(
            '<table:table-cell table:number-columns-repeated="1024"/>', repeat_count=1_000_000
        ),
    ]
    with ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content xmlns:office="{ODS}:office:1.0" '
            f'xmlns:table="{ODS}:table:1.0"><office:body><office:spreadsheet>'
            f'<table:table table:name="a">{"".join(rows)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    (sheet,) = read_sheets(tmp_path / "book.ods")
    assert list(sheet) == [*[["25%", "25%", "1"]] * 2, ["2", "2", "50%"], ["3", "3", "50%"]]
    assert sheet.hidden_row_numbers == (1, 2)
    assert "count as empty: B5." in sheet.warnings[0]
