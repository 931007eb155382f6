"""Score the homogenised method on prisms that no fit used: python tools/cut_cells_score.py"""

from cut_cells_shear import build_model, solve_resolved

from gyropt.geometry.part_factory import build_part
from gyropt.geometry.shape import Shape
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.scale_separation import HomogenizationError
from gyropt.unit_cell.lattice_type import LatticeType

# In cells of 1 mm: three sides of a box, or a cylinder's diameter and height
PRISMS = (
    ("gyroid", "network", 30, (3, 3, 3), "torsion"),
    ("gyroid", "network", 30, (4.4, 3.9, 2), "torsion"),
    ("gyroid", "network", 30, (4.6, 2.1), "torsion"),
    ("gyroid", "network", 30, (4.2, 3.1, 2.6), "shear"),
    ("gyroid", "network", 30, (2.9, 3.1, 4.3), "bending"),
    ("gyroid", "network", 30, (3, 3, 3), "pressure"),
    ("gyroid", "network", 30, (3.6, 3.2, 3), "lateral"),
    ("gyroid", "network", 30, (5.2, 5.1, 1.8), "torsion"),
    ("gyroid", "network", 18, (4.2, 2.5), "shear"),
    ("gyroid", "network", 45, (3.5, 3.8, 2.3), "torsion"),
    ("gyroid", "sheet", 40, (3, 3, 3), "torsion"),
    ("gyroid", "sheet", 40, (3.2, 3.6), "bending"),
    ("gyroid", "sheet", 28, (3.8, 3.1, 2.5), "lateral"),
    ("diamond", "sheet", 40, (3.1, 3.4, 2.5), "torsion"),
    ("diamond", "network", 30, (3.6, 3.9, 2.3), "torsion"),
    ("diamond", "network", 30, (3.9, 2.8), "shear"),
    ("primitive", "sheet", 35, (3.3, 2.8), "torsion"),
    ("primitive", "network", 45, (3.8, 3.2, 2.6), "shear"),
    ("iwp", "sheet", 40, (3.4, 2.6), "shear"),
    ("iwp", "network", 30, (3.5, 3.9, 2.2), "torsion"),
)


def build_load(shape, name):
    """Return a load, and its angle if it is a shear."""
    if name in ("torsion", "shear", "lateral"):
        return ("shear", 90) if name == "lateral" else (name, None)
    x, y, z = map(float, shape.size_mm)
    entry = (
        {"moment_nm": [0.01, 0, 0], "rigid": True} if name == "bending" else {"pressure_mpa": 10}
    )
    support = {"box": [[0, 0, 0], [x, y, 0]], "fixed": "xyz"}
    return {"support": [support], "load": [{"box": [[0, 0, z], [x, y, z]], **entry}]}, None


def score_prism(surface, architecture, density_pct, size_mm, load_name):
    """Return the relative errors of the stiffness and the yield load, and the estimated error."""
    shape = Shape(size_mm) if len(size_mm) == 3 else Shape(cylinder_mm=size_mm)
    lattice_type = LatticeType.from_names(architecture, surface)
    case = (
        build_part(lattice_type, density_pct, cell_mm=1, shape=shape),
        *build_load(shape, load_name),
    )
    solution = build_model(*case, is_resolved=False).solve(PartMaterial(), strength=True)
    errors = solution.values / solve_resolved(*case) - 1
    return *errors, HomogenizationError.from_solution(solution).total


if __name__ == "__main__":
    for prism in PRISMS:
        print(*prism, *(f"{error:+.1%}" for error in score_prism(*prism)), flush=True)
