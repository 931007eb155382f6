"""A part's job for Abaqus, CalculiX and Ansys, on meshes of about a thousand elements."""

import re
import shutil
import subprocess
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from gyropt import InputError, Shape, export_model, simulate_part
from gyropt.simulation import refinement
from gyropt.simulation.export import part_export
from gyropt.simulation.part_simulation import PartSimulations

needs_calculix = pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")
BOTTOM, TOP = [[0, 0, 0], [6, 4, 0]], [[0, 0, 5], [6, 4, 5]]
SKINNED = {"density_pct": 30, "shape": Shape((6, 4, 5), skin_mm=0.4)}
ROLLER = {
    "support": [{"box": BOTTOM, "fixed": "z"}],
    "load": [{"box": TOP, "pressure_mpa": 50}, {"box": TOP, "force_n": [0, 0, -1200]}],
}
BED = {
    "support": [
        {"name": "bone\n*STEP $ é", "box": [[0, 0, 0], [6, 4, 2]], "foundation_mpa_mm": 9e3}
    ],
    "load": [
        {"box": TOP, "force_n": [30, 10, -100], "moment_nm": [0.1, 0, 0.3], "rigid": True},
        {"sphere": [[6, 2, 3], 1.5], "force_n": [-50, 20, 0]},
    ],
}
CASES = {
    "compression": SKINNED,
    "torsion": {
        "density_pct": 35,
        "shape": Shape(cylinder_mm=(6, 5), skin_mm=0.3),
        "load": "torsion",
    },
    "shear": {"density_pct": [25, 45], "grade": "z", "shape": Shape((6, 4, 5)), "load": "shear"},
    "roller": {"density_pct": 100, "shape": Shape((6, 4, 5)), "load": ROLLER},
    "bed": SKINNED | {"load": BED},
}


@pytest.fixture(scope="module")
def export_case(tmp_path_factory):
    """Return a function from a case and a suffix to its simulation and its file."""

    @cache
    def simulate_case(name):
        options = {"cell_mm": 2, "method": "homogenised", "strength": False}
        return simulate_part("network", **CASES[name], **options)

    @cache
    def export(name, suffix=".inp"):
        path = tmp_path_factory.mktemp(name) / f"part{suffix}"
        export_model(simulate_case(name), path)
        return simulate_case(name), path

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(refinement, "FIRST_LEAVES", 500)
        patch.setattr(part_export, "MAX_ELEMENTS", 1)
        yield export


def read_cards(path):
    """Return the data lines under each keyword line."""
    cards, keyword = defaultdict(list), None
    for line in path.read_text("ascii").splitlines():
        if not line.startswith("*"):
            cards[keyword].append(line)
        elif not line.startswith("**"):
            keyword = line[1:]
    return cards


def parse_numbers(lines):
    return np.array(" ".join(lines).replace(",", " ").split(), float)


def parse_equations(cards):
    """Return each equation's rows of node, degree of freedom and coefficient."""
    numbers = iter(parse_numbers(cards["EQUATION"]))
    return [np.fromiter(numbers, float, 3 * int(count)).reshape(-1, 3) for count in numbers]


def run_calculix(path):
    """Return the last row that is printed for each set: its total, or its only node."""
    run = subprocess.run(["ccx", path.stem], cwd=path.parent, check=True, capture_output=True)
    assert b"WARNING" not in run.stdout
    blocks = re.split(r"\n [a-z ]+ \(.*\) for set (\w+) .*", path.with_suffix(".dat").read_text())
    rows = zip(blocks[1::2], blocks[2::2], strict=True)
    return {name: np.array(text.split()[-3:], float) for name, text in rows}


