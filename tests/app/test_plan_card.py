"""The plan and the calibration's figures on the My tests tab, in a real browser."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest

import gyropt

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = "<img src=x onerror=alert(1)>${alert(2)}`{{7*7}}"
TABLE = (
    "specimen,lab,architecture,relative_density_pct,youngs_modulus_mpa\n"
    "S01,Aston,sheet,30,3000\n"
    "S02,Aston,network,40,\n"
)


def test_plan_and_figures_follow_the_table(open_window, expect, server):
    window = open_window("My tests")
    builds = window.locator(".plan .stack:not([inert]) tbody tr")
    figures = window.locator(".calibration .two-columns:not([inert]) img")
    expect(builds).to_contain_text(["S01", "S02"])
    expect(figures).to_have_count(2)
    first_source = figures.first.get_attribute("src")

    server.write_table(TABLE)
    expect(builds).to_contain_text(["S03", "S04"])
    expect(window.locator(".plan")).to_contain_text("await their tests")
    expect(figures.first).not_to_have_attribute("src", first_source)
    expect(figures).to_have_count(2)


@pytest.mark.slow
def test_planned_builds_are_recorded_and_calibrate_the_design(open_window, expect, server):
    window = open_window()
    window.enter_text("Lab", MARKUP)
    window.get_button("Cortical bone").click()
    window.open_tab("My tests")
    with zipfile.ZipFile(window.download_file("Download the plate")) as archive:
        assert {"builds.csv", "plate.3mf", "S01.3mf", "S02.3mf"} <= set(archive.namelist())
        assert set(pd.read_csv(archive.open("builds.csv"))["lab"]) == {MARKUP}
    expect(window.locator(".row-grid .unused .badge")).to_have_text(["awaiting a test"] * 2)

    window.upload_paths("exports", EXAMPLES / "S01.csv", EXAMPLES / "S02.csv")
    expect(window.locator(".exports img")).to_be_visible()
    window.reload()
    for name in ("S01", "S02"):
        expect(window.locator(".exports")).to_contain_text(f"Check {name}.csv")
        window.get_button("Record for").dblclick()
        expect(window.locator(".confirmation")).to_have_text(f"Recorded {name}. Lab: {MARKUP}.")
    expect(window.locator(".row-grid .badge")).to_have_text(["tested"] * 2)
    expect(window.locator(".calibration img")).to_have_count(2)
    assert gyropt.learn(server.table_path).lab == MARKUP

    window.open_tab("Design")
    expect(window.locator(".candidates .stack:not([inert])")).to_contain_text("from 82 tests")
    expect(window.candidate_rows.first).to_contain_text("ok")
