"""The Design tab, in a real browser."""

import re
import zipfile

import pytest
import trimesh

import gyropt


@pytest.mark.slow
def test_downloads_map_and_reload_follow_this_windows_selection(open_window, expect):
    window, other = open_window(), open_window()
    expect(window.get_input("Lattice modulus")).to_have_value("")
    window.get_button("Sheet").click()
    window.enter_text("Lattice modulus", "12GPa")
    expect(window.candidate_rows.first).to_contain_text("12,000")
    window.get_input("Candidate 1").focus()
    for _ in range(2):
        window.keyboard.press("ArrowDown")
    expect(window.locator(".card.selected")).to_contain_text("Candidate 3")
    other.get_button("Trabecular bone").click()
    expect(other.candidate_rows.first).to_contain_text("network")
    other.close()

    expected = gyropt.design("sheet", gyropt.Target(12_000)).candidates.iloc[2]
    power_w, speed_mm_s = expected["laser_power_w"], expected["scan_speed_mm_s"]
    expect(window.locator(".setting-tiles")).to_contain_text(f"power, W{power_w:g}")
    assert re.search("[Cc]andidate 3", window.download_file("Report").read_text("utf_8"))
    with zipfile.ZipFile(window.download_file("Coupon 3MF")) as archive:
        model = archive.open("3D/3dmodel.model").read(4000).decode()
    assert float(re.search(r"laser_power_w[^>]*>([\d.]+)", model)[1]) == power_w
    coupon = trimesh.load(window.download_file("Coupon STL"), file_type="stl", process=False)
    density_pct = 100 * coupon.volume / coupon.extents.prod()
    assert density_pct == pytest.approx(expected["relative_density_pct"], abs=0.2)
    expect(window.locator(".mesh")).to_contain_text(f"hold it: {coupon.extents[0]:.3g} ×")

    plot, point = window.locator(".map .plot"), window.locator(".map .point")
    plot.press("ArrowUp")
    expect(point).to_contain_text(f"{speed_mm_s:,g} mm/s")
    bounds = plot.bounding_box()  # low power and high speed lie at the bottom right
    plot.click(position={"x": 0.95 * bounds["width"], "y": 0.95 * bounds["height"]})
    expect(point).to_contain_text("lack-of-fusion")

    window.reload()
    expect(window.get_input("Lattice modulus")).to_have_value("12GPa")
    expect(window.locator(".card.selected")).to_contain_text("Candidate 3")
    for width in (1024, 390):
        window.set_viewport_size({"width": width, "height": 800})
        expect(window.locator(".moduli img")).to_be_visible()
        for selector in (
            "tr.selected [data-header=chance]",
            "tr.selected [data-header=checks]",
            ".moduli img",
        ):
            bounds = window.locator(selector).bounding_box()
            assert bounds["x"] + bounds["width"] <= width
        assert window.evaluate("document.documentElement.scrollWidth") <= width


def test_fields_show_errors_and_parsed_values_and_remedies_apply(open_window, expect):
    window = open_window()
    window.enter_texts({"Lattice modulus": "6GPx", "Hatch spacing": "90", "Pore size": "1"})
    expect(window.locator(".field.invalid .error")).to_contain_text(["6GPx", "range", "90"])
    window.enter_texts(
        {
            "Lattice modulus": "4,000",
            "Layer thickness": "0.03mm",
            "Hatch spacing": "0,09",
            "Pore size": "at most 1,5",
        }
    )
    expect(window.locator(".parsed-value:visible")).to_have_text(
        ["= 4000 MPa", "= at most 1.5 mm", "= 0.09 mm", "= 0.03 mm"]
    )
    expect(window.candidate_rows.first).to_contain_text(re.compile(r" (3,9|4,0)\d0 "))
    expect(window.locator(".field.invalid")).to_have_count(0)

    window.get_button("Sheet").click()
    expect(window.locator(".candidates .error:visible")).to_contain_text("out of reach")
    expect(window.candidate_rows).to_have_count(0)
    window.get_button("Use a network").click()
    expect(window.candidate_rows.first).to_contain_text("network")

    window.get_button("The lightest for a load").click()
    expect(window.get_input("Lattice modulus")).to_have_value("")
    expect(window.candidate_rows.first).to_contain_text("lightest")
    window.get_by_text("Surface, alloy and condition").click()
    window.select_option("Surface", "diamond")
    expect(window.candidate_rows.first).to_contain_text("diamond")
    window.select_option("Alloy", "316L")
    expect(window.locator(".field.invalid")).to_contain_text(["Laser power", "Scan speed"])
