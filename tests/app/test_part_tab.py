"""The Part tab, in a real browser."""

import re

import pytest
import trimesh

# Small enough to design in seconds: a 4 × 4 × 3 mm core, with a 0.5 mm wall on one side.
PART_BOUNDS_MM = {"core": [[0, 0, 0], [4, 4, 3]], "frame": [[4, 0, 0], [4.5, 4, 3]]}
PROBLEM = {"Stiffness": "100", "Unit cell size": "1", "Layer thickness": "0.06"}
DESIGN_TIMEOUT_S = 600  # the first design may compile the solver, on a loaded machine


@pytest.fixture
def part_paths(tmp_path):
    paths = {name: tmp_path / f"{name}.stl" for name in PART_BOUNDS_MM}
    for name, path in paths.items():
        trimesh.creation.box(bounds=PART_BOUNDS_MM[name]).export(path)
    return paths


def test_fields_use_the_shared_number_grammar(open_window, expect):
    window = open_window("Part")
    for title in ("Other shapes and grading", "Other targets", "Printability screen"):
        window.get_by_text(title).locator("visible=true").click()
    window.enter_texts(
        {
            "Rig stiffness": "150000",
            "Lattice modulus": "3 000",
            "Tolerance": "0.5",
            "Pore size": "0.5mm-0.8mm",
            "Absorptivity": "1.0",
        }
    )
    expect(window.locator(".parsed-value:visible")).to_have_text(
        ["= 150 kN/mm", "= 3000 MPa", "= 0.5 to 0.8 mm", "= 1 of 1"]
    )
    expect(window.locator(".field.invalid .error")).to_contain_text(["0.5 % or 50 %"])


def test_successful_uploads_show_no_error_and_can_be_repeated(open_window, expect, part_paths):
    window, pending_responses = open_window("Part"), []
    # Hold each response until the server's reaction has arrived over the websocket.
    window.route("**/upload/*", lambda route: pending_responses.append((route, route.fetch())))
    for _ in range(2):
        window.upload_paths("fill", part_paths["core"])
        expect(window.locator(".q-chip")).to_contain_text("core")
        while not pending_responses:
            window.wait_for_timeout(50)  # unlike `time.sleep`, this lets the route handler run
        route, response = pending_responses.pop()
        route.fulfill(response=response)
        expect(window.locator(".drop-fill .q-uploader__file")).to_have_count(0)
        window.locator(".q-chip__icon--remove").click()
        expect(window.locator(".q-chip")).to_have_count(0)
        assert window.locator(".error:visible").all_inner_texts() == []


def test_failed_upload_shows_an_error_until_a_retry_succeeds(open_window, expect, part_paths):
    window = open_window("Part")
    window.route("**/upload/*", lambda route: route.abort("aborted"), times=1)
    window.upload_paths("fill", part_paths["core"])
    expect(window.locator(".error:visible")).to_contain_text("Nothing was uploaded")
    window.upload_paths("fill", part_paths["core"])
    expect(window.locator(".q-chip")).to_contain_text("core")
    expect(window.locator(".error:visible")).to_have_count(0)


def test_part_is_designed_displayed_and_downloaded(open_window, expect, wait_until, part_paths):
    window = open_window("Part")
    window.enter_texts(PROBLEM | {"Minimum load": "1.5kN"})
    window.get_button("Network").click()
    window.upload_texts("fill", {"bad.stl": "no solid"})
    expect(window.locator(".q-chip")).to_have_count(1)
    window.get_button("Design the part").click()
    expect(window.locator(".part .error:visible")).to_have_text(re.compile(r"^bad\.stl "))
    window.upload_paths("fill", part_paths["core"])
    window.upload_paths("frame", part_paths["frame"])
    expect(window.locator(".q-chip")).to_contain_text(["core", "frame"])

    # Both clicks are sent at once, so that the search cannot finish before Stop arrives.
    window.locator(".part .candidates").evaluate("""card => {
        const buttons = [...card.querySelectorAll("button")];
        for (const name of ["Design the part", "Stop"])
            buttons.find((button) => button.textContent.includes(name)).click();
    }""")
    expect(window.locator(".part .candidates")).to_contain_text("Stopped.")
    expect(window.candidate_rows).to_have_count(0)
    window.get_button("Start again").click()
    expect(window.candidate_rows.first).to_contain_text("100", timeout=1000 * DESIGN_TIMEOUT_S)

    expect(window.locator(".stress-scale")).to_contain_text("under 1.5 kN")
    canvas = window.locator(".part .mesh-view[aria-busy=false] canvas")
    screenshots = {canvas.screenshot()}

    def wait_for_new_frame():
        screenshots.add(*wait_until(lambda: {canvas.screenshot()} - screenshots))

    window.get_input("Cut away").fill("50")
    wait_for_new_frame()
    window.get_input("Stress").uncheck()
    wait_for_new_frame()
    layer_number = int(re.search(r"\d+", window.locator(".layers img").get_attribute("alt"))[0])
    window.get_button("Layer above").dblclick()
    expect(window.get_by_alt_text(f"Layer {layer_number + 2},")).to_be_visible()

    part = trimesh.load(window.download_file("Part STL"), file_type="stl")
    assert part.is_volume
    assert part.extents == pytest.approx([4.5, 4, 3], abs=0.05)
    layer_count = int(window.get_by_role("slider", name="Layer").get_attribute("aria-valuemax"))
    written_count = window.download_file("Slices").read_text().count("$$LAYER/")
    assert written_count in (layer_count, layer_count + 1)
    assert "100 kN/mm" in window.download_file("Report").read_text("utf_8")

    window.enter_text("Stiffness", "110")
    expect(window.locator(".part .candidates")).to_contain_text("has changed since this design")
    expect(window.candidate_rows).to_have_count(0)


@pytest.mark.slow
def test_click_in_flight_does_not_revive_the_previous_labs_candidate(open_window, expect):
    window = open_window("Part")
    window.get_by_text("Other shapes and grading").click()
    window.enter_texts(PROBLEM | {"Or a box": "4", "Stiffness": "25"})
    window.get_button("Network").click()
    window.get_button("Design the part").click()
    expect(window.locator(".part .card.selected")).to_contain_text("Candidate 1")
    # A scripted click ignores `inert`, like one that was sent just before it took effect.
    window.evaluate("""() => {
        const lab = document.querySelector(".lab input");
        lab.value = "Bremen";
        lab.dispatchEvent(new Event("input"));
        return new Promise((resolve) => setTimeout(() => {
            document.querySelector("[aria-label='Candidate 2']").click();
            resolve();
        }));
    }""")
    expect(window.locator(".part .candidates")).to_contain_text("the lab have changed")
    window.open_tab("Models")  # a round trip, after which the click has been handled
    expect(window.get_button("Compare")).to_be_visible()
    expect(window.locator(".part .details")).to_have_attribute("inert", re.compile(".*"))
    expect(window.locator(".part .card.selected")).to_contain_text("Candidate 1")
