"""A part's job as an Ansys Mechanical APDL archive, in the blocked format."""

from collections.abc import Iterator
from itertools import batched

import numpy as np

from gyropt.simulation.export.abaqus import TONNES_MM3_PER_G_CM3
from gyropt.simulation.export.job import AXES, COMPLIANCE, PartJob, format_comment

_BRICK_TYPE, _MASS_TYPE, _FIRST_SPRING_TYPE = 1, 2, 3
_ANSYS_ORDER = [0, 1, 2, 5, 3, 4]  # x, y, z, xy, yz, xz in Voigt's order
_TERMS_PER_COMMAND, _CONSTANTS_PER_COMMAND, _ITEMS_PER_LINE = 3, 6, 8
# Ansys drops the degrees of freedom that no element has, so each node of no brick has a mass.
_POINT_MASS_TONNES = 1e-20
_OUTPUT_HINT = (
    "This file has not been run in Ansys. Read it with CDREAD,DB,NAME,cdb, then enter /SOLU and "
    f"SOLVE. In /POST1, CMSEL,S,{COMPLIANCE} and PRNSOL,U list that node's displacement. Each set "
    "named above is a component."
)


def format_ansys_job(job: PartJob) -> Iterator[str]:
    """Yield the lines of the archive."""
    yield from format_comment("!", *job.paragraphs, _OUTPUT_HINT)
    yield from ("/PREP7", "/NOPR", "/TITLE,gyropt: a homogenised part; mm N MPa tonne")
    yield "! Bricks with simplified enhanced strain, point masses, and springs along x, y and z"
    yield from (f"ET,{_BRICK_TYPE},185", f"KEYOPT,{_BRICK_TYPE},2,3")
    yield from (f"ET,{_MASS_TYPE},21", f"KEYOPT,{_MASS_TYPE},3,2", f"R,1,{_POINT_MASS_TONNES}")
    for axis in range(3):
        number = _FIRST_SPRING_TYPE + axis
        yield from (f"ET,{number},14", f"KEYOPT,{number},2,{axis + 1}")
    for number, springs in enumerate(job.springs, 2):
        yield f"R,{number},{springs.stiffness_n_mm:.6e}"

    yield from (f"NBLOCK,6,SOLID,{len(job.nodes_mm)},{len(job.nodes_mm)}", "(3i9,6e21.13e3)")
    for number, point_mm in enumerate(job.nodes_mm.tolist(), 1):
        yield f"{number:9}{0:9}{0:9}" + "".join(f"{value:21.13E}" for value in point_mm)
    yield "N,R5.3,LOC,       -1,"
    yield from _format_elements(job)
    element_sets = {"PART": np.arange(len(job.bricks))} | job.element_sets
    for entity, sets in ("NODE", job.node_sets), ("ELEM", element_sets):
        for name, indices in sets.items():
            yield from (f"CMBLOCK,{name},{entity},{len(indices)}", "(8i10)")
            for numbers in batched((np.sort(indices) + 1).tolist(), _ITEMS_PER_LINE, strict=False):
                yield "".join(f"{number:10}" for number in numbers)
    yield from _format_materials(job)
    yield from _format_equations(job)
    yield "ANTYPE,0"
    for name, axes in job.restraints.items():
        nodes = (job.node_sets[name] + 1).tolist()
        yield from (f"! {name}", *(f"D,{n},U{AXES[axis]},0" for n in nodes for axis in axes))
    yield from (f"F,{node},F{AXES[axis]},{force:.9g}" for node, axis, force in job.list_forces())
    yield from ("/GOPR", "FINISH")


def _format_elements(job: PartJob) -> Iterator[str]:
    """Yield an EBLOCK. A row starts with the material, the type and the real constants."""
    materials = np.empty(len(job.bricks), int)
    for number, material in enumerate(job.materials, 1):
        materials[material.leaves] = number
    rows = [(m, _BRICK_TYPE, 1, nodes) for m, nodes in zip(materials, job.bricks, strict=True)]
    for number, springs in enumerate(job.springs, 2):
        rows += [(1, _FIRST_SPRING_TYPE + springs.axis, number, pair) for pair in springs.nodes]
    extra_nodes = np.arange(job.bricks.max() + 1, len(job.nodes_mm))
    rows += [(1, _MASS_TYPE, 1, node) for node in extra_nodes[:, None]]
    yield from (f"EBLOCK,19,SOLID,{len(rows)},{len(rows)}", "(19i9)")
    for number, (*attributes, nodes) in enumerate(rows, 1):
        fields = *attributes, 1, 0, 0, 0, 0, len(nodes), 0, number, *(nodes + 1).tolist()
        yield "".join(f"{field:9}" for field in fields)
    yield f"{-1:9}"


def _format_materials(job: PartJob) -> Iterator[str]:
    for number, (name, description, C, density_g_cm3, _) in enumerate(job.materials, 1):
        yield from format_comment("!", f"{name}: {description}")
        yield f"MP,DENS,{number},{TONNES_MM3_PER_G_CM3 * density_g_cm3:.6g}"
        yield f"TB,ANEL,{number},1,21,0"
        constants = C[np.ix_(_ANSYS_ORDER, _ANSYS_ORDER)][np.triu_indices(6)]
        for start in range(0, len(constants), _CONSTANTS_PER_COMMAND):
            values = constants[start : start + _CONSTANTS_PER_COMMAND]
            yield f"TBDATA,{start + 1}," + ",".join(f"{value:z.7g}" for value in values)


def _format_equations(job: PartJob) -> Iterator[str]:
    """Yield CE commands. A command that repeats a number adds its terms to that equation."""
    number = 0
    for equations in job.equations:
        yield from format_comment("!", equations.description)
        for terms in equations.list_terms():
            number += 1
            texts = (f"{node},U{AXES[axis]},{weight:.9g}" for node, axis, weight in terms)
            for batch in batched(texts, _TERMS_PER_COMMAND, strict=False):
                yield f"CE,{number},0,{','.join(batch)}"
