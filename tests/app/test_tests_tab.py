"""The My tests tab, the lab selector and the table's notices, in a real browser."""

import re
from pathlib import Path

import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
EXPORTS = Path(__file__).parents[1] / "curves" / "exports"
HEADER = (
    "specimen,lab,architecture,laser_power_w,scan_speed_mm_s,hatch_spacing_mm,layer_thickness_mm,"
    "relative_density_pct,unit_cell_size_mm,youngs_modulus_mpa,yield_strength_mpa\n"
)
A1 = "A1,Aston,sheet,200,1200,0.09,0.03,30,3,3000,170\n"
A2 = "A2,Aston,sheet,200,1200,0.09,0.03,40,3,3900,250\n"
PENDING_ROW = "S01,Aston,sheet,200,1200,0.09,0.03,30,3,,\n"
SIZES_HEADER = (
    "specimen,lab,architecture,relative_density_pct,youngs_modulus_mpa,area_mm2,height_mm\n"
)

# Each change to the table would refit the model for these two cards, which takes seconds.
# test_plan_card.py tests them.
DISABLE_MODEL_CARDS = """
from unittest.mock import patch
patch("gyropt.app.plan_card.PlanCard.refresh", lambda self: None).start()
patch("gyropt.app.tests_tab.MyTestsTab._restart_figures", lambda self: None).start()
"""


@pytest.fixture(scope="module")
def server(start_server):
    return start_server(DISABLE_MODEL_CARDS)


def read_table(server):
    return pd.read_csv(server.table_path, index_col="specimen")


def upload_export(window, file_name, source="sawn.csv"):
    window.upload_texts("exports", {file_name: (EXPORTS / source).read_text("utf_8")})


# Editing and undoing


def test_cells_are_edited_inline_and_undone(open_window, expect, server):
    original = HEADER + A1.replace(",200,", ",2000,") + A2 + PENDING_ROW
    server.write_table(original)
    window, other = open_window("My tests"), open_window("My tests")
    window.enter_texts({"A1 power": "200 W", "S01 hatch": "80um"})
    expect(window.locator(".confirmation")).to_have_text(
        "S01: hatch spacing is now 80um. Lab: Aston."
    )
    expect(other.get_input("S01 hatch")).to_have_value("0.08")
    assert read_table(server).loc["A1", "laser_power_w"] == 200
    other.close()

    window.enter_text("A2 density", "4O")
    expect(window.locator(".row-grid")).to_contain_text("Not saved")
    expect(window.get_input("A2 density")).to_have_attribute("aria-invalid", "true")
    assert read_table(server).loc["A2", "relative_density_pct"] == 40
    window.get_by_role("checkbox", name="More columns").click()
    window.enter_text("A2 condition", "hipped")
    expect(window.get_input("A2 condition")).to_have_value("HIP")
    window.get_button("Remove A1").dblclick()
    expect(window.locator(".confirmation")).to_have_text("Removed A1. Lab: Aston.")
    assert list(read_table(server).index) == ["A2", "S01"]

    for label, text in {"A1 power": "200", "A2 condition": "", "S01 hatch": "0.09"}.items():
        window.get_button("Undo").click()
        expect(window.get_input(label)).to_have_value(text)
    window.get_button("Undo").click()
    expect(window.get_input("A1 power")).to_have_value("2000")
    expect(window.get_button("Undo")).to_be_disabled()
    assert server.table_path.read_text() == original


@pytest.mark.slow
def test_undo_names_the_change_and_asks_before_reverting_another_window(
    open_window, expect, server
):
    server.write_table(HEADER + A1 + A2)
    window, other = open_window("My tests"), open_window("My tests")
    confirmation = window.locator(".confirmation")
    window.enter_text("A1 power", "210")
    expect(other.get_input("A1 power")).to_have_value("210")
    other.enter_text("A2 power", "220")
    expect(window.get_input("A2 power")).to_have_value("220")

    window.get_button("Undo").click()
    expect(window.locator(".my-table")).to_contain_text(
        "Another window made the last change: A2: laser power 200 W → 220 W."
    )
    assert read_table(server)["laser_power_w"].tolist() == [210, 220]
    window.get_button("Revert it").click()
    expect(confirmation).to_contain_text("Undone: A2: laser power")
    window.get_button("Undo").click()
    expect(confirmation).to_contain_text("Undone: A1: laser power 200 W → 210 W.")
    assert read_table(server)["laser_power_w"].tolist() == [200, 200]


