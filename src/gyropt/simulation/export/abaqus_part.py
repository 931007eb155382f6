"""A part's job as Abaqus input, in the subset that CalculiX reads too."""

from collections.abc import Iterator

import numpy as np

from gyropt.simulation.export.abaqus import (
    CONSTANTS_PER_LINE,
    TERMS_PER_LINE,
    TONNES_MM3_PER_G_CM3,
    format_elastic_card,
    join_in_lines,
)
from gyropt.simulation.export.job import PartJob, format_comment

_OUTPUT_HINT = (
    "Run `ccx NAME` for NAME.inp. NAME.dat then lists the displacements of each set named above, "
    "and the total force on each support, platen and block. NAME.frd holds the fields. This file "
    "has not been run in Abaqus itself."
)


def format_abaqus_job(job: PartJob) -> Iterator[str]:
    """Yield the lines of the input file."""
    yield from format_comment("**", *job.paragraphs, _OUTPUT_HINT)
    yield from ("*HEADING", "gyropt: a homogenised part; mm, N, MPa, tonne", "*NODE")
    for number, (x, y, z) in enumerate(job.nodes_mm.tolist(), 1):
        yield f"{number}, {x:.10g}, {y:.10g}, {z:.10g}"
    yield "*ELEMENT, TYPE=C3D8I, ELSET=PART"
    yield from _format_elements(job.bricks, 1)
    first_number = len(job.bricks) + 1
    for name, axis, stiffness_n_mm, nodes in job.springs:
        yield f"*ELEMENT, TYPE=SPRING2, ELSET={name}"
        yield from _format_elements(nodes, first_number)
        yield from (f"*SPRING, ELSET={name}", f"{axis + 1}, {axis + 1}", f"{stiffness_n_mm:.6e}")
        first_number += len(nodes)
    for keyword, sets in ("NSET", job.node_sets), ("ELSET", job.element_sets):
        for name, indices in sets.items():
            yield from _format_set(keyword, name, indices)
    yield from _format_materials(job)
    for equations in job.equations:
        yield from (*format_comment("**", equations.description), "*EQUATION")
        for terms in equations.list_terms():
            yield str(len(terms))
            texts = (f"{node}, {axis + 1}, {weight:.9g}" for node, axis, weight in terms)
            yield from join_in_lines(texts, TERMS_PER_LINE)
    yield from _format_step(job)


def _format_materials(job: PartJob) -> Iterator[str]:
    yield from ("*ORIENTATION, NAME=CELL_AXES", "1., 0., 0., 0., 1., 0.")
    for name, description, stiffness_mpa, density_g_cm3, elements in job.materials:
        yield from (*format_comment("**", description), f"*MATERIAL, NAME={name}")
        yield from format_elastic_card(stiffness_mpa)
        yield from ("*DENSITY", f"{TONNES_MM3_PER_G_CM3 * density_g_cm3:.6g}")
        yield from _format_set("ELSET", f"MAT_{name}", elements)
        yield f"*SOLID SECTION, ELSET=MAT_{name}, MATERIAL={name}, ORIENTATION=CELL_AXES"


def _format_step(job: PartJob) -> Iterator[str]:
    yield "*BOUNDARY"
    for name, axes in job.restraints.items():
        yield from (f"{name}, {axis + 1}, {axis + 1}" for axis in axes)
    yield from ("*STEP", "*STATIC", "*CLOAD")
    yield from (f"{node}, {axis + 1}, {force:.9g}" for node, axis, force in job.list_forces())
    for name in job.reaction_sets:
        yield from (f"*NODE PRINT, NSET={name}, TOTALS=YES", "RF")
    for name in job.displacement_sets:
        yield from (f"*NODE PRINT, NSET={name}", "U")
    yield from ("*NODE FILE", "U", "*EL FILE", "S", "*END STEP")


def _format_elements(nodes: np.ndarray, first_number: int) -> Iterator[str]:
    rows = np.column_stack([first_number + np.arange(len(nodes)), nodes + 1])
    return (", ".join(map(str, row)) for row in rows.tolist())


def _format_set(keyword: str, name: str, indices: np.ndarray) -> Iterator[str]:
    yield f"*{keyword}, {keyword}={name}"
    yield from join_in_lines(map(str, (indices + 1).tolist()), CONSTANTS_PER_LINE)
