import shutil
import subprocess

import numpy as np
import pytest

from gyropt import InputError, Shape, export_model, simulate, simulate_part

N, CELL_MM = 12, 2.5


@pytest.fixture(scope="module")
def result():
    return simulate("network", 40, resolution=N, cell_mm=CELL_MM, strength=True)


def test_vtk_holds_the_fields_with_x_running_first(result, tmp_path):
    export_model(result, tmp_path / "cell.VTK")
    content = (tmp_path / "cell.VTK").read_bytes()

    def after(heading, *shape):
        start = content.index(heading.encode() + b"\n") + len(heading) + 1
        return np.frombuffer(content, ">f4", np.prod(shape), start).reshape(shape)

    solid = after("LOOKUP_TABLE default", N, N, N)
    assert np.array_equal(solid.T, result.model.cell.voxelize(N))
    assert np.array_equal(after(f"von_mises_mpa 1 {N**3} float", N, N, N) > 0, solid)
    moved_mm = after("displacement_mm float", N + 1, N + 1, N + 1, 3)
    shortening_mm = moved_mm[0, ..., 2] - moved_mm[-1, ..., 2]
    assert shortening_mm == pytest.approx(CELL_MM * result.strength.yield_strain, rel=1e-4)


def test_the_abaqus_job_is_a_periodic_cell_of_upright_bricks(result, tmp_path):
    export_model(result, tmp_path / "cell.inp")
    lines = (tmp_path / "cell.inp").read_text().splitlines()
    text = "\n".join(line for line in lines if not line.startswith("**"))
    cards = {card.split("\n")[0]: card.split("\n", 1)[-1] for card in text.split("\n*")}

    def numbers(card):
        return np.array(cards[card].replace(",", " ").split(), float)

    places = {int(node): xyz for node, *xyz in numbers("NODE, NSET=LATTICE").reshape(-1, 4)}
    bricks = numbers("ELEMENT, TYPE=C3D8, ELSET=LATTICE").reshape(-1, 9)[:, 1:]
    corners = np.array([[places[node] for node in brick] for brick in bricks])
    volume_mm3 = np.linalg.det(corners[:, [1, 3, 4]] - corners[:, :1]).sum()
    assert volume_mm3 == pytest.approx(CELL_MM**3 * result.model.density_pct / 100)

    # A uniform stretch meets every constraint if nodes 1 to 3 move as the cell's edges do.
    stretched = places | dict(enumerate(CELL_MM * np.eye(3), 1))
    stretched[int(numbers("NODE, NSET=PRESSED")[0])] = stretched[3]
    stream, tied = iter(numbers("EQUATION")), []
    for count in stream:
        terms = [(next(stream), int(next(stream)), next(stream)) for _ in range(int(count))]
        assert sum(w * stretched[node][dof - 1] for node, dof, w in terms) == pytest.approx(0)
        tied.append(terms[0][:2])
    distinct = {tuple(np.round(np.array(xyz) * N / CELL_MM) % N) for xyz in places.values()}
    assert len(set(tied)) == len(tied) == 3 * (len(places) - len(distinct))
    assert numbers("PLASTIC").tolist() == [970, 0]


def test_a_file_is_not_replaced_unasked(result, tmp_path):
    (tmp_path / "cell.inp").write_text("mine")
    with pytest.raises(InputError, match="exists"):
        export_model(result, tmp_path / "cell.inp")
    assert (tmp_path / "cell.inp").read_text() == "mine"


def test_the_material_card_holds_the_stiffness_and_the_curve(result, tmp_path):
    export_model(result, tmp_path / "lattice.inc")
    lines = (tmp_path / "lattice.inc").read_text().splitlines()
    at = lines.index("*ELASTIC, TYPE=ORTHOTROPIC")
    c11, c12, c44 = result.stiffness.matrix_mpa[[0, 0, 3], [0, 1, 3]]
    assert np.array(lines[at + 1].split(","), float) == pytest.approx(
        [c11, c12, c11, c12, c12, c11, c44, c44]
    )
    assert float(lines[at + 2]) == pytest.approx(c44)
    stress_mpa, plastic = np.loadtxt(lines[lines.index("*PLASTIC") + 1 :], delimiter=",").T
    assert plastic[0] == 0 < np.diff(plastic).min()
    assert np.interp(0.002, plastic, stress_mpa) == pytest.approx(121.08, rel=2e-3)


@pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")
def test_calculix_reads_1_mpa_from_the_elastic_job(tmp_path):
    export_model(simulate("network", 40, resolution=N, cell_mm=CELL_MM), tmp_path / "cell.inp")
    assert "*PLASTIC" in (tmp_path / "cell.inp").read_text()
    subprocess.run(["ccx", "cell"], cwd=tmp_path, check=True, capture_output=True)
    force_n = float((tmp_path / "cell.dat").read_text().split()[-1])
    assert force_n == pytest.approx(-(CELL_MM**2), rel=1e-3)


def test_part_vtk_has_the_parts_volume_and_shortening(tmp_path):
    part = simulate_part("network", 100, shape=Shape((3, 2, 4)), cell_mm=2)
    export_model(part, tmp_path / "part.vtk")
    content = (tmp_path / "part.vtk").read_bytes()

    def read_block(heading, dtype, *shape):
        start = content.index(b"\n", content.index(heading)) + 1
        return np.frombuffer(content, dtype, np.prod(shape), start).reshape(shape)

    mesh = part.response.mesh
    points_mm = read_block(b"POINTS", ">f4", mesh.node_count, 3)
    cells = read_block(b"CELLS", ">i4", len(mesh.keys), 9)
    edges_mm = points_mm[cells[:, [2, 3, 5]]] - points_mm[cells[:, [1]]]  # VTK_VOXEL's x, y and z
    assert np.linalg.det(edges_mm).sum() == pytest.approx(24, rel=1e-4)
    displacement_mm = read_block(b"VECTORS", ">f4", mesh.node_count, 3)
    assert np.ptp(displacement_mm[:, 2]) == pytest.approx(1 / part.stiffness_kn_mm, rel=0.01)
    with pytest.raises(InputError, match="material card"):
        export_model(part, tmp_path / "part.inc")