# Merging an uploaded table


def test_uploaded_table_is_previewed_before_it_is_merged(open_window, expect, server):
    server.write_table(HEADER + A1.replace(",200,", ",2000,") + A2)
    window = open_window("My tests")
    window.enter_text("Lab", "Bremen")
    expect(window.locator(".add-tests")).to_contain_text("under the lab “Bremen”")
    new_row = "B1,,sheet,200,1200,0.09,0.03,50,3,5000,330\n"
    window.upload_texts("tables", {"march.csv": HEADER + A1 + A2.replace("3900", "4100") + new_row})
    expect(window.locator(".merge tbody tr")).to_contain_text(
        ["A2 in conflict Aston", "laser power 2,000 W → 200 W", "B1 added Bremen"]
    )
    assert len(read_table(server)) == 2
    window.get_by_role("radio", name="Replace it").click()
    window.get_button("Make these changes").dblclick()
    expect(window.locator(".confirmation")).to_have_text(
        "march.csv: 2 rows changed, 1 row added. Labs: Aston, Bremen."
    )
    assert read_table(server)[["lab", "laser_power_w", "youngs_modulus_mpa"]].values.tolist() == [
        ["Aston", 200, 3000],
        ["Aston", 200, 4100],
        ["Bremen", 200, 5000],
    ]

    window.upload_texts("tables", {"bad.csv": "Type;Density (%);E (GPa)\nsheet;4O;3,9"})
    expect(window.locator(".merge .error:visible")).to_contain_text("row 2")
    window.get_button("Cancel").click()
    ambiguous = "type,density,modulus (MPa),Young's modulus (MPa)\nsheet,35,3300,3600"
    window.upload_texts("tables", {"two.csv": ambiguous})
    window.get_button("Young's modulus").click()
    expect(window.locator(".merge tbody")).to_contain_text("3,600 MPa")
    window.get_button("Cancel").click()
    window.get_by_text("Or type one in").click()
    window.get_button("Network", within=".add-tests").click()
    window.enter_texts({"Specimen": "B2", "Relative density": "25", "Yield strength": "70"})
    window.get_button("Add for Bremen").click()
    expect(window.locator(".confirmation")).to_have_text("Added B2. Lab: Bremen.")


@pytest.mark.parametrize(
    ("resolution", "expected_mpa"),
    [("Replace it", [3100]), ("Add as another specimen", [3000, 3100])],
)
def test_uploaded_correction_of_an_unnamed_row_offers_a_choice(
    open_window, expect, server, resolution, expected_mpa
):
    table = SIZES_HEADER + ",Aston,sheet,30,3000,,\n"
    server.write_table(table)
    window = open_window("My tests")
    window.upload_texts("tables", {"corrected.csv": table.replace("3000", "3100")})
    expect(window.get_by_role("radio", name="Keep my row")).to_be_checked()
    window.get_by_role("radio", name=resolution).click()
    window.get_button("Make these changes").click()
    expect(window.locator(".confirmation")).to_contain_text("corrected.csv")
    assert read_table(server)["youngs_modulus_mpa"].tolist() == expected_mpa


# Changes that other programs make


