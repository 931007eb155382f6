"""Run the manual's examples as written, each page in a directory that holds only examples/."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SLOW_PAGES = {"tutorial.md", "loads.md", "fatigue.md", "simulate.md"}  # they solve whole parts
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def iter_examples(page):
    """Yield (language, code) for each Python block and each gyropt command line in `page`."""
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            yield language, code
        else:
            yield from (
                (language, line) for line in code.splitlines() if line.startswith("gyropt ")
            )


def test_readme_commands_match_tutorial():
    readme, tutorial = (
        [line.split() for _, line in iter_examples(ROOT / name)]
        for name in ("README.md", "docs/tutorial.md")
    )
    assert readme == tutorial != []


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW_PAGES))
        for page in PAGES[1:]
        if any(iter_examples(page))
    ],
)
def test_examples_run(page, gyropt, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in iter_examples(page):
        if language == "python":
            exec(code, namespace)
        else:
            result = gyropt(*shlex.split(code, comments=True)[1:])
            assert result.code == 0, f"{code}\n{result.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
