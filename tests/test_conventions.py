"""Conventions that apply to the whole package."""

import ast
import inspect
import json
import re
import subprocess
import sys
from annotationlib import Format, get_annotations
from collections import defaultdict
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import gyropt
from gyropt.core.result import Result

PACKAGE = Path(gyropt.__file__).parent
EXPORT = Path(__file__).parent.parent / "examples" / "S01.csv"
DEVICE = EXPORT.parent / "framed_cube" / "C1.csv"
DATAFRAME_LIBRARIES = {"numpy", "scipy", "pandas"}
HEAVY_LIBRARIES = DATAFRAME_LIBRARIES | {
    "sklearn",
    "numba",
    "trimesh",
    "matplotlib",
    "nicegui",
    "distributed",
    "pydantic",
}
SHEET = {"architecture": "sheet", "relative_density_pct": 30}


@cache
def parse_package():
    """Return the syntax tree of each module, by relative path."""
    return {
        path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_bytes())
        for path in sorted(PACKAGE.rglob("*.py"))
    }


def iter_nodes(node_type):
    """Yield (relative path, node) for each AST node of `node_type` in the package."""
    for path, tree in parse_package().items():
        yield from ((path, node) for node in ast.walk(tree) if isinstance(node, node_type))


def test_only_front_ends_name_a_flag():
    locations = [
        f"{path}:{node.lineno}"
        for path, node in iter_nodes(ast.Constant)
        if not path.startswith(("cli/", "app/"))
        and isinstance(node.value, str)
        and re.search(r"(?<![\w!-])--[a-z]{2}", node.value)
    ]
    assert locations == []


def test_class_names_are_unique():
    paths_by_name = defaultdict(list)
    for path, node in iter_nodes(ast.ClassDef):
        paths_by_name[node.name.lstrip("_")].append(path)
    assert {name: paths for name, paths in paths_by_name.items() if len(paths) > 1} == {}


def test_kernels_use_the_shared_jit_decorator():
    cached_kernel_paths = [path for path, node in iter_nodes(ast.keyword) if node.arg == "cache"]
    assert cached_kernel_paths == ["core/jit.py"]


def test_no_module_imports_from_its_own_lazy_package():
    """import-linter does not read `__init__.pyi`, so such an import could hide a cycle."""
    locations = []
    for path, node in iter_nodes(ast.ImportFrom):
        package = path.partition("/")[0]
        if node.module == f"gyropt.{package}":
            directory, allowed = PACKAGE / package, set()
        elif node.module == "gyropt" and package not in ("cli", "app"):
            directory, allowed = PACKAGE, {"__version__"}
        else:
            continue
        allowed |= {child.stem for child in directory.iterdir()} - {package}
        locations += [f"{path}: {alias.name}" for alias in node.names if alias.name not in allowed]
    assert locations == []


@pytest.mark.parametrize("name", gyropt.__all__)
def test_public_signature_can_be_inspected(name):
    """A name imported only under TYPE_CHECKING makes `inspect.signature` raise NameError."""
    assert inspect.signature(getattr(gyropt, name)).parameters


def list_heavy_imports(*arguments):
    """Run a command in a new process, and return the heavy libraries that it imported."""
    script = (
        "import atexit, sys; from gyropt.cli import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return HEAVY_LIBRARIES & set(
        subprocess.run(command, capture_output=True, check=True).stderr.decode().split()
    )


@pytest.mark.parametrize(
    ("arguments", "allowed"),
    [
        (["--help"], set()),
        (["predict", "--architecture", "sheet", "--density", 30], DATAFRAME_LIBRARIES),
        (["design", "--modulus", "3GPa"], DATAFRAME_LIBRARIES),
        (["data"], DATAFRAME_LIBRARIES),
        (["curve", EXPORT], {"numpy"}),
    ],
    ids=["help", "predict", "design", "data", "curve"],
)
def test_command_imports_only_required_libraries(arguments, allowed):
    assert list_heavy_imports(*arguments) - allowed == set()


CALLS = {
    "design": lambda: gyropt.design("sheet", gyropt.Target(modulus_mpa=4000)),
    "predict": lambda: gyropt.predict(**SHEET),
    "plan": lambda: gyropt.plan("sheet", 2),
    "fatigue": lambda: gyropt.fatigue(stress_amplitude_mpa=1),
    "plan_fatigue": lambda: gyropt.plan_fatigue(count=1),
    "curve": lambda: gyropt.curve(EXPORT),
    "record": lambda: gyropt.record(gyropt.curve(EXPORT), "tests.csv", **SHEET),
    "analyze_devices": lambda: gyropt.analyze_devices(DEVICE, DEVICE.parent, load="compression"),
    "record_devices": lambda: gyropt.record_devices(CALLS["analyze_devices"](), "tests.csv"),
    "data": lambda: gyropt.data(),
    "evaluate": lambda: gyropt.evaluate(["linear"], protocol="split"),
    "lattice": lambda: gyropt.lattice("sheet", 30, cell_mm=3, size_mm=3),
    "coupon": lambda: gyropt.coupon("sheet", 30, 3, cells=2),
    "slices": lambda: gyropt.slices(gyropt.coupon("sheet", 30, 3, cells=2), 0.5),
    "simulate": lambda: gyropt.simulate("network", 40, resolution=16),
    "simulate_part": lambda: gyropt.simulate_part("sheet", 40, shape=gyropt.Shape(2), cell_mm=2),
    "simulate_sweep": lambda: gyropt.simulate_sweep("network", [40, 50], resolution=16),
}
SLOW_CALLS = {"reproduce"}  # tests/paper checks its JSON document


def parse_strict_json(text):
    """Parse RFC 8259 JSON. `json.loads` alone accepts NaN, Infinity and duplicate keys."""

    def reject_constant(name):
        raise ValueError(f"{name} is not valid JSON.")

    def build_object(pairs):
        if len(members := dict(pairs)) < len(pairs):
            raise ValueError(f"Duplicate keys in {[key for key, _ in pairs]}.")
        return members

    return json.loads(text, parse_constant=reject_constant, object_pairs_hook=build_object)


@pytest.mark.parametrize("name", CALLS)
def test_result_serializes_to_strict_json(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CALLS[name]()
    document, contents = parse_strict_json(result.to_json()), result.get_contents()
    assert list(document) == list(contents) != []
    for key, value in contents.items():
        if isinstance(value, pd.DataFrame):
            assert [list(row) for row in document[key]] == [list(value.columns)] * len(value)
        elif isinstance(value, str | int):
            assert document[key] == value


def test_json_test_covers_every_call_that_returns_a_result():
    def returns_result(function):
        annotation = get_annotations(function, format=Format.FORWARDREF)["return"]
        types = getattr(annotation, "__args__", [annotation])
        return any(inspect.isclass(cls) and issubclass(cls, Result) for cls in types)

    functions = dict(inspect.getmembers(gyropt, inspect.isfunction))
    names = {name for name, function in functions.items() if returns_result(function)}
    assert names == set(CALLS) | SLOW_CALLS