@pytest.mark.slow
def test_page_follows_external_changes_to_the_table(open_window, expect, server):
    server.write_table(HEADER + A1)
    window = open_window()
    window.get_button("Cortical bone").click()
    expect(window.locator(".candidates")).to_contain_text("from 81 tests")
    invalid_tables = {
        "4O": HEADER + A1 + A2.replace(",40,", ",4O,"),
        "not a table": "no,table\n1,2\n",
    }
    for expected_message, table in invalid_tables.items():
        server.write_table(table)
        expect(window.locator(".notices")).to_contain_text(expected_message)
        expect(window.candidate_rows).to_have_count(0)

    replicates = "".join(
        f"R{index},Aston,sheet,200,1200,0.09,0.03,30,3,{modulus_mpa},{170 + index}\n"
        for index, modulus_mpa in enumerate([3050, 2950, 3020, 2980, 310])
    )
    other_lattice = "X1,Aston,honeycomb,200,1200,0.09,0.03,30,3,3100,175\n"
    server.write_table(HEADER + A1 + replicates + other_lattice + A2.replace("Aston", ""))
    expect(window.candidate_rows.first).to_be_visible()
    expect(window.get_input("Lab")).to_have_value("Aston")
    window.get_button("File them under Aston").click()
    expect(window.locator(".confirmation")).to_have_text("1 row filed. Lab: Aston.")

    window.open_tab("My tests")
    unused_rows = window.locator(".row-grid .unused")
    expect(unused_rows.locator(".badge")).to_have_text(["suspect", "left out"])
    expect(unused_rows.locator(".row-message")).to_contain_text(["310", "Honeycomb"])
    window.get_button("It is right").click()
    expect(unused_rows.locator(".badge")).to_have_text(["left out"])
    server.write_table(HEADER + A2)
    assert list(pd.read_csv(window.download_file("Download the table"))["specimen"]) == ["A2"]


def test_rows_removed_by_another_program_are_offered_back(open_window, expect, server):
    removed_row = A2.replace("A2", "NA")
    server.write_table(HEADER + A1 + removed_row)
    window = open_window("My tests")
    notice = window.locator(".removed-rows")
    expect(window.get_input("NA power")).to_be_visible()
    if notice.count():  # the rows of the tests that ran before on this server
        window.get_button("Accept the removal").click()
    expect(notice).to_have_count(0)
    server.write_table(HEADER + A1)
    expect(notice).to_contain_text("NA")
    window.get_button("Restore").click()
    expect(notice).to_have_count(0)
    assert removed_row in server.table_path.read_text()


# The lab selector


@pytest.mark.slow
def test_lab_is_unchanged_by_another_windows_rows(open_window, expect, server):
    window, other = open_window("My tests"), open_window("My tests")
    expect(window.locator(".add-tests")).to_contain_text("under the lab “my lab”")
    other.get_input("Lab").fill("Brem")
    expect(other.locator(".add-tests")).to_contain_text("under the lab “Brem”")
    server.write_table(HEADER + A1)
    for page, lab in ((window, "my lab"), (other, "Brem")):
        expect(page.get_input("A1 power")).to_have_value("200")
        expect(page.get_input("Lab")).to_have_value(lab)
        expect(page.locator(".add-tests")).to_contain_text(f"under the lab “{lab}”")
    expect(open_window().get_input("Lab")).to_have_value("Aston")

    other.enter_text("Lab", "aston")
    expect(other.get_input("Lab")).to_have_value("Aston")
    other.get_input("Lab").fill("A")
    other.enter_text("Lab", "")
    expect(other.get_input("Lab")).to_have_value("Aston")


def test_click_that_blurs_the_lab_input_is_handled_for_the_new_lab(open_window, expect, server):
    server.write_table(HEADER + A2.replace("Aston", ""))
    window = open_window()
    window.get_input("Lab").fill("Bremen")
    window.get_button("File them under Bremen").click(delay=500)
    expect(window.locator(".confirmation")).to_have_text("1 row filed. Lab: Bremen.")


# Reviewing and recording exports


