"""Response times of the page in headless Chromium, at the default size and ten times that.

Each time runs from the click or keystroke until the result is in the page. There is no peer: the
aim is 0.3 s from a new target to its map. Ten times the size is ten times the tests, a curve's
points and the cage's volume. The browser renders in software, on the server's cores.
"""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import trimesh
from playwright.sync_api import Page, sync_playwright
from timing import BENCHMARK_DIRECTORY, GYROPT, print_markdown
from workloads import generate_tests

sys.path.append(str(BENCHMARK_DIRECTORY.parent / "examples"))
from simulate_exports import format_export

_GET_CONTENT = """selector => [...document.querySelectorAll(selector)]
    .filter(e => !e.closest('[inert]'))
    .map(e => e.src || e.getAttribute('transform') || e.textContent).join()"""
_CANDIDATES = ".candidates tbody"
_MAP = ".map .levels, .map .plot > .star"
_CAGE_KN_MM, _CAGE_KN = 490, 30


def time_page(scale: int = 1) -> dict[str, float]:
    """Return the seconds for each interaction, with inputs of `scale` times the default size."""
    chromium = shutil.which("chromium") or sys.exit("Put Chromium on the PATH, as `chromium`.")
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        directory, command = Path(temporary), [*GYROPT, "app", "--port", "0", "--no-browser"]
        if scale > 1:
            generate_tests(scale - 1).to_csv(directory / "given.csv", index=False)
            command += ["--data", "given.csv"]
        added = generate_tests(1)[-12:].assign(lab="added")
        added.to_csv(directory / "added.csv", index=False)
        (directory / "S01.csv").write_text(
            format_export("S01", 3050, 172, point_count=10_000 * scale, seed=0)
        )
        for name in ("cage_core.stl", "cage_frame.stl"):
            body = trimesh.load_mesh(BENCHMARK_DIRECTORY.parent / "examples" / name)
            body.apply_scale(scale ** (1 / 3)).export(directory / name)

        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(600_000)
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = re.findall(r"http://\S+", server.stderr.readline())[0]
                seconds = {"Start the server": time.perf_counter() - start}
                seconds |= _time_design_tab(page, url) | _time_part_tab(
                    page, directory, scale ** (1 / 3)
                )
                return seconds | _time_tests_tab(page, directory) | _time_models_tab(page)
            finally:
                server.terminate()


def _time_design_tab(page: Page, url: str) -> dict[str, float]:
    def time_targets(selector: str, *moduli_mpa: int) -> float:
        target_input = page.get_by_label("Lattice modulus", exact=True)
        return statistics.median(
            _time_action(page, selector, lambda modulus=modulus: target_input.fill(str(modulus)))
            for modulus in moduli_mpa
        )

    def time_point(x: int) -> float:
        return _time_action(
            page, ".point tbody", lambda: _click_element(page, page.locator(".plot"), x, 150)
        )

    second_candidate = page.get_by_label("Candidate 2", exact=True)
    seconds = {
        "First load": _time_action(page, ".choices", lambda: page.goto(url, wait_until="commit")),
        "A starting point, to candidates": _time_button(page, "Cortical bone", _CANDIDATES),
        "A new target, to candidates": time_targets(_CANDIDATES, 11_000, 14_000, 17_000),
        "A new target, to its map": time_targets(_MAP, 12_000, 19_000, 13_000, 21_000, 15_000),
    }
    page.get_by_role("button", name="Sheet").click()
    return seconds | {
        "The same, for one architecture": time_targets(
            _MAP, 12_000, 19_000, 13_000, 21_000, 15_000
        ),
        "Another candidate, to its map": _time_action(
            page, _MAP, lambda: _click_element(page, second_candidate)
        ),
        "Click the map": statistics.median(map(time_point, (150, 250, 350))),
        "Download the coupon's 3MF": _time_download(page, "Coupon 3MF"),
        "Download the report": _time_download(page, "Report"),
        "A target out of reach, to its remedies": time_targets(".design .remedies", 90_000),
        "A remedy, to candidates": _time_button(page, "Aim at", _CANDIDATES),
    }