@needs_calculix
@pytest.mark.parametrize("name", CASES)
def test_calculix_gives_the_result_as_the_header_describes(export_case, name):
    part, path = export_case(name)
    printed = run_calculix(path)
    compliance_n_mm = printed["COMPLIANCE"][0]
    if name == "compression":
        assert -1 / printed["TOP_PLATEN_REF"][2] == pytest.approx(part.stiffness_kn_mm, rel=0.01)
        assert printed["BOTTOM_PLATEN"] == pytest.approx([0, 0, 1000], abs=0.01)
    elif name == "shear":
        assert 1000 / compliance_n_mm == pytest.approx(part.stiffness_kn_mm, rel=0.01)
    elif name == "torsion":
        twist_deg = np.degrees(printed["TOP_BLOCK_ROT"][2])
        assert 1 / twist_deg == pytest.approx(part.torsional_stiffness_nm_deg, rel=0.01)
        assert 17.4533 / compliance_n_mm == pytest.approx(1 / twist_deg, rel=1e-4)
    else:
        assert compliance_n_mm == pytest.approx(part.compliance_n_mm, rel=0.01)
    if name == "roller":  # F² L / E A, for the two loads together
        assert compliance_n_mm == pytest.approx(2400**2 * 5 / 114_000 / 24, rel=0.005)
    if name == "bed":
        assert printed["SUPPORT_1_BONE_STEP"] == pytest.approx([20, -30, 100], rel=1e-3)


def test_bricks_are_upright_and_have_one_material_each_and_the_parts_mass(export_case):
    _, path = export_case("shear")
    cards = read_cards(path)
    nodes_mm = parse_numbers(cards["NODE"]).reshape(-1, 4)[:, 1:]
    bricks = parse_numbers(cards["ELEMENT, TYPE=C3D8I, ELSET=PART"]).astype(int).reshape(-1, 9)
    corners_mm = nodes_mm[bricks[:, 1:] - 1]
    volumes_mm3 = np.linalg.det(corners_mm[:, [1, 3, 4]] - corners_mm[:, :1])
    assert volumes_mm3.sum() == pytest.approx(120)
    sets = {
        keyword.removeprefix("ELSET, ELSET="): parse_numbers(lines).astype(int) - 1
        for keyword, lines in cards.items()
        if keyword.startswith("ELSET")
    }
    sections = [elements for name, elements in sets.items() if name.startswith("MAT_")]
    assert np.array_equal(np.sort(np.concatenate(sections)), np.arange(len(bricks)))
    section_mm3 = [volumes_mm3[elements].sum() for elements in sections]
    mass_t = parse_numbers(cards["DENSITY"]) @ section_mm3
    assert mass_t == pytest.approx(4.43e-9 * 120 * 0.35, rel=1e-3)
    for band_pct in 26, 34, 42:
        density_pct = 25 + 20 * corners_mm[sets[f"CORE_D{band_pct}"], :, 2].mean(axis=1) / 5
        assert np.abs(density_pct - band_pct - 1).max() <= 1.001


def test_equations_are_not_chained_and_allow_a_rigid_motion(export_case):
    cards = read_cards(export_case("bed")[1])
    *equations, _compliance = parse_equations(cards)
    nodes_mm = parse_numbers(cards["NODE"]).reshape(-1, 4)[:, 1:]
    rotation = np.array([0.3, -0.2, 0.5])
    motion_mm = np.cross(rotation, nodes_mm) + np.array([1, 2, 3])
    motion_mm[int(cards["NSET, NSET=LOAD_1_ROT"][0]) - 1] = rotation
    for terms in equations:
        nodes, axes = terms[:, :2].astype(int).T - 1
        assert abs(terms[:, 2] @ motion_mm[nodes, axes]) < 1e-5
    dependent = {tuple(terms[0, :2]) for terms in equations}
    assert len(dependent) == len(equations)
    assert not dependent & {tuple(term[:2]) for terms in equations for term in terms[1:]}


@pytest.mark.parametrize(("name", "count"), [("compression", 3), ("roller", 3), ("bed", 0)])
def test_only_the_free_rigid_motions_are_anchored(export_case, name, count):
    cards = read_cards(export_case(name)[1])
    anchors = [lines for keyword, lines in cards.items() if "ANCHOR" in keyword]
    assert sum(len(parse_numbers(lines)) for lines in anchors) == count
    assert "NSET, NSET=ANCHOR_Z" not in cards