def test_exports_are_reviewed_one_at_a_time(open_window, expect, server):
    window, valid = open_window("My tests"), (EXAMPLES / "S01.csv").read_text()
    card, skip_button = window.locator(".exports"), window.get_button(re.compile("^Skip$"))
    too_short = valid.replace("Height,15", "Height,9")  # so that its strain passes 100 %
    window.upload_texts(
        "exports", {"first.csv": valid, "second.csv": valid, "third.csv": too_short}
    )
    expect(card.locator("img")).to_be_visible()
    window.enter_text("Rig stiffness", "200kN/mm")
    skip_button.dblclick(delay=100)
    expect(card).to_contain_text("Check second.csv (1 more")
    expect(card).to_contain_text("method corrected")
    skip_button.click()

    expect(card.locator(".warning").first).to_be_visible()
    expect(window.get_button("Record for")).to_be_disabled()
    window.get_by_role("checkbox", name="accept it").click()
    window.get_button("Sheet", within=".exports").click()
    window.enter_texts({"Relative density": "30", "Condition": "HIP", "Build": "7", "Mass": "3,3"})
    window.get_button("Record for my lab").click()
    expect(window.locator(".recorded")).to_contain_text("Recorded")
    [row] = read_table(server).to_dict("records")
    assert (row["condition"], row["build"], row["strain_method"]) == ("HIP", 7, "corrected")
    assert (row["mass_g"], row["area_mm2"], row["height_mm"]) == (3.3, 225, 9)


def test_planned_size_is_measured_or_confirmed_before_recording(open_window, expect, server):
    server.write_table(SIZES_HEADER + "S01,A,network,26,,125.44,11.2\n")
    window = open_window("My tests")
    upload_export(window, "S01.csv")
    confirmation = window.get_by_role("checkbox", name="I confirm")
    record_button = window.get_button("Record for A")
    expect(confirmation).to_contain_text("planned height (11.2 mm)")
    expect(record_button).to_be_disabled()
    window.enter_texts({"Rig stiffness": "150kN/mm", "Height": "10.4", "Mass": "1.508g"})
    expect(window.locator(".exports")).to_contain_text("height 10.4 mm (measured)")
    expect(confirmation).to_contain_text("I confirm the planned area (125.44 mm²).")
    confirmation.click()
    record_button.click()
    expect(window.locator(".recorded")).to_contain_text("Recorded S01")
    row = read_table(server).iloc[0]
    assert row[["height_mm", "mass_g", "size_source"]].tolist() == [10.4, 1.508, "measured"]
    assert row["youngs_modulus_mpa"] == pytest.approx(4985, rel=1e-3)


def test_assumed_gauge_length_disables_recording(open_window, expect):
    window = open_window("My tests")
    upload_export(window, "clip.csv", "clip_gauge.csv")
    window.enter_texts({"Area": "125.44", "Height": "11.2"})
    expect(window.get_by_role("checkbox", name="assumed gauge length")).to_be_visible()
    expect(window.get_button("Record for")).to_be_disabled()
    window.enter_text("Gauge length", "6")
    expect(window.locator(".exports")).to_contain_text("4,985")
    expect(window.get_button("Record for")).to_be_enabled()


@pytest.mark.slow
def test_rig_stiffness_and_condition_are_kept_per_lab(open_window, expect, server):
    builds = [("S01", "A", 26), ("S01", "B", 30), ("S02", "B", 34)]
    rows = (f"{name},{lab},network,{density},,125.44,11.2\n" for name, lab, density in builds)
    server.write_table(SIZES_HEADER + "".join(rows))
    window = open_window("My tests")
    card = window.locator(".exports")

    def expect_entries(rig_stiffness, condition, method):
        expect(window.get_input("Rig stiffness")).to_have_value(rig_stiffness)
        expect(window.get_input("Condition")).to_have_value(condition)
        expect(card).to_contain_text(f"method {method}")

    window.enter_text("Lab", "A")
    upload_export(window, "S01.csv")
    expect(card).to_contain_text("“A” awaits this test: 26 %")
    window.enter_texts({"Rig stiffness": "150kN/mm", "Condition": "HIP"})
    expect_entries("150kN/mm", "HIP", "corrected")

    window.enter_text("Lab", "B")
    expect(card).to_contain_text("“B” awaits this test: 30 %")
    expect_entries("", "", "crosshead")
    window.enter_text("Lab", "A")
    expect_entries("150kN/mm", "HIP", "corrected")

    window.get_button(re.compile("^Skip$")).click()
    expect(card).to_be_hidden()
    upload_export(window, "S02.csv")  # only lab B has this build
    expect(card).to_contain_text("“B” awaits this test: 34 %")
    expect_entries("", "", "crosshead")