def _time_part_tab(page: Page, directory: Path, length_scale: float) -> dict[str, float]:
    page.get_by_role("tab", name="Part").click()
    for zone, name in {"fill": "cage_core.stl", "frame": "cage_frame.stl"}.items():
        page.locator(f".drop-{zone} input").set_input_files(directory / name)
    page.get_by_label("Stiffness", exact=True).fill(f"{_CAGE_KN_MM * length_scale:.0f}")
    page.get_by_label("Minimum load").fill(f"{_CAGE_KN * length_scale**2:.0f}")
    page.locator(".q-chip").nth(1).wait_for()
    second_candidate = page.locator(".part").get_by_label("Candidate 2", exact=True)
    return {
        "Design the cage": _time_button(page, "Design the part", f".part {_CANDIDATES}"),
        "Another candidate, to its mesh and stress": _time_action(
            page, ".part .mesh > .stack", lambda: _click_element(page, second_candidate)
        ),
        "The next layer": _time_button(page, "Layer above", ".layers img"),
        "Download the part's 3MF": _time_download(page, "Part 3MF"),
        "Download its slices": _time_download(page, "Slices"),
    }


def _time_tests_tab(page: Page, directory: Path) -> dict[str, float]:
    def make_upload(zone: str, name: str) -> Callable[[], None]:
        return lambda: page.locator(f".drop-{zone} input").set_input_files(directory / name)

    def edit_cell() -> None:
        cell = page.locator(".row-grid input:not([readonly])").first
        cell.fill("renamed")
        cell.press("Enter")

    tab = page.get_by_role("tab", name="My tests")
    six_button = page.locator(".plan").get_by_role("button", name="6", exact=True)
    seconds = {
        "Open My tests": _time_action(page, ".my-table .muted", lambda: _click_element(page, tab)),
        "Plan six builds": _time_action(
            page, ".plan tbody", lambda: _click_element(page, six_button)
        ),
        "Preview a table of 12 tests": _time_action(
            page, ".merge tbody", make_upload("tables", "added.csv")
        ),
        "Add them": _time_button(page, "Make these changes", ".my-table .muted"),
    }
    if (pages := page.locator(".q-pagination button:visible")).count():
        pages.last.click()
    seconds["Edit a cell"] = _time_action(page, ".confirmation", edit_cell)
    seconds["Drop an export, to its figure"] = _time_action(
        page, ".exports img", make_upload("exports", "S01.csv")
    )
    card = page.locator(".exports")
    card.get_by_role("button", name="Sheet").click()
    card.get_by_label("Relative density").fill("30")
    return seconds | {"Record it": _time_button(page, "Record for", ".recorded tbody")}


def _time_models_tab(page: Page) -> dict[str, float]:
    page.get_by_role("tab", name="Models").click()
    page.get_by_role("checkbox", name="snn").click()
    return {"Compare two models": _time_button(page, "Compare", ".scores tbody")}


def _time_button(page: Page, name: str, selector: str) -> float:
    return _time_action(
        page, selector, lambda: _click_element(page, page.get_by_role("button", name=name))
    )


def _time_action(page: Page, selector: str, action: Callable[[], object]) -> float:
    """Return the seconds from `action`, on an idle page, until `selector` has new content."""
    _wait_until_idle(page)
    before, start = page.evaluate(_GET_CONTENT, selector), time.perf_counter()
    action()
    is_new = f"([selector, before]) => !['', before].includes(({_GET_CONTENT})(selector))"
    page.wait_for_function(is_new, arg=[selector, before], polling=5)
    return time.perf_counter() - start


def _time_download(page: Page, label: str) -> float:
    _wait_until_idle(page)
    start = time.perf_counter()
    with page.expect_download():
        _click_element(page, page.get_by_role("button", name=label))
    return time.perf_counter() - start


def _click_element(page: Page, target, x: float = 8, y: float = 8) -> None:
    """Click at once. Playwright's own click first waits some frames for a stable position."""
    bounds = target.evaluate(
        "e => (e.scrollIntoView({block: 'nearest'}), e.getBoundingClientRect())"
    )
    page.mouse.click(bounds["x"] + x, bounds["y"] + y)


def _wait_until_idle(page: Page) -> None:
    page.wait_for_timeout(200)
    page.wait_for_function("!document.querySelector('[aria-busy=true]')")
    page.wait_for_timeout(200)


if __name__ == "__main__":
    columns = [time_page(int(scale)) for scale in sys.argv[1:] or (1, 10)]
    print_markdown(
        ["Seconds, on the page", *(f"×{scale}" for scale in sys.argv[1:] or (1, 10))],
        [[name, *(f"{column[name]:.2f}" for column in columns)] for name in columns[0]],
    )