def test_the_mesh_correction_is_stated_and_can_be_turned_off(export_case, tmp_path):
    def read_bulk_shear_modulus_mpa(path):
        return parse_numbers(read_cards(path)["ELASTIC, TYPE=ORTHOTROPIC"])[8]

    part, path = export_case("torsion")
    expected_mpa = part.part.infill.lattice_type.compute_cubic_constants(35)[2]
    correction = float(re.search(r"MESH CORRECTION = (\S+)\. ", path.read_text())[1])
    assert abs(correction - 1) > 0.004
    (note,) = export_model(part, nominal := tmp_path / "nominal.inp", mesh_correction=False)
    assert "Nothing is scaled" in note
    nominal_mpa = read_bulk_shear_modulus_mpa(nominal)
    assert read_bulk_shear_modulus_mpa(path) == pytest.approx(nominal_mpa * correction, rel=1e-4)
    # The band also holds elements whose correction for cut cells is under a per cent or two.
    assert nominal_mpa == pytest.approx(expected_mpa, rel=0.01)


def test_a_resolved_part_is_exported_homogenized_with_a_note(export_case, tmp_path):
    part, _ = export_case("roller")
    response = replace(part.response, method="resolved", values=2 * part.response.values)
    (note,) = export_model(replace(part, response=response), tmp_path / "part.inp")
    values = list(map(float, re.findall(r"compliance_n_mm = (\d+\.?\d*)", note)))
    assert values == pytest.approx([part.compliance_n_mm, part.compliance_n_mm / 2], rel=1e-3)
    assert "\n*ELASTIC\n114000, 0.342\n" in (tmp_path / "part.inp").read_text()


def test_the_ansys_archive_holds_the_same_job(export_case):
    cards, text = (
        read_cards(export_case("bed")[1]),
        export_case("bed", ".cdb")[1].read_text("ascii"),
    )

    def find_commands(name):
        arguments = "\n".join(re.findall(f"^{name},(.*)", text, re.MULTILINE))
        arguments = re.sub("[UF]([XYZ])", lambda match: str("_XYZ".index(match[1])), arguments)
        return [parse_numbers([line]) for line in arguments.splitlines()]

    nodes = re.search(r"e3\)\n(.*)\nN,R5", text, re.DOTALL)[1].splitlines()
    nodes = np.array([[line[:9], line[27:48], line[48:69], line[69:]] for line in nodes], float)
    assert nodes.ravel() == pytest.approx(parse_numbers(cards["NODE"]), abs=1e-8)
    block = re.search(r"\(19i9\)\n(.*?)\n +-1\n", text, re.DOTALL)[1]
    elements = [list(map(int, line.split())) for line in block.splitlines()]
    expected = [line for key, lines in cards.items() if key.startswith("ELEMENT") for line in lines]
    assert [", ".join(map(str, row[10:])) for row in elements if row[8] > 1] == expected
    terms = np.concatenate([command[2:] for command in find_commands("CE")])
    assert np.array_equal(terms, np.concatenate(parse_equations(cards)).ravel())
    assert np.array_equal(np.concatenate(find_commands("F")), parse_numbers(cards["CLOAD"]))

    # Abaqus lists the lower triangle in the order 12, 13, 23, and Ansys the upper in 12, 23, 13.
    tables = np.concatenate([row[1:] for row in find_commands("TBDATA")]).reshape(-1, 21)
    C, order = np.zeros((6, 6)), [0, 1, 2, 3, 5, 4]
    C[np.tril_indices(6)] = parse_numbers(cards["ELASTIC, TYPE=ANISOTROPIC"])[:21]
    C += np.tril(C, -1).T
    assert (tables == C[np.ix_(order, order)][np.triu_indices(6)]).all(axis=1).any()


def test_a_users_name_cannot_start_a_line(export_case):
    assert export_case("bed")[1].read_text("ascii").count("\n*STEP") == 1
    assert "$" not in export_case("bed", ".cdb")[1].read_text("ascii")


def test_several_load_cases_raise(export_case, tmp_path):
    with pytest.raises(InputError, match="one load case"):
        export_model(PartSimulations([export_case("bed")[0]]), tmp_path / "part.inp")
